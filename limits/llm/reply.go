package llm

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/tidegate/tidegate/limits/llm/dialect"
)

// maxErrorBody bounds what is read of a provider's error.
const maxErrorBody = 64 << 10

var errEncoding = errors.New("the reply's encoding is not one that was asked for")

// Accept narrows the encodings that a caller takes to those that can be read. A reply that is to be changed gets none.
func Accept(header http.Header, changed bool) {
	var kept []string
	for coding := range strings.SplitSeq(strings.Join(header["Accept-Encoding"], ","), ",") {
		name, _, _ := strings.Cut(strings.ToLower(coding), ";")
		if name = strings.TrimSpace(name); !changed && (name == "gzip" || name == "zstd") {
			kept = append(kept, strings.TrimSpace(coding))
		}
	}
	if header.Set("Accept-Encoding", "identity"); len(kept) > 0 {
		header.Set("Accept-Encoding", strings.Join(kept, ", "))
	}
}

// decoder returns what undoes a reply's encoding, or nil if it is not known.
func decoder(header http.Header) func(io.Reader) (io.Reader, error) {
	const zstdWindow = 8 << 20 // RFC 9659
	switch strings.ToLower(strings.TrimSpace(header.Get("Content-Encoding"))) {
	case "", "identity":
		return func(r io.Reader) (io.Reader, error) { return r, nil }
	case "gzip", "x-gzip":
		return func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case "deflate":
		return func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }
	case "zstd":
		// Without concurrency it starts no goroutine, and so need not be closed.
		return func(r io.Reader) (io.Reader, error) {
			return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
		}
	}
	return nil
}

func isEvents(header http.Header) bool {
	return strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), "text/event-stream")
}

type readCloser struct {
	io.Reader
	io.Closer
}

// PeekError returns the start of an error's body, decoded, and leaves all of it to be read.
func PeekError(res *http.Response) []byte {
	start, err := io.ReadAll(io.LimitReader(res.Body, maxErrorBody))
	var rest io.Reader = res.Body
	if err != nil {
		rest = failedReader{err}
	}
	res.Body = readCloser{io.MultiReader(bytes.NewReader(start), rest), res.Body}
	plain, _ := readDecoded(bytes.NewReader(start), res.Header, maxErrorBody) // part of it may still tell
	return plain
}

// MaskKey takes a provider's key out of an error that quotes it. start is what PeekError returned.
func MaskKey(res *http.Response, start []byte, key string) {
	// Anything shorter is a placeholder for a server that needs no key, and may be part of any word.
	const shortestKey = 8
	if len(key) >= shortestKey && bytes.Contains(start, []byte(key)) {
		masked := bytes.ReplaceAll(start, []byte(key), []byte("***"))
		replaceBody(res, bytes.NewReader(masked), int64(len(masked)))
	}
}

func readDecoded(r io.Reader, header http.Header, most int64) ([]byte, error) {
	decode := decoder(header)
	if decode == nil {
		return nil, errEncoding
	}
	plain, err := decode(r)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(plain, most))
}

// Follow has the meter read a reply as it passes. With hideUsage, a stream loses the event that has only its usage.
// Otherwise every byte passes as soon as it comes, still encoded.
func (m *Meter) Follow(res *http.Response, hideUsage bool) {
	decode, events := decoder(res.Header), isEvents(res.Header)
	switch {
	case decode == nil:
	case hideUsage && events:
		hidden := false
		m.rewrite(res, decode, func(e event, out *bytes.Buffer) {
			if !e.tail {
				hidden = m.event(e)
			}
			if !hidden {
				out.Write(e.raw)
			}
		}, func(*bytes.Buffer) {})
	default:
		m.streaming = events
		res.Body = newTap(res.Body, func(raw io.Reader) {
			if plain, err := decode(raw); err == nil {
				m.watch(plain, events)
			}
		})
	}
}

// Translate is Follow for a reply in another dialect than the caller's, whatever its status.
func (m *Meter) Translate(res *http.Response, to *dialect.Reply) error {
	if decode := decoder(res.Header); decode != nil && isEvents(res.Header) && res.StatusCode < http.StatusMultipleChoices {
		write := func(out *bytes.Buffer, payloads [][]byte) {
			for _, payload := range payloads {
				out.WriteString("data: ")
				out.Write(payload)
				out.WriteString("\n\n")
			}
		}
		m.rewrite(res, decode, func(e event, out *bytes.Buffer) {
			if m.event(e); e.data != nil {
				write(out, to.Event(e.name, e.data))
			}
			if out.Len() == 0 && (e.name == "ping" || e.raw[0] == ':') {
				out.WriteString(": keep-alive\n\n")
			}
		}, func(out *bytes.Buffer) { write(out, to.End()) })
		return nil
	}
	body, err := readDecoded(res.Body, res.Header, maxEvent)
	if err != nil {
		return err
	}
	m.watch(bytes.NewReader(body), false)
	res.StatusCode, body = to.Whole(res.StatusCode, body)
	replaceBody(res, bytes.NewReader(body), int64(len(body)))
	res.Header.Set("Content-Type", "application/json")
	res.Header.Del("Location")
	return nil
}

func replaceBody(res *http.Response, body io.Reader, length int64) {
	res.Body, res.ContentLength = readCloser{body, res.Body}, length
	for _, name := range []string{"Content-Length", "Content-Encoding", "Content-Digest", "Etag"} {
		res.Header.Del(name)
	}
	if length >= 0 {
		res.Header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
}

func (m *Meter) rewrite(res *http.Response, decode func(io.Reader) (io.Reader, error), each func(event, *bytes.Buffer), end func(*bytes.Buffer)) {
	m.streaming = true
	raw := res.Body
	replaceBody(res, &rewriter{open: func() (io.Reader, error) { return decode(raw) }, each: each, end: func(out *bytes.Buffer) {
		m.endIf(true)
		end(out)
	}}, -1)
}

// rewriter is a stream whose events are changed one by one.
type rewriter struct {
	// open may wait for the stream's first bytes, which the headers must not.
	open   func() (io.Reader, error)
	each   func(event, *bytes.Buffer)
	end    func(*bytes.Buffer)
	events *eventReader
	out    bytes.Buffer
	err    error
}

func (r *rewriter) Read(p []byte) (int, error) {
	if r.events == nil {
		var plain io.Reader
		plain, r.err = r.open()
		r.events = newEventReader(plain)
	}
	for r.out.Len() == 0 && r.err == nil {
		var e event
		if e, r.err = r.events.next(); r.err == nil {
			r.each(e, &r.out)
		} else if errors.Is(r.err, io.EOF) {
			r.end(&r.out)
		}
	}
	if r.out.Len() > 0 {
		return r.out.Read(p)
	}
	return 0, r.err
}

// tap shows a body to a reader of its own, which runs as a coroutine: it has dealt with each read's bytes by the time that
// they are returned, and never holds them back to wait for more.
type tap struct {
	io.ReadCloser
	pending []byte
	err     error
	resume  func() (struct{}, bool)
	stop    func()
}

func newTap(body io.ReadCloser, consume func(io.Reader)) *tap {
	t := &tap{ReadCloser: body}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		consume(readerFunc(func(p []byte) (int, error) {
			for len(t.pending) == 0 {
				if t.err != nil {
					return 0, t.err
				}
				if !yield(struct{}{}) {
					return 0, io.ErrClosedPipe
				}
			}
			n := copy(p, t.pending)
			t.pending = t.pending[n:]
			return n, nil
		}))
	})
	return t
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	t.pending, t.err = p[:n], err
	t.resume()
	return n, err
}

// Close must be called by the goroutine that reads.
func (t *tap) Close() error {
	t.stop()
	return t.ReadCloser.Close()
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
