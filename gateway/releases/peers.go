package releases

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/broker"
)

const (
	claimSubject, evidenceSubject = "nodes.steering", "nodes.evidence"
	claimEvery                    = 500 * time.Millisecond
	// goneAfter is how long a node may be silent before another takes over from it.
	goneAfter = 2 * time.Second
	maxPeers  = 1024
)

// itemName names a piece of operating state.
type itemName struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// claim says which operating state steers a node. Nodes can have different settings, as while a file is being deployed.
type claim struct {
	Node      string     `json:"node"`
	StartedAt time.Time  `json:"started_at"`
	Uses      []itemName `json:"uses"`
	// Judges is the rollouts that its settings have.
	Judges  []string `json:"judges"`
	heardAt time.Time
}

type testimony struct {
	Node     string         `json:"node"`
	Upstream string         `json:"upstream"`
	Report   rollout.Report `json:"report"`
}

// peers is the exchange with the other nodes.
type peers struct {
	Options
	listeningSince time.Time

	mu     sync.Mutex // guards the fields below
	own    claim
	others map[string]claim
}

func newPeers(options Options) (*peers, error) {
	p := &peers{Options: options, listeningSince: options.Gateway.Now(), others: map[string]claim{}}
	p.own = claim{Node: options.Link.Node, StartedAt: options.StartedAt.Round(0)}
	if _, err := p.Link.Subscribe(claimSubject, p.hearClaim); err != nil {
		return nil, err
	}
	_, err := p.Link.Subscribe(evidenceSubject, p.hearEvidence)
	return p, err
}

// tell must not be called from two goroutines.
func (p *peers) tell(canaries map[string]*gateway.Canary) {
	next := claim{Node: p.Link.Node, StartedAt: p.StartedAt.Round(0), heardAt: p.Gateway.Now()}
	for _, c := range canaries {
		if c.Order != nil {
			next.Uses = append(next.Uses, itemName{gateway.WeightsKind, c.Upstream})
		}
		if c.State != nil {
			next.Uses = append(next.Uses, itemName{gateway.RolloutKind, c.State.Name()})
		}
		if c.Planned() {
			next.Judges = append(next.Judges, c.State.Name())
			for _, report := range c.Witness.Take() {
				p.publish(evidenceSubject, testimony{p.Link.Node, c.Upstream, report})
			}
		}
	}
	p.mu.Lock()
	due := len(next.Uses) > 0 && next.heardAt.Sub(p.own.heardAt) >= claimEvery-lookEvery/2
	if !due {
		next.heardAt = p.own.heardAt
	}
	p.own = next
	p.mu.Unlock()
	if due {
		p.publish(claimSubject, next)
	}
}

// leave hands over the deciding at once.
func (p *peers) leave() {
	last := p.own
	if last.Judges = nil; len(last.Uses) > 0 {
		p.publish(claimSubject, last)
	}
}

// publish lets a message be lost: the next claim makes up for one, and evidence only comes to less.
func (p *peers) publish(subject string, message any) {
	if p.Link.Up() && !p.Link.Embedded() {
		body, _ := json.Marshal(message) // numbers, text and times always encode
		_ = p.Link.Conn.Publish(p.Link.Subject(subject), body)
	}
}

func (p *peers) hearEvidence(message *nats.Msg) {
	var t testimony
	if json.Unmarshal(message.Data, &t) != nil || t.Node == p.Link.Node {
		return
	}
	if c := p.Gateway.Canaries()[t.Upstream]; c != nil && c.Witness != nil && c.Witness.Name() == t.Report.Rollout {
		c.Witness.Hear(t.Report)
	}
}

func (p *peers) hearClaim(message *nats.Msg) {
	c := claim{heardAt: p.Gateway.Now()}
	if json.Unmarshal(message.Data, &c) != nil || c.Node == p.Link.Node {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if delete(p.others, c.Node); len(p.others) < maxPeers {
		p.others[c.Node] = c
	}
}

// claims returns those of this node and of the others that are alive.
func (p *peers) claims() []claim {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.Gateway.Now()
	maps.DeleteFunc(p.others, func(_ string, c claim) bool { return now.Sub(c.heardAt) > goneAfter })
	return append(slices.Collect(maps.Values(p.others)), p.own)
}

// decider returns the oldest node that judges a rollout, since it has seen the most of the step.
func (p *peers) decider(name string) string {
	judges := slices.DeleteFunc(p.claims(), func(c claim) bool { return !slices.Contains(c.Judges, name) })
	if len(judges) == 0 {
		return ""
	}
	return slices.MinFunc(judges, func(a, b claim) int { return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.Node, b.Node)) }).Node
}

// heardAll reports whether this node has been connected for long enough to know of every other that is.
func (p *peers) heardAll() bool {
	now := p.Gateway.Now()
	return p.Link.Embedded() || p.Link.Up() && min(now.Sub(p.listeningSince), now.Sub(p.Link.Since())) > claimEvery+2*broker.ReconnectEvery
}
