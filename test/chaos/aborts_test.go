package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"
)

type rolloutView struct {
	Phase, Decider string
	LocalOnly      bool `json:"local_only"`
	History        []struct{ Action string }
}

func (v rolloutView) last() string {
	if len(v.History) == 0 {
		return ""
	}
	return v.History[len(v.History)-1].Action
}

func (r *run) steer(m *member, action, note string) (rolloutView, error) {
	var view struct{ Rollout rolloutView }
	err := m.call(http.MethodPost, "/releases/checkout/rollout/"+action+"?note="+note, "", &view)
	return view.Rollout, err
}

// rolloutIs returns an error unless it fits on every node.
func (r *run) rolloutIs(fits func(rolloutView) bool) error {
	return r.onEach(func(m *member) error {
		var view struct{ Rollout rolloutView }
		err := m.call(http.MethodGet, "/releases/checkout", "", &view)
		return unless(err == nil && fits(view.Rollout), "the rollout is %s after %q (%v)", view.Rollout.Phase, view.Rollout.last(), err)
	})
}

func (r *run) awaitRollout(what string, fits func(rolloutView) bool) {
	r.await(what, func() error { return r.rolloutIs(fits) })
}

// keepAborting starts the rollout on one node and aborts it on any, over and over. Some aborts follow at once, when
// their node may not have heard of the start.
func (r *run) keepAborting(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil {
		r.ledger.steering.Lock()
		err := persist(ctx, func() error {
			view, err := r.steer(r.pick(random.Float64()), "start", "start")
			return unless(err == nil && view.Phase == "running", "%+v, %v", view, err)
		})
		if err == nil {
			if random.IntN(4) > 0 {
				pause(ctx, time.Duration(random.Float64()*float64(r.hold)/2))
			}
			r.abort(random)
		}
		r.ledger.steering.Unlock()
		pause(ctx, r.period/4)
	}
}

// abort follows one until it holds on every node. It needs the rollout running.
func (r *run) abort(random *rand.Rand) {
	ctx, note, began := r.t.Context(), fmt.Sprint("abort-", r.ledger.next()), r.now()
	var taker *member
	err := persist(ctx, func() error {
		taker = r.pick(random.Float64())
		_, err := r.steer(taker, "abort", note)
		return err
	})
	// The gateway may have rolled it back first, if the machine made the candidate seem slow.
	itself := false
	if err == nil {
		err = persist(ctx, func() error {
			return r.rolloutIs(func(v rolloutView) bool {
				itself = v.last() == "roll_back"
				return v.Phase == "rolled_back" && !v.LocalOnly
			})
		})
	}
	if ctx.Err() != nil {
		return
	}
	r.writes.expect(err == nil, "%s, sent to node %s at %s, did not reach the fleet: %v", note, taker.name, began.Round(time.Millisecond), err)
	if err != nil || itself {
		return
	}
	r.ledger.with(func() { r.ledger.aborts[note] = began })
	for user := range 3 {
		c := r.send(r.pick(random.Float64()), call{route: "checkout", due: r.now()}, http.Header{"X-User": {fmt.Sprint("user-", user+random.IntN(users-3))}})
		r.writes.expect(c.release != "v2", "node %s gave a user the candidate after %s", c.life.member.name, note)
	}
}
