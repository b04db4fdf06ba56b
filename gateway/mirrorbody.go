package gateway

import (
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/retry"
)

const maxMirroredBody = retry.MaxBody

// mirrorBody keeps a small body as the real request reads it, and never reads ahead. Unlike retry.Body it takes one of
// unknown length, as every gRPC call's is.
type mirrorBody struct {
	io.ReadCloser
	// original is the server's request, and request the one that has this body.
	original, request *http.Request

	mu              sync.Mutex // guards the fields below, until the body is whole
	kept            []byte
	whole, tooLarge bool
}

// keepForMirror copies the request, since the server tells from the type of its own request's body what is left to read.
func keepForMirror(r *http.Request) (*http.Request, *mirrorBody) {
	b := &mirrorBody{ReadCloser: r.Body, original: r, request: new(*r)}
	b.request.Body = b
	return b.request, b
}

func (b *mirrorBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.whole {
		return n, err
	}
	ended := errors.Is(err, io.EOF)
	if ended && b.request.Trailer == nil && b.original.Trailer != nil {
		// The server gives trailers that were not announced only to its own request.
		b.request.Trailer = b.original.Trailer
	}
	if b.tooLarge || len(b.kept)+n > maxMirroredBody {
		b.kept, b.tooLarge = nil, true
		return n, err
	}
	b.kept = append(b.kept, p[:n]...)
	b.whole = ended || int64(len(b.kept)) == b.original.ContentLength && len(b.original.Trailer) == 0
	return n, err
}

// lack returns why the body cannot be sent again, or "".
func (b *mirrorBody) lack() record.MirrorSkip {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.tooLarge:
		return record.SkipBodyTooLarge
	case !b.whole:
		return record.SkipBodyUnread
	}
	return ""
}
