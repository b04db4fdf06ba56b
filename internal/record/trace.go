package record

import "encoding/hex"

// Trace places a request in a distributed trace. Spans are built from it once the request has ended.
type Trace struct {
	TraceID TraceID `json:"trace_id,omitzero"`
	// SpanID is the gateway's server span. It is zero while tracing is off.
	SpanID SpanID `json:"span_id,omitzero"`
	// ParentID is the caller's span, if the request named one.
	ParentID   SpanID `json:"-"`
	TraceState string `json:"-"`
	Sampled    bool   `json:"-"`
}

// TraceID is a W3C trace id.
type TraceID [16]byte

// MarshalText writes the id in hexadecimal.
func (id TraceID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads hexadecimal.
func (id *TraceID) UnmarshalText(text []byte) error { return decodeID(id[:], text) }

// SpanID is a W3C span id.
type SpanID [8]byte

// MarshalText writes the id in hexadecimal.
func (id SpanID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads hexadecimal.
func (id *SpanID) UnmarshalText(text []byte) error { return decodeID(id[:], text) }

func decodeID(id, text []byte) error {
	if len(text) != hex.EncodedLen(len(id)) {
		return hex.ErrLength
	}
	_, err := hex.Decode(id, text)
	return err
}
