package proxy

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

var grpcTimeUnits = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// outOfTime reports whether a gRPC call has passed the deadline that its caller gave. A server then resets the
// stream, which is no failure of its own.
func (x *exchange) outOfTime() bool {
	text := x.in.Header.Get("Grpc-Timeout")
	if !x.call.GRPC || text == "" {
		return false
	}
	unit := grpcTimeUnits[text[len(text)-1]]
	count, err := strconv.ParseInt(text[:len(text)-1], 10, 64)
	return err == nil && unit != 0 && count <= math.MaxInt64/int64(unit) && time.Since(x.began) >= time.Duration(count)*unit
}

// quietCall reports whether this is a gRPC stream whose caller may send more and has not. Neither side owes the
// other anything then, not even headers, which servers hold back until their first message.
func (x *exchange) quietCall() bool { return x.call.GRPC && x.upload.waitingForCaller() }

// statusInHeaders reports whether a reply is a gRPC status and nothing else.
func statusInHeaders(res *http.Response) bool {
	return res.ContentLength == 0 && res.Header["Grpc-Status"] != nil
}
