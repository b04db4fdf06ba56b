package edit

import (
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
)

func beginReply(method, accepted string, status int, header string) (*Compressor, *httptest.ResponseRecorder) {
	recorder := httptest.NewRecorder()
	c := Compress(recorder, &http.Request{Method: method, Header: headerOf("Accept-Encoding: " + accepted)})
	maps.Copy(c.Header(), headerOf(header))
	c.WriteHeader(status)
	return c, recorder
}

func TestGzipIsUsedOnlyIfTheCallerTakesIt(t *testing.T) {
	for accepted, want := range map[string]bool{
		"gzip": true, "br, GZip;q=0.5": true, "*": true, "gzip ; q=1.0, *;q=0": true,
		"": false, "br": false, "identity": false, "gzip;q=0": false, "*, gzip; q=0.000": false, "*;q=0": false,
	} {
		c, _ := beginReply("GET", accepted, 200, "Content-Type: text/html")
		if (c.Header().Get("Content-Encoding") == "gzip") != want || c.Header().Get("Vary") != "Accept-Encoding" {
			t.Errorf("%q: got %v", accepted, c.Header())
		}
	}
}

func TestAReplyThatGainsNothingOrWouldBreakIsUntouched(t *testing.T) {
	const text = "Content-Type: text/plain"
	for status, headers := range map[int][]string{
		204: {text}, 206: {text + "|Content-Range: bytes 0-9/5000"}, 304: {text},
		200: {
			"", "Content-Type: image/png", "Content-Type: text/event-stream; charset=utf-8", "Content-Type: application/zip; name=a+json",
			"Content-Type: application/grpc+json", "Content-Type: application/grpc-web+json", "Content-Type: application/connect+json",
			text + "|Content-Length: 1023", text + "|Content-Encoding: br", text + "|Cache-Control: public, no-transform",
		},
	} {
		for _, header := range headers {
			if c, _ := beginReply("GET", "gzip", status, header); linesOf(c.Header()) != linesOf(headerOf(header)) {
				t.Errorf("%d %s: got %v", status, header, c.Header())
			}
		}
	}
}

func TestHeadersThatDescribeTheOldBytesAreDroppedOrWeakened(t *testing.T) {
	for _, method := range []string{"GET", "HEAD"} {
		c, recorder := beginReply(method, "gzip", 200,
			`Content-Type: application/problem+json|Content-Length: 1024|Etag: "a"|Accept-Ranges: bytes|Content-Digest: x|Vary: accept-encoding`)
		c.Finish(true)
		if linesOf(c.Header()) != `Content-Encoding: gzip|Content-Type: application/problem+json|Etag: W/"a"|Vary: accept-encoding` ||
			(recorder.Body.Len() == 0) != (method == "HEAD") {
			t.Errorf("%s: got %v and %d bytes", method, c.Header(), recorder.Body.Len())
		}
	}
}

func TestWhatIsFlushedCanBeReadAndOnlyFinishMakesItWhole(t *testing.T) {
	for finish, want := range map[bool]error{true: nil, false: io.ErrUnexpectedEOF} {
		c, recorder := beginReply("GET", "gzip", 200, "Content-Type: application/x-ndjson")
		_, _ = io.WriteString(c, "{}\n")
		if err := c.FlushError(); err != nil || !recorder.Flushed {
			t.Fatalf("not flushed: %v", err)
		}
		if finish {
			c.Finish(true)
		}
		reader, err := gzip.NewReader(recorder.Body)
		if err != nil {
			t.Fatal(err)
		}
		if body, err := io.ReadAll(reader); string(body) != "{}\n" || !errors.Is(err, want) {
			t.Errorf("finished: %t: got %q, %v", finish, body, err)
		}
	}
}

func TestRepliesPastTheCapGoUncompressedUntilOneEnds(t *testing.T) {
	var open []*Compressor
	defer func() {
		for _, c := range open {
			c.Finish(false)
		}
	}()
	begin := func() string {
		c, reply := beginReply(http.MethodGet, "gzip", http.StatusOK, "Content-Type: text/plain")
		open = append(open, c)
		return reply.Header().Get("Content-Encoding")
	}
	for begin() == "gzip" {
		if len(open) > maxCompressing {
			t.Fatal("there is no cap")
		}
	}
	if open[0].Finish(false); begin() != "gzip" {
		t.Error("a reply that was cut short kept its place")
	}
}
