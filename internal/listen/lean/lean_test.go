package lean

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestEveryByteIsServedOrLeftHoweverItArrives(t *testing.T) {
	lasting := slices.DeleteFunc(slices.Clone(subset), func(text string) bool { return strings.Contains(text, "Close") })
	for seed, random := range testkit.Random(500, 20_000) {
		var requests []string
		for range random.IntN(7) {
			requests = append(requests, testkit.OneOf(random, lasting...))
		}
		// The first starts no line end, which may be dropped after a POST.
		requests = append(requests, outsideSubset[0], testkit.OneOf(random, outsideSubset...))
		var pieces []string
		for rest := strings.Join(requests, ""); rest != ""; {
			n := 1 + random.IntN(min(len(rest), testkit.OneOf(random, 4, 40, 400)))
			pieces, rest = append(pieces, rest[:n]), rest[n:]
		}
		conn, served := newScriptedConn(pieces...), 0
		unread := serveLean(conn, func(_ http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); !strings.HasPrefix(requests[served], r.Method+" "+r.RequestURI+" ") || !strings.HasSuffix(requests[served], "\n"+string(body)) {
				t.Errorf("%q came as %s %s %q", requests[served], r.Method, r.RequestURI, body)
			}
			served++
		})
		if want := strings.Join(requests[served:], ""); unread == "" || unread+conn.rest() != want {
			t.Fatalf("seed %d: left %q and %q, want %q", seed, unread, conn.rest(), want)
		}
	}
}

func TestARequestThatStallsIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, began := with("Content-Length: 2")+"a", time.Now()
		conn := newScriptedConn(start)
		if unread := serveLean(conn, nil); unread != start || time.Since(began) != restWait || !conn.deadline.IsZero() {
			t.Errorf("left %q after %v, with the deadline %v", unread, time.Since(began), conn.deadline)
		}
	})
}

func TestAQuietConnectionEndsOnTime(t *testing.T) {
	for first, want := range map[string]struct {
		after time.Duration
		rests []bool
	}{"": {firstWait, nil}, plainGet: {idleWait, []bool{true, false}}} {
		synctest.Test(t, func(t *testing.T) {
			loop, began := newLoop(newScriptedConn(first), func(http.ResponseWriter, *http.Request) {}), time.Now()
			unread := loop.Serve(t.Context())
			if rests := loop.Owner.(*owner).rests; unread != nil || time.Since(began) != want.after || !slices.Equal(rests, want.rests) {
				t.Errorf("after %q: left %q in %v, with the rests %v", first, unread, time.Since(began), rests)
			}
		})
	}
}

func TestARestingConnectionHoldsNoBufferAndServesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, served := newScriptedConn(plainGet), 0
		loop := newLoop(conn, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Name", "a")
			served++
		})
		go func() {
			time.Sleep(2 * RestsAfter)
			synctest.Wait()
			if loop.buffer != nil || loop.reply.buffer != nil || len(loop.reply.header) > 0 {
				t.Error("it holds a buffer or a header")
			}
			conn.send(plainGet)
		}()
		if loop.Serve(t.Context()); served != 2 {
			t.Errorf("%d were served", served)
		}
	})
}

func TestACallerWhoLeavesEndsASlowRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, began := newScriptedConn(plainGet), time.Now()
		conn.hangsUp = true
		serveLean(conn, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		if took := time.Since(began); took != watchAfter {
			t.Errorf("it took %v", took)
		}
	})
}

func TestWatchingLosesNothingOfTheNextRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var targets []string
		serveLean(newScriptedConn(plainGet, plainGet+plainGet[:9], plainGet[9:]), func(_ http.ResponseWriter, r *http.Request) {
			if time.Sleep(time.Second); r.Context().Err() == nil {
				targets = append(targets, r.Method+r.RequestURI)
			}
		})
		if !slices.Equal(targets, slices.Repeat([]string{"GET/a?b=c"}, 3)) {
			t.Errorf("served %q", targets)
		}
	})
}

func TestAnAbortedReplyIsNotEnded(t *testing.T) {
	conn := newScriptedConn(plainGet + plainGet)
	unread := serveLean(conn, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "part")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	if got := conn.written.String(); unread != "" || !strings.HasSuffix(got, "\r\n\r\n4\r\npart\r\n") {
		t.Errorf("wrote %q, and left %q", got, unread)
	}
}
