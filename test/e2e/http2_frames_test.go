package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/tidegate/tidegate/test/harness"
)

func guardedRoute(t *testing.T, route string, endpoints ...string) *harness.Node {
	return harness.StartNode(t, fmt.Sprintf("upstreams: { app: { endpoints: [%s], %s } }\nroutes: { all: { match: { prefix: / }, upstream: app, %s } }\n",
		strings.Join(endpoints, ", "), touchyBreaker, route))
}

func TestHTTP2CallerWhoNeverOpensTheirWindowIsDropped(t *testing.T) {
	t.Parallel()
	for _, upstream := range []dialect{overH2C, overHTTP1} {
		t.Run(upstream.name, func(t *testing.T) {
			t.Parallel()
			node := guardedRoute(t, "idle_timeout: 500ms, compress: true", upstream.serve(t, harness.Certificate{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				size, _ := strconv.Atoi(r.URL.RawQuery)
				w.Header().Set("Content-Length", r.URL.RawQuery)
				w.Header().Set("Content-Type", "text/plain")
				fmt.Fprint(w, patterned(size))
			})))
			for _, c := range []struct{ size, encoding string }{{"10", "identity"}, {"2000", "gzip"}, {"3000000", "identity"}} {
				node.Get("/?1") // the shortcut needs an idle connection
				caller := dialFrames(t, node.Address, http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
				caller.request(1, true, http.MethodGet, "/?"+c.size, "accept-encoding: "+c.encoding, "x-request-id: size-"+c.size)
				expect(t, "status", fieldsOf(expectFrame[*http2.MetaHeadersFrame](t, caller))[":status"], "200")
				expectFrame[*http2.RSTStreamFrame](t, caller)
			}
			expectEnded(t, node, "size-10", 200, "client", "client_left")
			expectEnded(t, node, "size-3000000", 200, "client", "client_left")
			node.AwaitIdle()
		})
	}
}

func TestHTTP2StreamsThatShareAConnectionEachGetTheirOwnReply(t *testing.T) {
	t.Parallel()
	const streams, each = 16, 20
	bodyOf := func(query string) string {
		n, _ := strconv.Atoi(query)
		return strings.Repeat(query+" ", n*n%9000)
	}
	for _, upstream := range []dialect{overH2C, overHTTP1} {
		node := guardedRoute(t, "", upstream.serve(t, harness.Certificate{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := bodyOf(r.URL.RawQuery)
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
			w.Header().Set("X-Query", r.URL.RawQuery)
			fmt.Fprint(w, body)
		})))
		transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
		transport.Protocols.SetUnencryptedHTTP2(true)
		var calling sync.WaitGroup
		for stream := range streams {
			calling.Go(func() {
				for i := range each {
					query := strconv.Itoa(stream*each + i)
					reply, err := (&http.Client{Transport: transport, Timeout: harness.Patience}).Get("http://" + node.Address + "/?" + query)
					if err != nil {
						t.Error(err)
						return
					}
					body, err := io.ReadAll(reply.Body)
					if _ = reply.Body.Close(); err != nil || string(body) != bodyOf(query) || reply.Header.Get("X-Query") != query {
						t.Errorf("from %s, request %s got %d bytes for %q: %v", upstream.name, query, len(body), reply.Header.Get("X-Query"), err)
					}
				}
			})
		}
		calling.Wait()
		transport.CloseIdleConnections()
	}
}

func TestHTTP2StreamThatHasEndedLeavesNoDeadlineBehind(t *testing.T) {
	t.Parallel()
	const streams = 100
	node := guardedRoute(t, "idle_timeout: 2s", overH2C.serve(t, harness.Certificate{}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "ok")
	})))
	caller := dialFrames(t, node.Address)
	for i := range uint32(streams) {
		caller.request(2*i+1, true, []string{http.MethodGet, http.MethodHead}[i%2], "/")
	}
	for ended := 0; ended < streams; {
		frame, err := caller.next()
		must(t, err)
		if endsStream(frame) {
			ended++
		}
	}
	// A deadline that outlives its stream shows by resetting it.
	time.Sleep(2500 * time.Millisecond)
	caller.request(2*streams+1, true, http.MethodGet, "/")
	expectFrame[*http2.MetaHeadersFrame](t, caller)
}

func TestHTTP2MethodThatIsNoTokenIsNotForwarded(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	endpoint := overH2.serve(t, ca.Issue("127.0.0.1"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	node := harness.StartNode(t, strings.Replace(allTo(endpoint), "] }", fmt.Sprintf("], tls: { ca: %q } }", ca.File), 1))
	expect(t, "the request that fills the pool", node.Get("/").Status, http.StatusOK)
	caller := dialFrames(t, node.Address)
	caller.request(1, true, "GET /other", "/")
	expectFields(t, "the reply", fieldsOf(expectFrame[*http2.MetaHeadersFrame](t, caller)), map[string]any{":status": 400, "x-tidegate-reason": "bad_request"})
}

var waysToTurnAway = map[string]func(frameRequest){
	"GOAWAY":         func(r frameRequest) { _ = r.WriteGoAway(0, http2.ErrCodeNo, nil) },
	"REFUSED_STREAM": func(r frameRequest) { _ = r.WriteRSTStream(r.stream, http2.ErrCodeRefusedStream) },
}

func TestHTTP2StreamThatWasTurnedAwayIsSentAgainWhole(t *testing.T) {
	t.Parallel()
	for name, turnAway := range waysToTurnAway {
		t.Run(name, func(t *testing.T) {
			server := serveFrames(t, func(r frameRequest) {
				if r.number%3 == 0 {
					r.echo()
				} else {
					turnAway(r)
				}
			})
			node := guardedRoute(t, "", server.URL)
			for _, body := range []string{"", "small", patterned(16_000)} {
				reply := node.Send(http.MethodPost, "/", body)
				expect(t, "status, and whether the body is whole", [2]any{reply.Status, reply.Body == body}, [2]any{200, true})
			}
			expect(t, "streams", server.requests.Load(), 9)
		})
	}
}

func TestHTTP2StreamThatAStoppingUpstreamTurnedAwayGoesToTheNext(t *testing.T) {
	t.Parallel()
	stopping := func() *frameServer {
		return serveFrames(t, func(r frameRequest) {
			_ = r.server.Close()
			waysToTurnAway["GOAWAY"](r)
		})
	}
	staying := overH2C.serve(t, harness.Certificate{}, http.HandlerFunc(echoAsItComes))

	first := stopping()
	expect(t, "a whole body", guardedRoute(t, "", first.URL, staying).Send(http.MethodPost, "/", "text").Body, "text")
	expect(t, "streams turned away", first.requests.Load(), 1)

	first = stopping()
	client := harness.Link{Address: guardedRoute(t, "", first.URL, staying).Address, HTTP2: true}.Client(t)
	body, sending := io.Pipe()
	defer sending.Close()
	go fmt.Fprint(sending, "before\n")
	res, err := client.HTTP.Post(client.URL, "text/plain", body)
	must(t, err)
	defer res.Body.Close()
	expectNext(t, res.Body, "before\n")
	fmt.Fprint(sending, "after\n")
	expectNext(t, res.Body, "after\n")
	expect(t, "open streams turned away", first.requests.Load(), 1)
}

func TestHTTP2StreamThatMayHaveBeenActedOnIsNotSentAgain(t *testing.T) {
	t.Parallel()
	for _, code := range []http2.ErrCode{http2.ErrCodeInternal, http2.ErrCodeProtocol, http2.ErrCodeCancel} {
		server := serveFrames(t, func(r frameRequest) { _ = r.WriteRSTStream(r.stream, code) })
		expectRefusal(t, guardedRoute(t, "", server.URL).Send(http.MethodPost, "/", "text"), 502, "upstream_broke", "app")
		expect(t, "streams after "+code.String(), server.requests.Load(), 1)
	}
}

func TestHTTP2UpstreamThatRefusesEveryStreamIsGivenUpOn(t *testing.T) {
	t.Parallel()
	server := serveFrames(t, waysToTurnAway["REFUSED_STREAM"])
	expectRefusal(t, guardedRoute(t, "", server.URL).Send(http.MethodPost, "/", "text"), 502, "upstream_broke", "app")
	expect(t, "streams", server.requests.Load(), 4)
}

func TestHTTP2HeadersOverTheUpstreamsLimitAreNotItsFailure(t *testing.T) {
	t.Parallel()
	node := guardedRoute(t, "", serveFrames(t, frameRequest.echo, http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: 8 << 10}).URL)
	expect(t, "the request that brings the settings", node.Get("/").Status, http.StatusOK)
	expectRefusal(t, node.Get("/", "X-Large: "+patterned(9<<10)), 431, "headers_too_large", "all")
	expect(t, "the next request", node.Get("/").Status, http.StatusOK)
}

func TestHTTP2StatusesThatHTTP1CannotCarryAreNotPassedOn(t *testing.T) {
	t.Parallel()
	node := guardedRoute(t, "", serveFrames(t, func(r frameRequest) {
		if r.number == 1 {
			r.headers(r.stream, false, ":status: 101")
			r.echo()
		} else {
			r.headers(r.stream, true, ":status: 1000")
		}
	}).URL)
	expect(t, "status after a 101", node.Get("/").Status, http.StatusOK)
	expectRefusal(t, node.Get("/"), 502, "upstream_broke", "app")
}

func TestHTTP1UpstreamNamedAsH2CIsUnreachable(t *testing.T) {
	t.Parallel()
	node := guardedRoute(t, "", strings.Replace(harness.StartUpstream(t, "app").URL, "http", "h2c", 1))
	reply := node.Get("/")
	expectRefusal(t, reply, 502, "upstream_unreachable", "app")
	expectContains(t, "the log", fmt.Sprint(node.Logged(t, reply.RequestID())), "endpoint does not speak HTTP/2")
}
