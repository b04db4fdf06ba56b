package lean

import (
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

const plainGet = "GET /a?b=c HTTP/1.1\r\nHost: shop.test\r\n\r\n"

func with(lines string) string { return "POST / HTTP/1.1\r\nHost: shop.test\r\n" + lines + "\r\n\r\n" }

var subset = []string{
	plainGet,
	"HEAD //a/%2F/../b?%zz#c HTTP/1.1\r\nhost:[::1]:80\r\n\r\n",
	"OPTIONS /caf\xc3\xa9 HTTP/1.1\r\nHost: a\r\nX-A: 1\r\nx-a:\t2 \r\nX_A:\r\nCookie: \xff\r\n\r\n",
	with("Content-Length: 0"),
	with("Content-Length: 003") + "abc",
	with("Connection: Close"),
	with("Connection: keep-alive\r\nPragma: no-cache\r\nCache-Control: max-age=0"),
}

var outsideSubset = []string{
	"GET / HTTP/1.0\r\nHost: a\r\n\r\n",
	"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
	"CONNECT a:1 HTTP/1.1\r\nHost: a\r\n\r\n",
	"PROPFIND / HTTP/1.1\r\nHost: a\r\n\r\n",
	"OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n",
	"GET http://b/ HTTP/1.1\r\nHost: a\r\n\r\n",
	"GET /%zz HTTP/1.1\r\nHost: a\r\n\r\n",
	"GET /a b HTTP/1.1\r\nHost: a\r\n\r\n",
	"GET /a\tb HTTP/1.1\r\nHost: a\r\n\r\n",
	"GET / HTTP/1.1\r\n\r\n",
	"GET / HTTP/1.1\r\nHost:\r\n\r\n",
	"GET / HTTP/1.1\r\nHost: a b\r\n\r\n",
	"GET / HTTP/1.1\nHost: a\r\n\r\n",
	"\r\n" + plainGet,
	with("Host: b"),
	with("Transfer-Encoding: chunked") + "0\r\n\r\n",
	with("Content-Length: 1\r\nContent-Length: 1") + "a",
	with("Content-Length: +1") + "a",
	with("Content-Length : 1") + "a",
	with("Content-Length:"),
	with("Content-Length: 16384"),
	with("Expect: 100-continue"),
	with("Connection: upgrade\r\nUpgrade: websocket"),
	with("Connection: close, te"),
	with("Connection: \u212aeep-alive"),
	with("Pragma: no-cache"),
	with("Trailer: X"),
	with("X: a\r\n b"),
	with("X: a\nY: b"),
	with("X: a\rb"),
	with("X: \x00"),
	with(": a"),
}

func TestOnlyTheSubsetIsTaken(t *testing.T) {
	for _, text := range subset {
		if size, v := parse([]byte(text+plainGet), new(http.Request)); v != whole || size != len(text) {
			t.Errorf("%q: verdict %d on %d bytes", text, v, size)
		}
		for cut := range len(text) {
			if _, v := parse([]byte(text[:cut]), new(http.Request)); v != partial {
				t.Errorf("%q: verdict %d", text[:cut], v)
			}
		}
	}
	for _, text := range outsideSubset {
		if _, v := parse([]byte(text), new(http.Request)); v != foreign {
			t.Errorf("%q: verdict %d", text, v)
		}
	}
}

// reading is all that a handler can learn of a request.
type reading struct {
	Method, Target, Proto, Host, Body string
	Major, Minor                      int
	URL                               url.URL
	Header, Trailer                   http.Header
	Length                            int64
	Encodings                         []string
	Close, NoBody                     bool
	BodyError                         error
}

func read(r *http.Request) reading {
	body, err := io.ReadAll(r.Body)
	return reading{
		r.Method, r.RequestURI, r.Proto, r.Host, string(body), r.ProtoMajor, r.ProtoMinor, *r.URL, r.Header.Clone(), r.Trailer,
		r.ContentLength, r.TransferEncoding, r.Close, r.Body == http.NoBody, err,
	}
}

// The standard server, not only its parser, is given each request that ours takes, since it checks more. The request
// after it shows where it found the end.
func FuzzARequestIsReadAsNetHTTPReadsIt(f *testing.F) {
	for _, text := range append(subset, outsideSubset...) {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, r := string(data), new(http.Request)
		buffer := []byte(text)
		size, v := parse(buffer, r)
		if v != whole {
			return
		}
		clear(buffer)
		var theirs []reading
		serveStandard(newScriptedConn(text[:size]+"GET /next HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"), func(_ http.ResponseWriter, r *http.Request) {
			theirs = append(theirs, read(r))
		})
		ours := read(r)
		if len(theirs) == 0 || !reflect.DeepEqual(ours, theirs[0]) {
			t.Fatalf("%q\nours:   %+v\ntheirs: %+v", text, ours, theirs)
		}
		if wentOn := len(theirs) == 2 && theirs[1].Method+theirs[1].Target == "GET/next"; wentOn == ours.Close {
			t.Fatalf("%q is followed by %+v", text, theirs[1:])
		}
	})
}

func TestARequestPastTheBufferIsLeftWhole(t *testing.T) {
	long := with("X: " + strings.Repeat("x", 2*maxRequest))
	conn := newScriptedConn(long)
	if unread := serveLean(conn, func(http.ResponseWriter, *http.Request) { t.Error("it was served") }); unread+conn.rest() != long {
		t.Errorf("%d bytes are left of %d", len(unread+conn.rest()), len(long))
	}
}
