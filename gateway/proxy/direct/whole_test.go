package direct

import (
	"bufio"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

const plainReply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func with(lines string) string { return "HTTP/1.1 200 OK\r\n" + lines + "\r\n\r\n" }

var plainReplies = []string{
	plainReply,
	"HTTP/1.1 204\r\n\r\n",
	"HTTP/1.1 304 Not Modified\r\nETag: \"a\"\r\n\r\n",
	"HTTP/1.1 999 \xff\r\ncontent-length:\t00\r\nConnection: Keep-Alive\r\nSet-Cookie: a\r\nset-cookie:\r\n\r\n",
}

var otherReplies = []string{
	plainReply + "x",
	plainReply + plainReply,
	"HTTP/1.1 100 Continue\r\n\r\n" + plainReply,
	"HTTP/1.1 101 Switching Protocols\r\nContent-Length: 0\r\n\r\n",
	"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n",
	"HTTP/1.1 +20 OK\r\nContent-Length: 0\r\n\r\n",
	"HTTP/1.1 2000 OK\r\nContent-Length: 0\r\n\r\n",
	"HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\nok",
	"HTTP/1.1 200 OK\nContent-Length: 0\r\n\r\n",
	with("X: ends by closing"),
	with("Content-Length: 0\r\nConnection: close"),
	with("Content-Length: 0\r\nContent-Length: 0"),
	with("Content-Length: 5\r\nTransfer-Encoding: chunked") + "0\r\n\r\n",
	with("Content-Length: 0\r\nPragma: no-cache"),
	with("Content-Length: 0\r\nX: a\r\n b"),
	with("Content-Length : 0"),
	with("Content-Length: -0"),
}

func TestOnlyPlainRepliesAreTakenWhole(t *testing.T) {
	taken := func(text, method string) bool {
		status, _ := parse([]byte(text), method, http.Header{})
		return status != 0
	}
	for _, text := range plainReplies {
		for cut := range len(text) + 1 {
			if taken(text[:cut], http.MethodGet) != (cut == len(text)) {
				t.Errorf("wrong about %q", text[:cut])
			}
		}
	}
	for _, text := range otherReplies {
		if taken(text, http.MethodGet) {
			t.Errorf("took %q", text)
		}
	}
	if !taken(with("Content-Length: 2"), http.MethodHead) || taken(plainReply, http.MethodHead) {
		t.Error("a reply to HEAD must end with its head")
	}
}

func FuzzAReplyIsReadAsNetHTTPReadsIt(f *testing.F) {
	for _, text := range append(plainReplies, otherReplies...) {
		f.Add([]byte(text), false)
		f.Add([]byte(text), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, head bool) {
		text, header, method := string(data), http.Header{}, map[bool]string{false: http.MethodGet, true: http.MethodHead}[head]
		buffer := []byte(text)
		status, inBuffer := parse(buffer, method, header)
		if status == 0 {
			return
		}
		body := string(inBuffer)
		clear(buffer)
		in := bufio.NewReader(strings.NewReader(text + plainReply))
		res, err := http.ReadResponse(in, &http.Request{Method: method})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		defer res.Body.Close()
		theirs, err := io.ReadAll(res.Body)
		rest, _ := io.ReadAll(in)
		if err != nil || res.StatusCode != status || string(theirs) != body || !reflect.DeepEqual(res.Header, header) || res.Close || res.Trailer != nil || string(rest) != plainReply {
			t.Fatalf("%q\nours:   %d %v %q\ntheirs: %+v %q %v, and then %q", text, status, header, body, res, theirs, err, rest)
		}
	})
}
