package llm

import (
	"bufio"
	"bytes"
	"io"
)

// maxEvent bounds what is kept of one event. It is what OpenAI's own client takes.
const maxEvent = 32 << 20

// event is one server-sent event, or other bytes of the stream. It is valid until the next is read.
type event struct {
	// raw is its bytes. Those of all events make up the stream.
	raw  []byte
	name string
	// data is nil if there is none, or if the event is too large to be read.
	data []byte
	// tail is set for the LF of a CRLF that came after the CR had ended the event before.
	tail bool
}

// eventReader splits a stream as WHATWG HTML §9.2.6 does. It never waits for a byte beyond an event's end.
type eventReader struct {
	in        *bufio.Reader
	raw, data []byte
	// afterCR is set if the last byte was one, midLine if it ended no line, and oversized within an event that is too large.
	afterCR, midLine, oversized bool
	begun                       bool
}

func newEventReader(r io.Reader) *eventReader { return &eventReader{in: bufio.NewReaderSize(r, 8<<10)} }

// next returns an error only when there are no more bytes. An event that the stream's end cuts short is still read, since
// some servers leave out the last blank line.
func (r *eventReader) next() (event, error) {
	if cap(r.raw) > 1<<20 {
		r.raw, r.data = nil, nil
	}
	r.raw = r.raw[:0]
	for {
		if _, err := r.in.Peek(1); err != nil && len(r.raw) == 0 {
			return event{}, err
		} else if err != nil {
			r.in.Reset(failedReader{err})
			return r.parse(), nil
		}
		chunk, _ := r.in.Peek(r.in.Buffered())
		if r.afterCR && chunk[0] == '\n' && len(r.raw) == 0 && !r.oversized {
			r.take(chunk[:1])
			return event{raw: r.raw, tail: true}, nil
		}
		if r.scan(chunk) {
			e := r.parse()
			r.oversized = false
			return e, nil
		}
		if len(r.raw) > maxEvent || r.oversized {
			r.oversized = true
			return event{raw: r.raw}, nil
		}
	}
}

// scan takes bytes up to the end of the event, and reports whether they reach it.
func (r *eventReader) scan(chunk []byte) (ended bool) {
	length := 0
	for length < len(chunk) && !ended {
		b := chunk[length]
		switch length++; {
		case b == '\n' && r.afterCR:
		case b == '\n' || b == '\r':
			ended, r.midLine = !r.midLine, false
		default:
			r.midLine = true
		}
		r.afterCR = b == '\r'
	}
	if ended && r.afterCR && length < len(chunk) && chunk[length] == '\n' {
		length++
	}
	r.take(chunk[:length])
	return ended
}

func (r *eventReader) take(part []byte) {
	r.raw, r.afterCR = append(r.raw, part...), part[len(part)-1] == '\r'
	_, _ = r.in.Discard(len(part)) // they are in its buffer
}

func (r *eventReader) parse() event {
	e, rest := event{raw: r.raw}, r.raw
	if !r.begun {
		r.begun, rest = true, bytes.TrimPrefix(rest, []byte("\xEF\xBB\xBF"))
	}
	r.data = r.data[:0]
	for len(rest) > 0 && !r.oversized {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			end = len(rest)
		}
		name, value, _ := bytes.Cut(rest[:end], []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(name) {
		case "event":
			e.name = string(value)
		case "data":
			r.data = append(append(r.data, value...), '\n')
			e.data = r.data[:len(r.data)-1]
		}
		rest = rest[min(end+1, len(rest)):]
	}
	return e
}

// failedReader repeats an error, which a bufio.Reader reports only once.
type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }
