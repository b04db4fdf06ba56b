package gateway

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

func TestAMirrorsPairsAreBoundedAndLoseNoCount(t *testing.T) {
	tally := newMirrorTally("dark", time.Time{})
	served := &record.Record{Attempts: []record.Attempt{{Status: http.StatusOK}}}
	for status := 999; status >= http.StatusOK; status-- {
		tally.compare(served, false, record.Attempt{Status: status})
	}
	counts := tally.read()
	var agreeing, differing int64
	for _, pair := range counts.Pairs {
		if pair.Real == pair.Copy {
			agreeing += pair.Count
		} else {
			differing += pair.Count
		}
	}
	if len(counts.Pairs) != maxMirrorPairs+2 || agreeing != 1 || differing != 799 {
		t.Errorf("%d pairs count %d that agree and %d that differ", len(counts.Pairs), agreeing, differing)
	}
}

func TestABodyKeptForAMirrorIsWholeOnlyAtItsEndAndKeepsUnannouncedTrailers(t *testing.T) {
	original, err := http.ReadRequest(bufio.NewReader(strings.NewReader(
		"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\nSum: 7\r\n\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	r, body := keepForMirror(original)
	if _, err := r.Body.Read(make([]byte, 2)); err != nil || body.lack() != record.SkipBodyUnread {
		t.Errorf("half read, the body lacks %q (%v)", body.lack(), err)
	}
	if _, err := io.ReadAll(r.Body); err != nil || body.lack() != "" || string(body.kept) != "body" || r.Trailer.Get("Sum") != "7" {
		t.Errorf("kept %q with the trailers %v, lacking %q (%v)", body.kept, r.Trailer, body.lack(), err)
	}
}
