// Package gate defines how anything admits or refuses a request.
//
// A [Gate] grants a [Hold], which is told how the request went. Gates write no responses and report nothing
// on the side: they add verdicts to the request's record.
package gate

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

// ErrStopping is the cause with which a request's context ends when the node will wait for it no longer.
var ErrStopping = errors.New("the node is stopping")

// ErrTimeout is the cause with which a wait ends when it has used up the route's timeout.
var ErrTimeout = errors.New("the route's timeout has passed")

// Interruption returns the reason for a request whose context is done.
func Interruption(ctx context.Context) record.Reason {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, ErrStopping):
		return record.ShuttingDown
	case errors.Is(cause, ErrTimeout):
		return record.UpstreamTimeout
	}
	return record.ClientLeft
}

// Gate decides whether a request may go on.
type Gate interface {
	// Admit may wait, until ctx is done. After a refusal the gate holds nothing for the request. A gate that
	// admits may return a nil hold if it does not need the result.
	Admit(ctx context.Context, req *Request) (Hold, *Refusal)
}

// Hold is a gate's claim on an admitted request.
type Hold interface {
	// Headers is called at most once, when the reply's headers arrive.
	Headers(Result)
	// Done is called exactly once, last.
	Done(Result)
}

// Request is what gates know about a request.
type Request struct {
	HTTP *http.Request
	// Path is the normalised path that the route matched.
	Path string
	// Params are the values of the route's {params}.
	Params map[string]string
	Claims Claims
	Record *record.Record
	// Forecast is nil unless this is a call to a language model that can be metered.
	Forecast *Forecast
	// Cost, unless nil, is how many the request counts as in the limits that have no `cost`. Granted is headers for the
	// upstream. Both come from the route's policy.
	Cost    *float64
	Granted http.Header
	// Trial is set for a request that is only being explained. A gate must then answer as it would, and spend,
	// hold and learn nothing.
	Trial *Trial
}

// Forecast is what a call will use. The two are the same if it caps its output.
type Forecast struct{ Least, Likely record.Tokens }

// Trial is what an operator asks to have assumed.
type Trial struct {
	// Consumer, if set, is taken to have proved who they are.
	Consumer string
}

// Note adds a verdict to the request's record.
func (r *Request) Note(v record.Verdict) {
	r.Record.Verdicts = append(r.Record.Verdicts, v)
}

// Refusal is a gate's no.
type Refusal struct {
	Reason record.Reason
	Rule   string
	// RetryAfter is zero where waiting will not help.
	RetryAfter time.Duration
	// Detail, if set, is told to the caller instead of the reason's own sentence. It is not recorded.
	Detail string
	// Header has more for the reply.
	Header http.Header
}

// Result is how a request or an attempt went. The zero value is one that never reached the proxy.
type Result struct {
	// Status is the upstream's, or zero if it gave none. For gRPC it is the like of the call's own status.
	Status int
	// Provisional is set at the headers of a gRPC call, or of a model's stream, which may yet report a failure.
	Provisional bool
	// Latency is the time that the upstream took to send headers, or had taken when the attempt ended.
	Latency time.Duration
	// Sent is false only if it is certain that the upstream received nothing.
	Sent bool
	// EndedBy is empty at the headers.
	EndedBy record.Party
	// Reason is empty if the upstream's reply passed whole.
	Reason record.Reason
	// Retried is set if the attempt failed and another is about to be made.
	Retried bool
	Usage   record.Usage
	// LLM is the account of a call to a language model, for the holds that last the whole request.
	LLM *record.LLM
}

// Failed reports whether the upstream is to blame: it answered 5xx, or did not answer.
func (r Result) Failed() bool {
	return r.Status >= http.StatusInternalServerError || r.Status == 0 && r.Reason != "" && r.EndedBy == record.Upstream
}
