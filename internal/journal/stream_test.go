package journal

import (
	"bytes"
	"crypto/rand"
	"errors"
	"testing"

	"github.com/tidegate/tidegate/internal/broker/brokertest"
)

func TestADocumentLargerThanAMessageStaysWholeBesideARivals(t *testing.T) {
	stream, body := NewStream(brokertest.Start(t).Link("a"), "revisions", 32<<20), make([]byte, 3<<19)
	_, _ = rand.Read(body)
	if _, err := stream.appendAfter(t.Context(), Entry{}, Entry{}.Next(Act{}, body)); err != nil {
		t.Fatal(err)
	}
	if _, err := stream.appendAfter(t.Context(), Entry{}, Entry{}.Next(Act{}, []byte("rival"))); !errors.Is(err, ErrConflict) {
		t.Errorf("a second first version: %v", err)
	}
	entries, err := stream.Entries(t.Context())
	if err != nil || len(entries) != 1 || len(entries[0].Parts) != 2 {
		t.Fatalf("the entries are %+v: %v", entries, err)
	}
	if read, err := stream.Body(t.Context(), entries[0]); err != nil || !bytes.Equal(read, body) {
		t.Errorf("%d bytes were read back, of %d: %v", len(read), len(body), err)
	}
}
