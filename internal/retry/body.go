package retry

import (
	"io"
	"net/http"
	"sync"

	"github.com/tidegate/tidegate/internal/gate"
)

// MaxBody is the size of the largest body that is kept for a retry.
const MaxBody = 64 << 10

// Body is a request's body that remembers what has been read of it. The proxy may read it on another goroutine.
type Body struct {
	io.ReadCloser
	length int64

	mu   sync.Mutex // guards kept until it is whole
	kept []byte
}

// Keep returns the request with a body that remembers, if it declares a small length, and otherwise as it is and nil.
// It makes a copy, since the server tells from the type of its own request's body what is left to read.
func Keep(r *http.Request) (*http.Request, *Body) {
	if r.ContentLength <= 0 || r.ContentLength > MaxBody || len(r.Trailer) > 0 {
		return r, nil
	}
	if arrived, ok := r.Body.(*gate.Arrived); ok {
		return r, &Body{length: r.ContentLength, kept: arrived.Whole}
	}
	b := &Body{ReadCloser: r.Body, length: r.ContentLength}
	r = new(*r)
	r.Body = b
	return r, b
}

func (b *Body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.kept = append(b.kept, p[:n]...)
	}
	return n, err
}

// Whole reports whether all of the body has been read. A nil one never has.
func (b *Body) Whole() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return int64(len(b.kept)) == b.length
}

// Rewind gives the request its body again from the start, if that is whole.
func (b *Body) Rewind(r *http.Request) {
	if b.Whole() {
		r.Body = gate.NewArrived(b.kept)
		r.Header.Del("Expect")
	}
}
