package direct

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
	"time"
)

var (
	errHeadTooLarge = errors.New("the reply's head is too large")
	readers         = sync.Pool{New: func() any { return bufio.NewReader(nil) }}
)

// Prepare gives a new connection the request that Response is to write.
func (c *Conn) Prepare(request []byte) { c.unsent = request }

// Response writes what is left of the request, and reads any reply to it with net/http's parser. out gives the method, the
// context whose end closes the connection, and the trace that is told of interim replies. Each head may have up to
// maxHead bytes. The connection goes back to the pool when the body has been read to its end, and is closed otherwise.
func (c *Conn) Response(out *http.Request, maxHead int) (*http.Response, error) {
	s := &stream{conn: c, stop: context.AfterFunc(out.Context(), c.Close), in: readers.Get().(*bufio.Reader)}
	s.in.Reset((*source)(s))
	if c.readBy.Moves(time.Time{}, 0) {
		_ = c.Socket.SetReadDeadline(time.Time{})
	}
	err := c.failure
	if err == nil && len(c.unsent) > 0 {
		var n int
		n, err = c.Socket.Write(c.unsent)
		c.Sent = c.Sent || n > 0
	}
	var res *http.Response
	if c.unsent = nil; err == nil {
		res, err = s.final(out, maxHead)
	}
	if err != nil {
		s.end(err)
		return nil, err
	}
	// Whatever follows a 101 is not HTTP.
	s.left, s.body, s.reusable = math.MaxInt, res.Body, !res.Close && res.StatusCode >= http.StatusOK
	if res.Body == http.NoBody {
		s.end(io.EOF)
	} else {
		res.Body = s
	}
	return res, nil
}

// stream is a reply's body. Read and Close must not overlap.
type stream struct {
	conn *Conn
	// stop ends the watch on the context, and reports whether that has left the connection alone.
	stop func() bool
	in   *bufio.Reader
	// left is how much more may be read.
	left     int
	body     io.Reader
	reusable bool
	// err is set once it has ended.
	err error
}

func (s *stream) final(out *http.Request, maxHead int) (*http.Response, error) {
	for {
		s.left = maxHead
		res, err := http.ReadResponse(s.in, out)
		if err != nil || res.StatusCode/100 != 1 || res.StatusCode == http.StatusSwitchingProtocols {
			return res, err
		}
		if trace := httptrace.ContextClientTrace(out.Context()); trace != nil && trace.Got1xxResponse != nil {
			if err := trace.Got1xxResponse(res.StatusCode, textproto.MIMEHeader(res.Header)); err != nil {
				return nil, err
			}
		}
	}
}

func (s *stream) Read(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.body.Read(p)
	if err != nil {
		s.end(err)
	}
	return n, err
}

func (s *stream) Close() error {
	if s.err == nil {
		s.end(http.ErrBodyReadAfterClose)
	}
	return nil
}

func (s *stream) end(err error) {
	c := s.conn
	exact := s.reusable && errors.Is(err, io.EOF) && s.in.Buffered() == 0 && len(c.got) == 0
	s.err = err
	s.in.Reset(nil)
	readers.Put(s.in)
	c.dropBuffer()
	if s.stop() && exact {
		c.pool.put(c)
	} else {
		c.Close()
	}
}

func (c *Conn) dropBuffer() {
	if c.buffer != nil {
		buffers.Put(c.buffer)
		c.buffer, c.got = nil, nil
	}
}

// source is the stream's bytes: those that Send has read, and then the rest.
type source stream

func (s *source) Read(p []byte) (n int, err error) {
	c := s.conn
	switch p = p[:min(len(p), s.left)]; {
	case len(p) == 0:
		return 0, errHeadTooLarge
	case len(c.got) == 0:
		n, err = c.Socket.Read(p)
	default:
		n = copy(p, c.got)
		if c.got = c.got[n:]; len(c.got) == 0 {
			c.dropBuffer()
		}
	}
	s.left -= n
	return n, err
}
