// Package squeeze compresses what is stored and what nodes send each other, as gzip.
package squeeze

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// maxSize is above anything that Pack is given, so that damaged data cannot use up the memory.
const maxSize = 64 << 20

var (
	writers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	readers = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

// Pack compresses the parts as one.
func Pack(parts ...[]byte) []byte {
	var packed bytes.Buffer
	w := writers.Get().(*gzip.Writer)
	defer writers.Put(w)
	w.Reset(&packed)
	for _, part := range parts {
		_, _ = w.Write(part) // a buffer takes everything
	}
	_ = w.Close()
	return packed.Bytes()
}

// Unpack undoes Pack, and checks that the data is whole.
func Unpack(packed []byte) ([]byte, error) {
	r := readers.Get().(*gzip.Reader)
	defer readers.Put(r)
	if err := r.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if len(data) > maxSize {
		return nil, errors.New("the data is over 64 MiB")
	}
	return data, err
}
