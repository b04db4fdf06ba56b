package attribution

import (
	"context"
	"slices"
	"time"
)

const (
	// usersPerItem keeps an item of an event small enough for a server with a low limit.
	usersPerItem = 200
	// tellTimeEvery spaces the events that are sent only for the ledger to see what is due.
	tellTimeEvery = 10 * time.Minute
)

// publisher stores what a node has counted. It is not safe for concurrent use.
type publisher struct {
	*replica
	tally    *tally
	requests *requestIndex
	// outbox is sent in order until each event is confirmed. Meanwhile, all else stays in the tally.
	outbox   []parcel
	serial   uint32
	toldTime time.Time
}

// exchange catches up with the stream, and then adds to it.
func (p *publisher) exchange(ctx context.Context, retention time.Duration, withCounts bool) error {
	if err := p.send(ctx); err != nil {
		return err
	}
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	undrawn := p.tally.takeUndrawn(p.ledger.comparingReleases())
	served := map[hash]digest{}
	for request := range p.ledger.byRequest {
		if user, found := p.requests.user(request); found {
			served[request] = user
		}
	}
	now := p.now()
	tellTime := now.Sub(p.toldTime) >= tellTimeEvery && p.ledger.overdue(now, retention)
	if p.tally.empty() && len(served)+len(undrawn) == 0 && !tellTime {
		return nil
	}
	hashed, err := p.hasher(ctx)
	if err != nil {
		return err
	}
	taken, out := p.tally.take(withCounts), &packer{store: p.store, retention: retention, serial: &p.serial}
	if tellTime {
		p.toldTime, taken.traffic = now, append(taken.traffic, traffic{})
	}
	var resolutions []resolution
	for request, user := range served {
		resolutions = append(resolutions, resolution{request, hashed(user)})
	}
	pack(out, exposuresTopic, p.news(taken.sightings, hashed))
	out.conversions(taken.conversions, hashed)
	pack(out, requestsTopic, resolutions)
	pack(out, trafficTopic, taken.traffic)
	p.outbox = out.parcels
	p.tally.miss(out.oversized, 0)
	if err := p.send(ctx); err != nil || len(undrawn) == 0 {
		return err
	}
	// Whether a user has moved depends on the exposures that were just sent.
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	out.parcels = nil
	pack(out, movesTopic, p.ledger.moves(undrawn, hashed))
	p.outbox = out.parcels
	return p.send(ctx)
}

// news leaves out the exposures that the ledger has, from another node or from before a restart.
func (p *publisher) news(all []sightings, hashed hasher) (items []exposures) {
	for _, seen := range all {
		var users []exposure
		c, arm := p.ledger.find(seen.place), 0
		if c != nil {
			arm = c.arm(seen.place)
		}
		for _, s := range seen.users {
			if user := hashed(s.user); c == nil || !c.knows(user, arm, s.time) {
				users = append(users, exposure{user, s.time})
			}
		}
		for some := range slices.Chunk(users, usersPerItem) {
			items = append(items, exposures{seen.place, some})
		}
	}
	return items
}

func (p *publisher) send(ctx context.Context) error {
	for ; len(p.outbox) > 0; p.outbox = p.outbox[1:] {
		if len(p.outbox[0].body) > p.link.MaxBody() {
			p.tally.miss(1, 0) // the server's limit has been lowered since
		} else if err := p.put(ctx, p.outbox[0]); err != nil {
			return err
		}
	}
	p.outbox = nil
	return nil
}
