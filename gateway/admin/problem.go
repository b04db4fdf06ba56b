package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/gateway/control"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/journal"
	"github.com/tidegate/tidegate/internal/problem"
)

// Problem is every error of the admin listener, in the shape of the gateway's own.
type Problem struct {
	Type      string          `json:"type"`
	Title     string          `json:"title"`
	Status    int             `json:"status"`
	Detail    string          `json:"detail"`
	Reason    string          `json:"reason" doc:"A stable word"`
	Rule      string          `json:"rule" doc:"The setting that it follows from, if any"`
	RequestID string          `json:"request_id"`
	Problems  []check.Problem `json:"problems,omitempty" doc:"Each mistake in a document"`
	// wait is how long until a limit has room.
	wait time.Duration
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (*Problem) ContentType(string) string { return "application/problem+json" }

var usualReasons = map[int]string{
	http.StatusUnauthorized: "unauthenticated", http.StatusForbidden: "forbidden", http.StatusNotFound: "not_found",
	http.StatusMethodNotAllowed: "method_not_allowed", http.StatusConflict: "conflict", http.StatusPreconditionFailed: "stale",
	http.StatusRequestEntityTooLarge: "body_too_large", http.StatusUnprocessableEntity: "invalid", http.StatusPreconditionRequired: "if_match_required",
	http.StatusInternalServerError: "internal_error", http.StatusServiceUnavailable: "unavailable", http.StatusInsufficientStorage: "disk_full",
}

// newProblem takes the usual reason of the status for an empty one.
func newProblem(status int, reason, detail string) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: detail, Reason: cmp.Or(reason, usualReasons[status], "bad_request")}
}

func (p *Problem) by(rule string) *Problem {
	p.Rule = rule
	return p
}

func invalid(err error) *Problem { return newProblem(http.StatusUnprocessableEntity, "", err.Error()) }

func init() {
	// huma's own errors repeat the values that they are about, which may be secrets.
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		lines := []string{message}
		for _, cause := range causes {
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				lines = append(lines, strings.TrimPrefix(detail.Location, "query.")+": "+detail.Message)
			} else if cause != nil {
				lines = append(lines, cause.Error())
			}
		}
		return newProblem(status, "", strings.Join(lines, "; "))
	}
}

var faultStatuses = map[control.Fault]int{
	control.Invalid: http.StatusUnprocessableEntity, control.Stale: http.StatusPreconditionFailed, control.Conflict: http.StatusConflict,
	control.ReadOnly: http.StatusConflict, control.Unavailable: http.StatusServiceUnavailable,
}

// asProblem gives an error its status. One that is nobody's mistake comes from a store.
func asProblem(err error) error {
	if _, done := errors.AsType[*Problem](err); done || err == nil {
		return err
	}
	refusal, _ := errors.AsType[control.Error](err)
	status, reason := cmp.Or(faultStatuses[refusal.Fault], http.StatusServiceUnavailable), ""
	switch {
	case errors.Is(err, journal.ErrNotKept), errors.Is(err, config.ErrNoEntry):
		status = http.StatusNotFound
	case files.NoRoom(err):
		return newProblem(http.StatusInsufficientStorage, "", "the disk is full, so nothing was changed: "+err.Error())
	case errors.Is(err, journal.ErrUncertain):
		reason = "uncertain"
	case refusal.Fault == control.ReadOnly:
		reason = "read_only"
	}
	p := newProblem(status, reason, err.Error())
	if report, ok := errors.AsType[*check.Report](err); ok {
		p.Problems = report.Problems()
	}
	return p
}

func (p *Problem) stamp(header http.Header) {
	p.RequestID = header.Get(problem.RequestIDHeader)
	header.Set(problem.ReasonHeader, p.Reason)
	if p.Status == http.StatusServiceUnavailable || p.wait > 0 {
		header.Set("Retry-After", problem.RetryAfter(p.wait))
	}
}

func stampProblem(ctx huma.Context, _ string, body any) (any, error) {
	if p, ok := body.(*Problem); ok {
		p.stamp(humagin.Unwrap(ctx).Writer.Header())
	}
	return body, nil
}

func refuse(c *gin.Context, p *Problem) {
	p.stamp(c.Writer.Header())
	body, _ := json.Marshal(p) // strings and integers always encode
	c.Data(p.Status, p.ContentType(""), append(body, '\n'))
	c.Abort()
}

func refuseCall(ctx huma.Context, p *Problem) { refuse(humagin.Unwrap(ctx), p) }
