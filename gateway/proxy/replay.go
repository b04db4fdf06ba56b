package proxy

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
)

// maxReplay is how much of a body is kept for another try. It covers all that can be sent to an upstream with
// HTTP/2's default window before that has read any.
const maxReplay = 128 << 10

// replay lets an upload be read again from its start. It reads in the background, because a try that has failed
// must let go of the body, and a read of the caller's cannot be broken off and then taken up again.
type replay struct {
	upload  *upload
	buffers *bufferPool
	// declared is the trailers that the caller announced.
	declared http.Header

	mu sync.Mutex // guards the fields below, and the offset of each pass
	// data is the body from the offset start, and err what came after it.
	data  []byte
	start int64
	err   error
	// filling is closed when the read in progress ends, and is nil without one.
	filling chan struct{}
	current *pass
}

func newReplay(u *upload, buffers *bufferPool) *replay {
	return &replay{upload: u, buffers: buffers, declared: u.trailer.Clone()}
}

// whole reports whether the body's start is still there. A nil replay is a request without a body.
func (r *replay) whole() bool {
	if r == nil {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.start == 0
}

func (r *replay) touched() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.filling != nil || len(r.data) > 0 || r.err != nil
}

// rewind ends the current pass and begins another.
func (r *replay) rewind() *pass {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != nil {
		_ = r.current.Close()
	}
	r.current = &pass{replay: r, trailer: r.declared.Clone(), closed: make(chan struct{})}
	return r.current
}

func (r *replay) fill() {
	buffer := r.buffers.Get()
	defer r.buffers.Put(buffer)
	n, err := r.upload.Read(buffer)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.data, r.err = append(r.data, buffer[:n]...), err
	close(r.filling)
	r.filling = nil
}

// pass is the body as one try reads it.
type pass struct {
	*replay
	offset int64
	// trailer has its values once Read has returned io.EOF.
	trailer   http.Header
	closed    chan struct{}
	closeOnce sync.Once
}

func (p *pass) Read(b []byte) (int, error) {
	for {
		n, filling, err := p.take(b)
		if filling == nil {
			return n, err
		}
		select {
		case <-filling:
		case <-p.closed:
		}
	}
}

// take returns the result of a read, or what to wait for.
func (p *pass) take(b []byte) (n int, filling <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.closed:
		return 0, nil, errExchangeOver
	default:
	}
	switch at := p.offset - p.start; {
	case at < 0:
		return 0, nil, errExchangeOver
	case at < int64(len(p.data)):
		n = copy(b, p.data[at:])
		p.offset += int64(n)
		return n, nil, nil
	case errors.Is(p.err, io.EOF):
		maps.Copy(p.trailer, p.upload.trailer)
		fallthrough
	case p.err != nil:
		return 0, nil, p.err
	case p.filling == nil:
		if p.offset > maxReplay {
			p.start, p.data = p.offset, p.data[:0]
		}
		p.filling = make(chan struct{})
		go p.fill()
	}
	return 0, p.filling, nil
}

func (p *pass) Close() error {
	p.closeOnce.Do(func() { close(p.closed) })
	return nil
}

// handBack leaves the request with a body that another attempt can read from its start, after the upstream has
// turned a stream away and then could not be reached. It reports whether a read of the caller's may still be in
// progress on behalf of that attempt. Where the body cannot be given back, the request counts as sent.
func (x *exchange) handBack() bool {
	if x.sent || x.replay == nil || !x.replay.touched() || x.out.Context().Err() != nil {
		return false
	}
	// A read in progress ends by writing to the request's trailers, which the next attempt starts by copying.
	if x.upload.unfinished() && (x.in.ProtoMajor == 1 || x.upload.announced) {
		x.sent = true
		return false
	}
	x.in.Body = x.replay.rewind()
	x.in.Header.Del("Expect")
	return true
}
