// Package frames follows the messages of a gRPC stream by their five-byte headers, and reads nothing else of them.
package frames

import (
	"encoding/binary"
	"io"
)

const headerSize = 5

// Reader passes a stream on unchanged, holding each message back until it has been admitted.
type Reader struct {
	io.ReadCloser
	// Admit is called before the first byte of each message is passed on. Its error ends the stream there.
	Admit func(size int64) error
	// Ended, unless nil, is called once the last byte of a message has been read.
	Ended func()

	room [headerSize]byte
	// header is what is left to pass on of the current one, and left what follows it.
	header []byte
	left   int64
	// err comes after the header.
	err error
}

func (r *Reader) Read(p []byte) (n int, err error) {
	if len(r.header) == 0 && r.left == 0 && r.err == nil {
		r.begin()
	}
	switch {
	case len(r.header) > 0:
		n = copy(p, r.header)
		r.header = r.header[n:]
	case r.err != nil:
		return 0, r.err
	default:
		n, r.err = r.ReadCloser.Read(p[:min(int64(len(p)), r.left)])
		r.left -= int64(n)
	}
	if len(r.header) > 0 {
		return n, nil
	}
	if r.left == 0 && n > 0 && r.Ended != nil {
		r.Ended()
	}
	return n, r.err
}

// begin passes on a header that is cut short as it is, for the other side to find fault with.
func (r *Reader) begin() {
	var n int
	for n < headerSize && r.err == nil {
		var more int
		more, r.err = r.ReadCloser.Read(r.room[n:])
		n += more
	}
	if r.header = r.room[:n]; n < headerSize {
		return
	}
	r.left = int64(binary.BigEndian.Uint32(r.room[1:]))
	if err := r.Admit(r.left); err != nil {
		r.header, r.left, r.err = nil, 0, err
	}
}
