package llm

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

// Meter follows one successful reply. It is not safe for concurrent use.
type Meter struct {
	API *API
	Now func() time.Time
	// OnError is given the JSON that reports a failure, and OnEnd is called once the reply is whole, before the caller has
	// its last bytes. Either may be nil.
	OnError func(data []byte)
	OnEnd   func()

	// FirstOutput is when a stream first had any.
	FirstOutput time.Time
	// Ended is set once the reply is whole, and Failed if it reported an error.
	Ended, Failed bool

	usage usage
	// unreported estimates the output since the provider last counted it, in quarters.
	unreported int64
	// streaming is set once the reply has turned out to be a stream that can be read.
	streaming bool
}

// watch reads a whole reply for its own sake.
func (m *Meter) watch(body io.Reader, events bool) {
	if events {
		m.streaming = true
		for reader := newEventReader(body); !m.Ended; {
			e, err := reader.next()
			if err != nil {
				m.endIf(errors.Is(err, io.EOF))
				return
			}
			m.event(e)
		}
		return
	}
	d := newDecoder(bounded{body})
	object := func() error {
		s := sighting{Decoder: d, usage: &m.usage}
		if d.PeekKind() != '{' {
			return d.SkipValue()
		}
		err := s.read()
		if s.failed && m.OnError != nil {
			m.OnError(s.failure)
		}
		m.note(&s)
		return err
	}
	if m.streaming = d.PeekKind() == '['; m.streaming {
		// This is how Gemini streams without server-sent events.
		m.endIf(eachElement(d, object) == nil)
	} else {
		m.endIf(object() == nil)
	}
}

// bounded fails a decoder whose buffer has outgrown an event's, as it does to hold one huge value.
type bounded struct{ io.Reader }

func (b bounded) Read(p []byte) (int, error) {
	if len(p) > maxEvent {
		return 0, ErrTooLarge
	}
	return b.Reader.Read(p)
}

// event reports whether it has nothing but the usage of an OpenAI stream.
func (m *Meter) event(e event) (onlyUsage bool) {
	if e.data == nil || m.Ended {
		return false
	}
	s := sighting{Decoder: newDecoder(bytes.NewBuffer(e.data)), usage: &m.usage}
	if s.PeekKind() != '{' || s.read() != nil {
		m.endIf(string(bytes.TrimSpace(e.data)) == "[DONE]")
		return false
	}
	if s.failed = s.failed || e.name == "error" || s.kind == "error" || s.kind == "response.failed"; s.failed && m.OnError != nil {
		m.OnError(e.data)
	}
	m.note(&s)
	m.endIf(s.ends())
	return s.hasUsage && !s.choices && !s.failed
}

func (m *Meter) note(s *sighting) {
	output := s.output()
	if output > 0 && m.streaming && m.FirstOutput.IsZero() {
		m.FirstOutput = m.Now()
	}
	if m.Failed, m.unreported = m.Failed || s.failed, m.unreported+output; s.hasOutputCount {
		m.unreported = 0
	}
}

func (m *Meter) endIf(whole bool) {
	if whole && !m.Ended {
		if m.Ended = true; m.OnEnd != nil {
			m.OnEnd()
		}
	}
}

// Seen estimates the output that has passed and has not been reported.
func (m *Meter) Seen() int64 { return tokensOf(m.unreported) }

// Tokens returns what the call has used so far, and how that is known. input is the estimate of its prompt.
func (m *Meter) Tokens(input int64) (record.Tokens, record.Metering) {
	t, by := m.usage.tokens(m.API.Generates()), record.Reported
	reported, output := t != record.Tokens{}, m.Seen()
	if !m.API.Generates() {
		output = 0
	}
	switch {
	case reported:
	case m.Failed && output == 0:
		return t, record.Refunded
	case m.API.Generates() && (!m.streaming && !m.Ended || m.Ended && output == 0):
		// The model may have said any amount: in the part that never came, or in a shape that is not known.
		return t, record.Reserved
	}
	if t.Input == 0 {
		t.Input, by = max(input, 1), record.Estimated
	}
	// A total has all the output in it.
	if totalled := m.Ended && m.usage.Total.given; output > 0 && !totalled {
		t.Output, by = t.Output+output, record.Estimated
	}
	return t, by
}
