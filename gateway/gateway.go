// Package gateway is the life of a request:
//
//	once      hard caps → match route → protect → identify caller → ask policy → assign release → local limits → global limits
//	attempt   shed → breaker → pick endpoint → proxy
//	once      settle → record
//
// Settings change in two steps. [Prepare] may fail and changes nothing; [Gateway.Commit] cannot fail and
// takes effect with one atomic store. A request uses one snapshot from start to end.
package gateway

import (
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/policy"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/llm"
	"github.com/tidegate/tidegate/limits/protect"
	"github.com/tidegate/tidegate/telemetry/events"
)

// Reporter takes all that the gateway has to tell. None of its methods may block.
type Reporter interface {
	// Begin places a request in a trace, and Propagate passes that place on to an attempt's headers.
	Begin(header http.Header) record.Trace
	Propagate(place record.Trace, header http.Header) record.SpanID
	// Report gets each request's record once, when it is complete.
	Report(rec *record.Record)
	Announce(change events.Change)
}

// Options is what a gateway works with, and what outlives any settings.
type Options struct {
	Forwarder proxy.Forwarder
	Reporter  Reporter
	*limits.Counting
	// Addresses are the listeners', as bound, in the order of the settings.
	Addresses []string
	// Ready is what a listener's ready_path answers.
	Ready func() bool
	// Certificates holds those that ACME obtains.
	Certificates listen.Stores
	Log          *slog.Logger
}

// Gateway serves requests by the snapshot last committed.
type Gateway struct {
	Options
	current        atomic.Pointer[snapshot]
	inFlight       atomic.Int64
	unknownProxies proxyWatch
	protector      *protect.Protector
	copier         *copier
	asker          *policy.Asker
	// callMemory is what the bodies of calls to models hold.
	callMemory llm.Memory
	// committing orders commits, each of which carries state over from the one before.
	committing sync.Mutex
	// forces is the operators' orders on breakers, which committing also guards.
	forces map[string]breaker.Force
	// rollouts and weights, by upstream, are the rest of the operating state that it guards. canaries follows from them.
	rollouts rollout.States
	weights  map[string]*WeightsOrder
	canaries atomic.Pointer[map[string]*Canary]
	// adjusted is the adjustments in the operating state, all of which have been made.
	adjusted map[string]bool
}

// New returns a gateway that has no routes until the first commit.
func New(options Options) *Gateway {
	g := &Gateway{Options: options, copier: newCopier(), asker: policy.NewAsker(options.Now)}
	g.protector = protect.New(g.Now, g.announceLoad)
	g.current.Store(emptySnapshot())
	g.steer(g.current.Load())
	return g
}

// Close stops what works in the background.
func (g *Gateway) Close() {
	g.copier.close()
	g.asker.Close()
	g.current.Load().stopChecks()
	for _, l := range g.current.Load().listeners {
		l.managed.Stop()
	}
}

// Tick makes the changes that time alone brings to breakers and shedders, so that they are announced when they happen.
// Call it every few seconds.
func (g *Gateway) Tick() {
	snap := g.current.Load()
	for _, b := range snap.breakers {
		b.State()
	}
	for _, s := range snap.services {
		for _, r := range s.releases {
			r.modelBreakers.troubled()
		}
	}
	for _, shedder := range snap.shedders {
		shedder.Status()
	}
}

// InFlight returns how many requests have not ended, tunnels included.
func (g *Gateway) InFlight() int64 { return g.inFlight.Load() }
