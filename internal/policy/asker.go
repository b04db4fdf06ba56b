package policy

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/sockets"
)

const (
	// maxAnswer bounds an answer's head, and its body.
	maxAnswer = 64 << 10
	// maxKept bounds the decisions of all routes, and maxKeptHeaders the bytes of headers in each.
	maxKept, maxKeptHeaders = 10_000, 4 << 10
	// maxConnections bounds those to one service. More requests wait for one, within their timeout.
	maxConnections = 256
	maxTransports  = 64
)

// Asker has a node's connections to the services, and the decisions that it keeps. It outlives any settings.
type Asker struct {
	Now func() time.Time
	// transports has one for each set of authorities.
	transports *lru.Cache[string, *http.Transport]
	kept       *lru.Cache[[sha256.Size]byte, keptDecision]
}

type keptDecision struct {
	decision
	at time.Time
}

// NewAsker returns one that has asked nothing yet.
func NewAsker(now func() time.Time) *Asker {
	a := &Asker{Now: now}
	// These fail only for a size under 1.
	a.transports, _ = lru.NewWithEvict(maxTransports, func(_ string, t *http.Transport) { t.CloseIdleConnections() })
	a.kept, _ = lru.New[[sha256.Size]byte, keptDecision](maxKept)
	return a
}

// Close drops the idle connections.
func (a *Asker) Close() { a.transports.Purge() }

func (a *Asker) decide(ctx context.Context, p *Policy, q *question) (d decision, cached bool) {
	if p.Cache == 0 {
		return a.ask(ctx, p, q), false
	}
	key, now := q.digest(p), a.Now()
	if kept, found := a.kept.Get(key); found && now.Sub(kept.at) < time.Duration(p.Cache) {
		return kept.decision, true
	}
	if d = a.ask(ctx, p, q); !d.personal && sizeOf(d.headers) <= maxKeptHeaders && (d.refusal == nil || sizeOf(d.refusal.Header) <= maxKeptHeaders) {
		a.kept.Add(key, keptDecision{d, now})
	}
	return d, false
}

func sizeOf(header http.Header) (size int) {
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return size
}

func (a *Asker) ask(ctx context.Context, p *Policy, q *question) decision {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout.Or(defaultTimeout))
	defer cancel()
	word, read := wordForwardAuth, p.readForwardAuth
	if p.OPA != "" {
		word, read = wordOPA, p.readOPA
	}
	out, err := word(ctx, p.url, q)
	if err != nil {
		return unavailable("the request cannot be described")
	}
	maps.Copy(out.Header, q.trace)
	// A redirect is an answer, and is never followed.
	client := http.Client{Transport: a.transportFor(p), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	res, err := client.Do(out)
	var body []byte
	if err == nil {
		defer res.Body.Close()
		body, err = io.ReadAll(io.LimitReader(res.Body, maxAnswer))
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return unavailable("no answer in time")
	case err != nil:
		return unavailable(sockets.Describe(err, "the service could not be asked"))
	}
	d := read(res, body)
	d.personal = d.personal || httpguts.HeaderValuesContainsToken(res.Header["Cache-Control"], "no-store")
	return d
}

func (a *Asker) transportFor(p *Policy) *http.Transport {
	if t, found := a.transports.Get(p.tlsID); found {
		return t
	}
	t := &http.Transport{
		TLSClientConfig: p.tls, DisableCompression: true, MaxResponseHeaderBytes: maxAnswer,
		MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections, IdleConnTimeout: 55 * time.Second, TLSHandshakeTimeout: 10 * time.Second,
	}
	if first, raced, _ := a.transports.PeekOrAdd(p.tlsID, t); raced {
		return first
	}
	return t
}
