package problem

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

const grpcContentType = "application/grpc"

// grpcCodes is not gRPC's own mapping from HTTP, in which 429 is UNAVAILABLE: clients retry that as an outage.
var grpcCodes = map[int]codes.Code{
	http.StatusFound:                       codes.Unauthenticated, // a policy's, to a page for signing in
	http.StatusBadRequest:                  codes.InvalidArgument,
	http.StatusUnauthorized:                codes.Unauthenticated,
	http.StatusForbidden:                   codes.PermissionDenied,
	http.StatusNotFound:                    codes.Unimplemented,
	http.StatusMethodNotAllowed:            codes.Unimplemented,
	http.StatusRequestTimeout:              codes.DeadlineExceeded,
	http.StatusRequestEntityTooLarge:       codes.ResourceExhausted,
	http.StatusRequestURITooLong:           codes.ResourceExhausted,
	http.StatusTooManyRequests:             codes.ResourceExhausted,
	http.StatusRequestHeaderFieldsTooLarge: codes.ResourceExhausted,
	record.StatusClientLeft:                codes.DeadlineExceeded, // only a caller whose deadline has passed is there to read it
	http.StatusBadGateway:                  codes.Unavailable,
	http.StatusServiceUnavailable:          codes.Unavailable,
	http.StatusGatewayTimeout:              codes.DeadlineExceeded,
}

// IsGRPC reports whether a request is a gRPC call. gRPC-Web, which HTTP/1.1 can carry, is not.
func IsGRPC(r *http.Request) bool { return r.ProtoMajor == 2 && grpcType(r) == grpcContentType }

// grpcType returns the type of a gRPC or gRPC-Web call without its encoding, or "".
func grpcType(r *http.Request) string {
	if r.Method != http.MethodPost {
		return ""
	}
	contentType := strings.ToLower(r.Header.Get("Content-Type"))
	if end := strings.IndexAny(contentType, "+; "); end >= 0 {
		contentType = contentType[:end]
	}
	native, web := contentType == grpcContentType && r.ProtoMajor == 2, contentType == grpcContentType+"-web" || contentType == grpcContentType+"-web-text"
	if native || web {
		return contentType
	}
	return ""
}

// StatusOfCall returns the gRPC status in a reply's headers, or in the trailers that have been added to them.
func StatusOfCall(header http.Header) (code int, given bool) {
	code, err := strconv.Atoi(header.Get("Grpc-Status") + strings.Join(header[http.TrailerPrefix+"Grpc-Status"], ""))
	return code, err == nil
}

// writeGRPC sends a reply that is nothing but headers, as gRPC does for a call that fails at once.
func writeGRPC(w http.ResponseWriter, contentType string, problem Details, wait time.Duration) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	setStatus(header, "", gate.Refusal{Reason: problem.Reason, Rule: problem.Rule, RetryAfter: wait})
	header["Content-Length"] = nil // or the caller would find one among the call's trailers
	w.WriteHeader(http.StatusOK)
}

// EndCall gives a status to a gRPC call that cannot be refused any more. A reset would reach the caller as
// INTERNAL, whatever the reason.
func EndCall(w http.ResponseWriter, refusal gate.Refusal, begun bool) {
	if begun {
		setStatus(w.Header(), http.TrailerPrefix, refusal)
	} else {
		writeGRPC(w, grpcContentType, Details{Reason: refusal.Reason, Rule: refusal.Rule}, refusal.RetryAfter)
	}
}

// Status returns a refusal as a gRPC status, with the trailers that go with it.
func Status(refusal gate.Refusal) (code codes.Code, message string, trailers http.Header) {
	meaning := record.Reasons[refusal.Reason]
	code, known := grpcCodes[meaning.Status]
	if !known {
		code = codes.Internal
	}
	message = fmt.Sprintf("%s: %s", refusal.Reason, meaning.Detail)
	if refusal.Rule != "" {
		message += " Rule: " + url.PathEscape(refusal.Rule) + "."
	}
	if trailers = (http.Header{ReasonHeader: {string(refusal.Reason)}}); refusal.RetryAfter > 0 {
		trailers.Set("Grpc-Retry-Pushback-Ms", strconv.FormatInt(refusal.RetryAfter.Milliseconds()+1, 10))
	}
	return code, message, trailers
}

func setStatus(header http.Header, prefix string, refusal gate.Refusal) {
	code, message, trailers := Status(refusal)
	header.Set(prefix+"Grpc-Status", strconv.Itoa(int(code)))
	header.Set(prefix+"Grpc-Message", message)
	for name, values := range trailers {
		header[prefix+name] = values
	}
}
