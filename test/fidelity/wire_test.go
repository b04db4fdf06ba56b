package fidelity

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// wire is one connection to or from the gateway. It parses no more than it must, so that it hides nothing.
type wire struct {
	*net.TCPConn
	in *bufio.Reader
	// fields belong to the head that was read last, and body yields what follows it.
	fields  map[string][]string
	body    io.Reader
	sending sync.WaitGroup
}

func newWire(conn net.Conn) *wire {
	in := bufio.NewReader(conn)
	return &wire{TCPConn: conn.(*net.TCPConn), in: in, body: in}
}

func (w *wire) send(text string) error {
	w.sending.Wait()
	_, err := io.WriteString(w, text)
	return err
}

func (w *wire) startSending(text string) {
	w.sending.Wait()
	w.sending.Go(func() { _, _ = io.WriteString(w, text) })
}

// readBlock returns the lines up to an empty one.
func (w *wire) readBlock() (block []string, err error) {
	for {
		line, err := w.in.ReadString('\n')
		line, ended := strings.CutSuffix(line, "\r\n")
		switch {
		case err != nil:
			return nil, fmt.Errorf("after %q: %w", append(block, line), err)
		case !ended:
			return nil, fmt.Errorf("%q does not end in CRLF", line)
		case line == "":
			return block, nil
		}
		block = append(block, line)
	}
}

func splitBlock(block string) []string {
	return slices.DeleteFunc(strings.Split(block, "\r\n"), func(line string) bool { return line == "" })
}

func (w *wire) expectHead(head string) error {
	got, err := w.readBlock()
	if err != nil {
		return err
	}
	want := splitBlock(head)
	if len(got) == 0 || !matches(want[0], got[0]) || !matchFields(want[1:], got[1:]) {
		return fmt.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	w.fields, w.body = byName(got[1:]), w.in
	if slices.Contains(w.fields["transfer-encoding"], "chunked") {
		w.body = httputil.NewChunkedReader(w.in)
	}
	return nil
}

func (w *wire) expectBytes(want string) error {
	got := make([]byte, len(want))
	n, err := io.ReadFull(w.body, got)
	if err != nil || string(got) != want {
		return fmt.Errorf("got %d of %d bytes, %.200q (error: %w)", n, len(want), got[:n], err)
	}
	return nil
}

func (w *wire) expectLastChunk(trailers string) error {
	if err := w.expectEnd(); err != nil {
		return err
	}
	got, err := w.readBlock()
	if err == nil && !matchFields(splitBlock(trailers), got) {
		return fmt.Errorf("got the trailers %q", got)
	}
	return err
}

func (w *wire) expectProblem(reason string) error {
	size, err := strconv.Atoi(w.fields["content-length"][0])
	if err != nil {
		return err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(w.in, body); err != nil {
		return err
	}
	var problem struct{ Reason string }
	if json.Unmarshal(body, &problem) != nil || problem.Reason != reason {
		return fmt.Errorf("got %q", body)
	}
	return nil
}

func (w *wire) expectEnd() error {
	rest, err := io.ReadAll(w.body)
	if len(rest) > 0 {
		return fmt.Errorf("got the further bytes %.200q", rest)
	}
	return err
}

func (w *wire) expectClose() error {
	err := w.expectEnd()
	switch {
	case err == nil && w.body != io.Reader(w.in):
		return errors.New("got a last chunk, so the body looks whole")
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return nil
	}
	return err
}

// drain discards all that arrives until the connection ends.
func (w *wire) drain() (reset bool, err error) {
	if _, err = io.Copy(io.Discard, w.in); errors.Is(err, syscall.ECONNRESET) {
		return true, nil
	}
	return false, err
}

// matchFields wants the same fields, and the values of each in the same order. The case of names and the
// order between them are free. A wanted line that starts with "?" may be absent.
func matchFields(want, got []string) bool {
	wanted, found := byName(want), byName(got)
	for name, patterns := range wanted {
		name, optional := strings.CutPrefix(name, "?")
		if !slices.EqualFunc(patterns, found[name], matches) && (!optional || found[name] != nil) {
			return false
		}
		delete(found, name)
	}
	return len(found) == 0
}

func byName(fields []string) map[string][]string {
	values := map[string][]string{}
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ":")
		name = strings.ToLower(name)
		values[name] = append(values[name], strings.TrimSpace(value))
	}
	return values
}

// matches compares text with a pattern in which one "…" stands for anything.
func matches(pattern, text string) bool {
	before, after, open := strings.Cut(pattern, "…")
	if !open {
		return text == pattern
	}
	rest, ok := strings.CutPrefix(text, before)
	return ok && strings.HasSuffix(rest, after)
}
