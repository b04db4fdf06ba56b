package lean

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

// answer is what a handler does.
type answer struct {
	Interim bool
	Status  int
	Header  map[string]string
	// Excess is what a declared length has over the true one, unless it is nil.
	Excess *int
	// Writes are sizes, and -1 for a flush.
	Writes   []int
	Trailers bool
}

func drawAnswer(random *rand.Rand) answer {
	a := answer{
		Interim: random.IntN(4) == 0, Trailers: random.IntN(4) == 0, Header: map[string]string{},
		Status: testkit.OneOf(random, 200, 200, 204, 304, 404, 599), Excess: testkit.OneOf(random, nil, nil, new(0), new(0), new(1)),
	}
	for range random.IntN(5) {
		a.Writes = append(a.Writes, testkit.OneOf(random, -1, 0, 1, 700, maxUndeclared, maxBuffered-200, 2*maxBuffered))
	}
	for _, field := range [][2]string{{"Content-Type", "a/b"}, {"Content-Encoding", "br"}, {"Connection", "close"}, {"X-Long", strings.Repeat("x", maxBuffered)}} {
		if random.IntN(3) == 0 {
			a.Header[field[0]] = field[1]
		}
	}
	return a
}

func (a answer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Close {
		return
	}
	for name, value := range a.Header {
		w.Header().Set(name, value)
	}
	if a.Interim {
		w.WriteHeader(http.StatusEarlyHints)
	}
	if a.Excess != nil {
		length := *a.Excess
		for _, size := range a.Writes {
			length += max(0, size)
		}
		w.Header().Set("Content-Length", strconv.Itoa(length))
	}
	if a.Trailers {
		w.Header().Set("Trailer", "X-Sum")
	}
	w.WriteHeader(a.Status)
	for i, size := range a.Writes {
		if size < 0 {
			w.(http.Flusher).Flush()
		} else {
			_, _ = io.WriteString(w, strings.Repeat(strconv.Itoa(i), size))
		}
	}
	if a.Trailers {
		w.Header().Set("X-Sum", "1")
		w.Header().Set(http.TrailerPrefix+"X-Late", "2")
	}
}

// understood returns what a client makes of the replies to a request, and to a GET after it.
func understood(conn *scriptedConn, method string) (all []string) {
	for in := bufio.NewReader(&conn.written); ; {
		res, err := http.ReadResponse(in, &http.Request{Method: method})
		if err != nil {
			return append(all, err.Error())
		}
		body, err := io.ReadAll(res.Body)
		_ = res.Body.Close()
		dated := res.Header["Date"] != nil
		res.Header.Del("Date")
		all = append(all, fmt.Sprint(res.Status, res.Header, dated, res.Close, res.Trailer, err, string(body)))
		if res.StatusCode >= http.StatusOK {
			method = http.MethodGet
		}
	}
}

func TestRepliesAreUnderstoodAsThoseOfNetHTTP(t *testing.T) {
	for seed, random := range testkit.Random(500, 20_000) {
		a, method := drawAnswer(random), testkit.OneOf(random, "GET", "GET", "HEAD")
		requests := method + " / HTTP/1.1\r\nHost: a\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"
		lean, standard := newScriptedConn(requests), newScriptedConn(requests)
		serveLean(lean, a.ServeHTTP)
		serveStandard(standard, a.ServeHTTP)
		ours, theirs := understood(lean, method), understood(standard, method)
		if fmt.Sprint(ours) != fmt.Sprint(theirs) {
			short := strings.NewReplacer(a.Header["X-Long"]+"]", "]")
			t.Fatalf("seed %d: %s %v\nours:   %.400s\ntheirs: %.400s", seed, method, a.Writes, short.Replace(fmt.Sprint(ours)), short.Replace(fmt.Sprint(theirs)))
		}
	}
}

func TestAValueCannotStartALine(t *testing.T) {
	conn := newScriptedConn(with("Connection: close"))
	serveLean(conn, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Name", "a\r\nSet-Cookie: b")
		w.Header()["X\r\nSet-Cookie"] = []string{"c"}
	})
	if got := conn.written.String(); !strings.HasPrefix(got, "HTTP/1.1 200 OK\r\n") || strings.Contains(got, "\nSet-Cookie") {
		t.Errorf("wrote %q", got)
	}
}
