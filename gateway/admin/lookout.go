package admin

import (
	"context"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/telemetry/callers"
)

const (
	// keptSamples is how many seconds of each shedder are kept.
	keptSamples = 300
	// reportedConsumers keeps a node's answer within one message.
	reportedConsumers = 2000
)

// Lookout answers the fleet about this node's last few minutes: its consumers' requests, and its shedders.
type Lookout struct {
	gateway  *gateway.Gateway
	use      *fleet.Question[string, callers.Report]
	shedding *fleet.Question[string, []ShedSample]

	mu sync.Mutex // guards samples
	// samples is by shedder.
	samples map[string][]ShedSample
}

// NewLookout starts answering.
func NewLookout(roster *fleet.Roster, g *gateway.Gateway, tally *callers.Tally) (l *Lookout, err error) {
	l = &Lookout{gateway: g}
	if l.use, err = fleet.NewQuestion(roster, "consumers", func(name string) callers.Report {
		if name == "" {
			return tally.Busiest(reportedConsumers, g.Now())
		}
		return tally.Of(name, g.Now())
	}); err != nil {
		return nil, err
	}
	l.shedding, err = fleet.NewQuestion(roster, "shedding", func(name string) []ShedSample {
		l.mu.Lock()
		defer l.mu.Unlock()
		return append([]ShedSample{}, l.samples[name]...)
	})
	return l, err
}

// Run samples the shedders each second, until ctx is done.
func (l *Lookout) Run(ctx context.Context) {
	for tick := time.Tick(time.Second); ; {
		l.sample()
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// sample also forgets the shedders that an edit has removed.
func (l *Lookout) sample() {
	now, states, next := l.gateway.Now().UTC(), l.gateway.Shedders(), map[string][]ShedSample{}
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, state := range states {
		earlier := l.samples[name]
		next[name] = append(earlier[max(0, len(earlier)-keptSamples+1):], ShedSample{now, state})
	}
	l.samples = next
}
