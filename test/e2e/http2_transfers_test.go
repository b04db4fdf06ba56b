package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func echoAsItComes(w http.ResponseWriter, r *http.Request) {
	flushText(w, "")
	for buffer := make([]byte, 32<<10); ; {
		n, err := r.Body.Read(buffer)
		if flushText(w, string(buffer[:n])); err != nil {
			return
		}
	}
}

func TestHTTP2IsFullDuplex(t *testing.T) {
	eachPairing(t, "", func(t *testing.T, p *pairing) {
		p.handle(echoAsItComes)
		body, sending := p.openBody()
		res := p.begin(p.request(http.MethodPost, body))
		for i := range 10 {
			fmt.Fprint(sending, "ping", i)
			expectNext(t, res.Body, fmt.Sprint("ping", i))
		}
		large := patterned(1500 << 10)
		go func() {
			fmt.Fprint(sending, large)
			_ = sending.Close()
		}()
		rest, err := io.ReadAll(res.Body)
		must(t, err)
		expect(t, "the large body came back whole", string(rest) == large, true)
		p.expectUpstreamEnded(200, "")
	})
}

func TestHTTP2PassesAReplyThatComesDuringTheUpload(t *testing.T) {
	eachPairing(t, "", func(t *testing.T, p *pairing) {
		p.handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "2")
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			flushText(w, "no")
		})
		silent, _ := p.openBody()
		bodies := []io.Reader{silent}
		if p.caller.major == 2 {
			// Go's HTTP/1 client may report its failed write and not the reply.
			bodies = append(bodies, strings.NewReader(patterned(8<<20)))
		}
		for _, body := range bodies {
			reply := p.send(p.request(http.MethodPost, body))
			expect(t, "the reply", [2]any{reply.Status, reply.Body}, [2]any{413, "no"})
			p.expectUpstreamEnded(413, "")
		}
		p.expectBreakerClosed()
	})
}

func TestHTTP2CutReplyNeverLooksWhole(t *testing.T) {
	eachPairing(t, "", func(t *testing.T, p *pairing) {
		for _, length := range [][]string{nil, {"8"}} {
			arrived := make(chan struct{})
			p.handle(func(w http.ResponseWriter, r *http.Request) {
				w.Header()["Content-Length"] = length
				flushText(w, "half")
				select {
				case <-arrived:
				case <-r.Context().Done():
				}
				panic(http.ErrAbortHandler)
			})
			res := p.begin(p.request(http.MethodGet, nil))
			expectNext(t, res.Body, "half")
			close(arrived)
			rest, err := io.ReadAll(res.Body)
			expect(t, "further bytes", string(rest), "")
			expectContains(t, "the error", fmt.Sprint(err), map[int]string{1: "unexpected EOF", 2: "INTERNAL_ERROR"}[p.caller.major])
			p.expectUpstreamEnded(200, "upstream_broke")
		}
	})
}

func TestHTTP2AbandonedUploadNeverLooksWhole(t *testing.T) {
	eachPairing(t, "", func(t *testing.T, p *pairing) {
		ended := make(chan error, 1)
		p.handle(func(w http.ResponseWriter, r *http.Request) {
			flushText(w, "")
			_, err := io.ReadAll(r.Body)
			ended <- err
			panic(http.ErrAbortHandler)
		})
		body, sending := p.openBody()
		p.begin(p.request(http.MethodPost, body))
		fmt.Fprint(sending, "half")
		_ = sending.CloseWithError(io.ErrClosedPipe)
		expect(t, "the upstream saw an error", awaitValue(t, "the upload's end", ended) != nil, true)
		expectFields(t, "the log", p.node.Logged(t, p.requestID()), map[string]any{"ended_by": "client"})
	})
}

const (
	shortTimeouts = "timeout: 2s, idle_timeout: 2s"
	// So many beats outlast shortTimeouts.
	trickleBeats, trickleBeat = 25, 100 * time.Millisecond
)

func trickleTo(write func(text string)) {
	for range trickleBeats {
		time.Sleep(trickleBeat)
		write("a")
	}
}

func TestHTTP2MovingTransfersOutlastTheTimeouts(t *testing.T) {
	eachPairing(t, shortTimeouts, func(t *testing.T, p *pairing) {
		p.handle(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			flushText(w, string(body))
			trickleTo(func(text string) { flushText(w, text) })
		})
		body, sending := p.openBody()
		go func() {
			trickleTo(func(text string) { fmt.Fprint(sending, text) })
			_ = sending.Close()
		}()
		expect(t, "both bodies", p.send(p.request(http.MethodPost, body)).Body, strings.Repeat("a", 2*trickleBeats))
	})
}

func TestHTTP2StalledUploadIs408(t *testing.T) {
	eachPairing(t, shortTimeouts, func(t *testing.T, p *pairing) {
		ended := make(chan error, 1)
		p.handle(func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			ended <- err
		})
		body, sending := p.openBody()
		go fmt.Fprint(sending, "half")
		expectRefusal(t, p.send(p.request(http.MethodPost, body)), 408, "body_stalled", p.name())
		expect(t, "the upstream saw an error", awaitValue(t, "the upload's end", ended) != nil, true)
		p.expectBreakerClosed()
	})
}

func TestHTTP2UpstreamThatGivesUpOnASilentCallerIsNotBlamed(t *testing.T) {
	eachPairing(t, "", func(t *testing.T, p *pairing) {
		p.handle(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(2500 * time.Millisecond))
			_, _ = io.ReadAll(r.Body)
			panic(http.ErrAbortHandler)
		})
		silent, _ := p.openBody()
		expectRefusal(t, p.send(p.request(http.MethodPost, silent)), 408, "body_stalled", p.name())
		p.expectBreakerClosed()
	})
}

func TestHTTP2StalledReplyIsCut(t *testing.T) {
	eachPairing(t, "idle_timeout: 1s", func(t *testing.T, p *pairing) {
		cancelled := make(chan struct{})
		p.handle(func(w http.ResponseWriter, r *http.Request) {
			flushText(w, "half")
			<-r.Context().Done()
			close(cancelled)
		})
		got, err := io.ReadAll(p.begin(p.request(http.MethodGet, nil)).Body)
		expect(t, "the body, and whether it was cut", [2]any{string(got), err != nil}, [2]any{"half", true})
		awaitValue(t, "the upstream to be cancelled", cancelled)
		p.expectUpstreamEnded(200, "upstream_timeout")
	})
}

func TestHTTP2SilentUpstreamIs504AndOpensItsBreaker(t *testing.T) {
	eachPairing(t, "timeout: 2s", func(t *testing.T, p *pairing) {
		p.handle(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		expectRefusal(t, p.send(p.request(http.MethodGet, nil)), 504, "upstream_timeout", p.name())
		expectRefusal(t, p.send(p.request(http.MethodGet, nil)), 503, "breaker_open", p.name()+"/default")
	})
}

func TestHTTP2HoldsMaxBodyToTheByte(t *testing.T) {
	eachPairing(t, "max_body: 64KiB", func(t *testing.T, p *pairing) {
		var mu sync.Mutex
		var whole []int64
		p.handle(func(_ http.ResponseWriter, r *http.Request) {
			if n, err := io.Copy(io.Discard, r.Body); err == nil {
				mu.Lock()
				defer mu.Unlock()
				whole = append(whole, n)
			}
		})
		most := patterned(64 << 10)
		for _, body := range []io.Reader{strings.NewReader(most + "x"), unsized(most + "x")} {
			expectRefusal(t, p.send(p.request(http.MethodPost, body)), 413, "body_too_large", p.name())
		}
		for _, body := range []io.Reader{strings.NewReader(most), unsized(most)} {
			expect(t, "status at the limit", p.send(p.request(http.MethodPost, body)).Status, http.StatusOK)
		}
		mu.Lock()
		defer mu.Unlock()
		expect(t, "whole bodies that the upstream saw", fmt.Sprint(whole), "[65536 65536]")
	})
}

func TestHTTP2CallerWhoLeavesWithTheWholeBodyHasNotLeftEarly(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "2")
		flushText(w, "ok")
		<-r.Context().Done()
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	node := harness.StartNode(t, "upstreams: { app: { endpoints: h2c://"+server.Listener.Addr().String()+" } }\n"+
		"routes: { all: { match: { prefix: / }, upstream: app } }\n")
	wire := harness.Link{Address: node.Address}.Open(t)
	reply := wire.Get("/")
	must(t, wire.Close())
	expect(t, "who ended it", node.Logged(t, reply.RequestID())["ended_by"], any("upstream"))
}
