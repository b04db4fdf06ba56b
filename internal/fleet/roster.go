// Package fleet lets the nodes that share a NATS know of each other, and ask each other questions. It stores
// nothing, so it works without JetStream.
package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/status"
)

const (
	beatEvery   = time.Second
	silentAfter = 3500 * time.Millisecond
	forgetAfter = 2 * time.Minute
	maxMembers  = 1024
	// maxErrorBytes keeps a beat small however much is wrong with a revision. One too large to send would silence the node.
	maxErrorBytes = 2048
	// A roster is whole once the others have had time to answer its greeting or, after an outage, to reconnect.
	answerTime    = 250 * time.Millisecond
	reconnectTime = 3 * broker.ReconnectEvery
)

// beat is what a node says of itself every second, and whenever that changes.
type beat struct {
	status.Member
	// Greeting asks the others for their beats.
	Greeting bool `json:"greeting,omitempty"`
	Leaving  bool `json:"leaving,omitempty"`
}

// Roster is the nodes of a fleet, as this one knows them.
type Roster struct {
	link    *broker.Link
	changed chan struct{}

	mu     sync.Mutex // guards the fields below
	self   func() status.Member
	others map[string]status.Member
	// greetedAt is before the link's Since until this connection has greeted the others.
	greetedAt, wholeAt time.Time
}

// NewRoster starts listening for the other nodes. They do not hear of this one until Join.
func NewRoster(link *broker.Link) (*Roster, error) {
	r := &Roster{link: link, changed: make(chan struct{}, 1), others: map[string]status.Member{}}
	if _, err := link.Subscribe("nodes.beat", r.hear); err != nil {
		return nil, err
	}
	r.wholeAt = time.Now().Add(answerTime)
	if link.Up() {
		r.greetedAt = time.Now()
		r.send(beat{Greeting: true})
	}
	link.Watch(func(bool) { r.Changed() })
	return r, nil
}

// Join tells the others of this node, until the function that it returns tells them that it has left.
func (r *Roster) Join(self func() status.Member) (leave func()) {
	r.mu.Lock()
	r.self = self
	r.mu.Unlock()
	ctx, stop := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	beating.Go(func() { r.beat(ctx, self) })
	return func() {
		stop()
		beating.Wait()
	}
}

func (r *Roster) beat(ctx context.Context, self func() status.Member) {
	for tick := time.Tick(beatEvery); ctx.Err() == nil; {
		r.send(beat{Member: self(), Greeting: r.mustGreet()})
		select {
		case <-ctx.Done():
		case <-tick:
		case <-r.changed:
		}
	}
	r.send(beat{Member: status.Member{ID: r.link.Node}, Leaving: true})
}

func (r *Roster) mustGreet() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.link.Up() || r.greetedAt.After(r.link.Since()) {
		return false
	}
	r.greetedAt, r.wholeAt = time.Now(), time.Now().Add(reconnectTime)
	return true
}

// Changed has the node's beat sent at once.
func (r *Roster) Changed() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *Roster) send(b beat) {
	if len(b.Config.Error) > maxErrorBytes {
		b.Config.Error = strings.ToValidUTF8(b.Config.Error[:maxErrorBytes], "") + "…\nThat node's own status has the rest."
	}
	if body, err := json.Marshal(b); err == nil && r.link.Up() && !r.link.Embedded() {
		_ = r.link.Conn.Publish(r.link.Subject("nodes.beat"), body) // the next beat makes up for a lost one
	}
}

func (r *Roster) hear(message *nats.Msg) {
	var b beat
	if json.Unmarshal(message.Data, &b) != nil || b.ID == r.link.Node {
		return
	}
	if b.Greeting {
		r.Changed()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.others[b.ID]; !known {
		// Two processes cannot have one port, so a node with this one's has been replaced by it.
		maps.DeleteFunc(r.others, func(_ string, m status.Member) bool {
			return time.Since(m.SeenAt) > forgetAfter || m.Host == b.Host && m.Admin == b.Admin && m.SeenAt.Before(b.StartedAt)
		})
	}
	delete(r.others, b.ID)
	if b.SeenAt = time.Now(); b.ID != "" && !b.Leaving && len(r.others) < maxMembers {
		r.others[b.ID] = b.Member
	}
}

// Members returns this node and the others, with those that have lately fallen silent.
func (r *Roster) Members() []status.Member {
	r.mu.Lock()
	self, members := r.self, slices.Collect(maps.Values(r.others))
	r.mu.Unlock()
	members = slices.DeleteFunc(members, func(m status.Member) bool { return r.link.Up() && time.Since(m.SeenAt) > forgetAfter })
	for i := range members {
		members[i].Silent = time.Since(members[i].SeenAt) > silentAfter
	}
	if self != nil {
		members = append(members, self())
		members[len(members)-1].SeenAt = time.Now()
	}
	slices.SortFunc(members, func(a, b status.Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// Others returns the other nodes that are alive. It waits until that can be known, and fails while it cannot.
func (r *Roster) Others(ctx context.Context) ([]status.Member, error) {
	for !r.link.Embedded() {
		r.mu.Lock()
		whole := r.greetedAt.After(r.link.Since()) && time.Now().After(r.wholeAt)
		r.mu.Unlock()
		if !r.link.Up() {
			return nil, broker.ErrDown
		}
		if whole {
			// A frozen server looks like a connected one on which nobody else speaks.
			if r.link.Conn.FlushTimeout(broker.Timeout) != nil {
				return nil, broker.ErrDown
			}
			return slices.DeleteFunc(r.Members(), func(m status.Member) bool { return m.Silent || m.ID == r.link.Node }), nil
		}
		if r.mustGreet() {
			r.send(beat{Greeting: true})
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(answerTime / 10):
		}
	}
	return nil, nil
}
