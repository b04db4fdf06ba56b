package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits/llm"
)

const (
	// A body that is being held may pause for bodyPause, and after that long must have come at leastBodyRate bytes a
	// second. Otherwise a few slow callers could keep all the memory.
	bodyPause     = 30 * time.Second
	leastBodyRate = 16 << 10
)

var errNoCallMemory = gate.Refusal{Reason: record.Overloaded, Rule: "llm.memory", Detail: "The gateway holds as many large calls as it can."}

// modelToRouteBy reads the body, if it may name a model. The caller is not known yet.
func (req *request) modelToRouteBy() string {
	c := req.openCall()
	if c.routed {
		return c.asked
	}
	c.routed = true
	api, contentType := llm.APIOf(req.HTTP.Method, req.target.path), strings.ToLower(req.HTTP.Header.Get("Content-Type"))
	if api != nil || req.HTTP.Method == http.MethodPost && req.HTTP.ContentLength != 0 && (contentType == "" || strings.Contains(contentType, "json")) {
		c.memory.Stranger = !req.snapshot.directory.HasKey(req.HTTP.Header, req.snapshot.keyHeaders)
		c.unreadable = req.readBody(req.snapshot.llm.Bounds().Body, "llm.max_body")
	}
	if c.unreadable == nil {
		c.asked, c.unreadable = c.modelAt(req.target.path)
	}
	if c.asked != "" {
		req.Record.LLM = &record.LLM{Model: c.asked}
	}
	return c.asked
}

// readBody reads and parses that of a call, and leaves the request a copy. rule is what sets the most that it may be.
func (req *request) readBody(most int64, rule string) *gate.Refusal {
	c, r := req.call, req.HTTP
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return mistaken(llm.Mistake("the body is compressed; send it as it is"))
	}
	body, err := req.receiveBody(most)
	switch {
	case errors.Is(err, llm.ErrTooLarge):
		return tooLarge(most, rule)
	case errors.Is(err, llm.ErrNoMemory):
		return new(errNoCallMemory)
	case errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(context.Cause(r.Context()), gate.ErrStopping):
		return &gate.Refusal{Reason: record.BodyStalled}
	case err != nil && r.Context().Err() != nil:
		return &gate.Refusal{Reason: gate.Interruption(r.Context())}
	case err != nil:
		return &gate.Refusal{Reason: record.BadRequest}
	case len(body) == 0 && req.Trial != nil:
		body = []byte("{}")
	}
	c.read, c.body, req.Record.BytesIn = true, body, int64(len(body))
	c.again.Reset(body)
	req.HTTP = new(*r)
	req.HTTP.Body, req.HTTP.ContentLength, req.HTTP.TransferEncoding = io.NopCloser(&c.again), int64(len(body)), nil
	req.HTTP.Header.Del("Expect")
	if c.parsed, err = llm.Parse(body); err != nil {
		return mistaken(err)
	}
	return nil
}

func (req *request) receiveBody(most int64) ([]byte, error) {
	ctx, control, began := req.HTTP.Context(), http.NewResponseController(req.writer), time.Now()
	if req.HTTP.ContentLength == 0 {
		return nil, nil
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		_ = control.SetReadDeadline(time.Unix(1, 0))
	})
	defer func() {
		// The writer must not be used once the handler has returned.
		if stop() {
			_ = control.SetReadDeadline(time.Time{})
		} else {
			<-interrupted
		}
	}()
	return req.call.memory.Read(req.HTTP.Body, req.HTTP.ContentLength, most, func(received int) {
		if earned := time.Duration(received/leastBodyRate) * time.Second; ctx.Err() == nil {
			_ = control.SetReadDeadline(began.Add(min(time.Since(began), earned) + bodyPause))
		}
	})
}

func tooLarge(most int64, rule string) *gate.Refusal {
	return &gate.Refusal{Reason: record.BodyTooLarge, Rule: rule, Detail: fmt.Sprintf("The body is over %d bytes.", most)}
}

func mistaken(err error) *gate.Refusal {
	return &gate.Refusal{Reason: record.BadModelCall, Detail: "The call cannot be read: " + err.Error() + "."}
}
