package proxy

import (
	"errors"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpguts"
)

// errRepeatRefused replaces the error after which the transport would have sent a request again.
var errRepeatRefused = errors.New("a pooled connection failed")

// exchangeKey finds the exchange in its request's context.
type exchangeKey struct{}

// RoundTrip sends the request, and once more on a new connection if a pooled one failed and that is safe. An
// upstream may close an idle connection, or send stray bytes on it, just as it is reused.
func (x *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	if x.errand != nil {
		return x.sendDirect(out)
	}
	if !httpguts.ValidHeaderFieldName(out.Method) {
		// HTTP/2 lets any method in, and the transport does not check it on a pooled HTTP/2 connection.
		return nil, errors.New("the method is not a token")
	}
	x.profile, x.guessedHTTP2 = profileOf(x.call, out.Header.Get("Upgrade") != "")
	x.transports = x.proxy.transportsFor(x.profile, x.call)
	res, err := x.send(x.transports.pooled, out)
	if err != nil && x.mayRepeat(out, err) {
		return x.send(x.transports.fresh, out)
	}
	return res, err
}

func (x *exchange) mayRepeat(out *http.Request, err error) bool {
	if !x.reused || x.upload != nil || x.call.Body != nil || x.reply.informed.Load() || out.Context().Err() != nil {
		return false
	}
	if isSafe(out.Method) {
		return true
	}
	// The transport repeats other methods if it wrote nothing, or on the word of one of these headers, which
	// the upstream may not honour.
	return errors.Is(err, errRepeatRefused) && out.Header["Idempotency-Key"] == nil && out.Header["X-Idempotency-Key"] == nil
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}

// refuseRepeat is the transport's Proxy function, the only hook that can stop it between tries. Left alone, it
// would send a request that makes the upstream hang up on every idle connection in turn.
func refuseRepeat(out *http.Request) (*url.URL, error) {
	if out.Context().Value(exchangeKey{}).(*exchange).sent {
		return nil, errRepeatRefused
	}
	return nil, nil
}
