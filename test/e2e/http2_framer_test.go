package e2e

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/tidegate/tidegate/test/harness"
)

// framer is one end of an HTTP/2 connection that a test drives frame by frame. Fields are given as "name: value".
type framer struct {
	*http2.Framer
	block   bytes.Buffer
	encoder *hpack.Encoder
}

func newFramer(conn net.Conn, settings []http2.Setting) *framer {
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	f := &framer{Framer: http2.NewFramer(conn, conn)}
	f.ReadMetaHeaders, f.encoder = hpack.NewDecoder(4096, nil), hpack.NewEncoder(&f.block)
	_ = f.WriteSettings(settings...)
	return f
}

func dialFrames(t *testing.T, address string, settings ...http2.Setting) *framer {
	conn, err := harness.Link{Address: address, Preamble: http2.ClientPreface}.Dial(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return newFramer(conn, settings)
}

func (f *framer) headers(stream uint32, end bool, fields ...string) {
	f.block.Reset()
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		_ = f.encoder.WriteField(hpack.HeaderField{Name: name, Value: value})
	}
	_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: f.block.Bytes(), EndHeaders: true, EndStream: end})
}

func (f *framer) request(stream uint32, end bool, method, path string, fields ...string) {
	f.headers(stream, end, append([]string{":method: " + method, ":scheme: http", ":authority: gateway.test", ":path: " + path}, fields...)...)
}

// next returns the next frame that is part of a message, or a reset.
func (f *framer) next() (http2.Frame, error) {
	for {
		frame, err := f.ReadFrame()
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame, *http2.DataFrame, *http2.RSTStreamFrame, nil:
			return frame, err
		case *http2.SettingsFrame:
			if !frame.IsAck() {
				_ = f.WriteSettingsAck()
			}
		}
	}
}

func expectFrame[F http2.Frame](t *testing.T, f *framer) F {
	t.Helper()
	frame, err := f.next()
	must(t, err)
	wanted, ok := frame.(F)
	if !ok {
		t.Fatalf("got %v, want a %T", frame, wanted)
	}
	return wanted
}

// endsStream works for HEADERS and DATA, which have the same flag.
func endsStream(frame http2.Frame) bool { return frame.Header().Flags.Has(http2.FlagDataEndStream) }

func fieldsOf(frame *http2.MetaHeadersFrame) map[string]string {
	fields := map[string]string{}
	for _, field := range frame.Fields {
		fields[field.Name] = field.Value
	}
	return fields
}

// frameServer is an h2c upstream that answers requests frame by frame.
type frameServer struct {
	net.Listener
	URL      string
	requests atomic.Int64
}

// frameRequest is a request whose body has come. number counts from 1, over all connections.
type frameRequest struct {
	*framer
	server *frameServer
	number int64
	stream uint32
	body   []byte
}

func (r frameRequest) echo() {
	r.headers(r.stream, false, ":status: 200")
	_ = r.WriteData(r.stream, true, r.body)
}

// serveFrames calls answer when a request's stream ends, or its body so far ends in a newline.
func serveFrames(t *testing.T, answer func(frameRequest), settings ...http2.Setting) *frameServer {
	listener, err := net.Listen("tcp", harness.ReserveAddress(t))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s := &frameServer{Listener: listener, URL: "h2c://" + listener.Addr().String()}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serve(conn, answer, settings)
		}
	}()
	return s
}

func (s *frameServer) serve(conn net.Conn, answer func(frameRequest), settings []http2.Setting) {
	defer conn.Close()
	_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	f, bodies := newFramer(conn, settings), map[uint32][]byte{}
	for frame, err := f.next(); err == nil; frame, err = f.next() {
		stream, paused := frame.Header().StreamID, false
		if data, ok := frame.(*http2.DataFrame); ok {
			bodies[stream], paused = append(bodies[stream], data.Data()...), bytes.HasSuffix(data.Data(), []byte("\n"))
		}
		if paused || endsStream(frame) {
			answer(frameRequest{f, s, s.requests.Add(1), stream, bodies[stream]})
		}
	}
}
