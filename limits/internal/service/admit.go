package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits"
)

// Caller is who a request is from, as the service has found.
type Caller struct {
	Consumer string
	Groups   []string
	Tier     string
	Priority string
}

type (
	callerKey   struct{}
	admittedKey struct{ *Limiter }
)

// WithCaller returns a context from which Admit takes the caller.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// Selection is some of a limiter's limits, whichever rules are current.
type Selection struct {
	limiter *Limiter
	names   []string
	latest  atomic.Pointer[selected]
}

type selected struct {
	*rules
	gate    *limits.Gate
	streams limits.Rules
}

// Select takes all of the limits if given no name. It panics at one that the rules do not have.
func (l *Limiter) Select(names ...string) *Selection {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range names {
		if l.current.Load().named[name] == nil {
			panic(fmt.Sprintf("tidegate: the rules have no limit named %q", name))
		}
		l.wanted[name] = true
	}
	return &Selection{limiter: l, names: slices.Compact(slices.Sorted(slices.Values(names)))}
}

func (s *Selection) current() *selected {
	r := s.limiter.current.Load()
	if latest := s.latest.Load(); latest != nil && latest.rules == r {
		return latest
	}
	var chosen limits.Rules
	for _, name := range slices.Sorted(maps.Keys(r.named)) {
		if len(s.names) == 0 || slices.Contains(s.names, name) {
			chosen = append(chosen, r.named[name])
		}
	}
	next := &selected{rules: r, gate: &limits.Gate{Counting: s.limiter.counting}}
	next.gate.Rules, next.streams = chosen.ByScope()
	s.latest.Store(next)
	return next
}

// Pass is a request's way through the gates.
type Pass struct {
	gate.Request
	// Context marks the request as having a place in the shedder, so that a second Selection does not ask for one more.
	Context  context.Context
	selected *selected
	holds    gate.Holds
	began    time.Time
	replied  sync.Once
}

// Admit may wait, until the request's context is done. Unless it refuses, Done must follow. route and params are the router's.
func (s *Selection) Admit(r *http.Request, route string, params map[string]string) (*Pass, *gate.Refusal) {
	p := &Pass{Context: r.Context(), selected: s.current()}
	p.HTTP, p.Path, p.Params = r, path.Clean("/"+r.URL.Path), params
	p.Record = &record.Record{Start: time.Now(), RequestID: problem.RequestID(r.Header), Route: route, Host: origin.CanonicalHost(r.Host)}
	p.identify()
	chain := gate.Chain{p.selected.gate}
	if key := (admittedKey{s.limiter}); p.selected.Shed != nil && p.Context.Value(key) == nil {
		chain, p.Context = append(chain, s.limiter.shedder), context.WithValue(p.Context, key, true)
	}
	refusal := p.holds.Admit(p.Context, chain, &p.Request)
	if p.began = time.Now(); refusal != nil {
		p.holds.Done(gate.Result{EndedBy: refusal.Reason.Party(), Reason: refusal.Reason})
	}
	return p, refusal
}

// identify believes a trusted proxy about the consumer and the address, unless the service has said who calls.
func (p *Pass) identify() {
	rec, header := p.Record, p.HTTP.Header
	caller, _ := p.Context.Value(callerKey{}).(Caller)
	if rec.Client, _ = origin.ParseHop(p.HTTP.RemoteAddr); p.selected.TrustedProxies.Contains(rec.Client) {
		rec.Client, caller.Consumer = origin.Behind(rec.Client, header, p.selected.TrustedProxies), cmp.Or(caller.Consumer, header.Get("X-Consumer"))
	}
	listed := p.selected.Consumers[caller.Consumer]
	rec.Identity = record.Identity{Consumer: caller.Consumer, Groups: caller.Groups, Tier: cmp.Or(caller.Tier, listed.Tier), CallerPriority: listed.Priority}
	if caller.Groups == nil {
		rec.Groups = listed.Groups
	}
	_ = rec.Priority.UnmarshalText([]byte(caller.Priority)) // any other word leaves it normal
}

// OpenStream returns nil if no limit counts within a call.
func (p *Pass) OpenStream() (*limits.Stream, *gate.Refusal) {
	if len(p.selected.streams) == 0 {
		return nil, nil
	}
	return p.selected.gate.OpenStream(&p.Request, p.selected.streams)
}

// Replying gives up the place in the shedder, and has it learn from the time taken. Only the first call counts.
func (p *Pass) Replying(status int) {
	p.replied.Do(func() { p.holds.Headers(gate.Result{Status: status, Latency: time.Since(p.began), Sent: true}) })
}

// Streaming is Replying for a call whose length says nothing of the service's load.
func (p *Pass) Streaming() { p.replied.Do(func() { p.holds.Headers(gate.Result{}) }) }

// Done ends the holds of a request that was served.
func (p *Pass) Done(status int) {
	p.Replying(status)
	p.holds.Done(gate.Result{Status: status, Sent: true, EndedBy: record.Upstream})
}

// Refund ends the holds of a request that was turned away after all.
func (p *Pass) Refund(refusal *gate.Refusal) {
	p.Streaming()
	p.holds.Done(gate.Result{EndedBy: refusal.Reason.Party(), Reason: refusal.Reason})
}
