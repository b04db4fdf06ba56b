package proxy

import (
	"io"
	"net"
	"net/http"
	"slices"
)

// withHeldBody gives one try the call's own body, if it has one, from the start.
func (x *exchange) withHeldBody(out *http.Request) *http.Request {
	if x.call.Body == nil {
		return out
	}
	out = new(*out)
	// Reading a net.Buffers lets go of each part, so a long reply does not keep the body in memory.
	out.Body, out.ContentLength = io.NopCloser(new(net.Buffers(slices.Clone(x.call.Body)))), 0
	for _, part := range x.call.Body {
		out.ContentLength += int64(len(part))
	}
	return out
}
