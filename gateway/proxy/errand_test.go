package proxy

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/upstream"
)

type noReply struct{ noEdits }

func (noReply) Receive(*http.Response) error { return errors.ErrUnsupported }

func TestBothPathsDeclareAnEmptyBodyAlike(t *testing.T) {
	lengths := make(chan []string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { lengths <- r.Header["Content-Length"] }))
	defer server.Close()
	forwarder := NewStandard(8)
	defer forwarder.Close()
	for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"} {
		for _, header := range []http.Header{{}, {"Content-Length": {"0"}}} {
			for _, direct := range []bool{false, true} {
				r := httptest.NewRequest(method, "/", nil)
				r.Header = header
				if got := forwarder.Forward(httptest.NewRecorder(), r, &Call{
					Target: upstream.Target{Endpoint: upstream.Endpoint{Protocol: upstream.HTTP}, Dial: server.Listener.Addr().String()},
					Path:   "/", Host: "app", Timeout: time.Minute, IdleTimeout: time.Minute, Hooks: noReply{}, Direct: direct,
				}); !got.Sent {
					t.Fatalf("got %+v", got)
				}
			}
			if standard, direct := <-lengths, <-lengths; !slices.Equal(standard, direct) {
				t.Errorf("%s with %v: the length is %q, and %q on the fast path", method, header, standard, direct)
			}
		}
	}
}
