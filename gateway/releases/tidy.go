package releases

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/journal"
	"github.com/tidegate/tidegate/internal/overlay"
)

const (
	// tidyAfter is how long state must have steered nothing, on any node, before it goes.
	tidyAfter = 3 * time.Second
	// tidyStrayAfter is the same for an upstream that this node lacks, since the nodes that have it may only be down.
	tidyStrayAfter = 24 * time.Hour
	// keptRollbacks is how many of an upstream's rollbacks are remembered, so that undoing an edit does not repeat one.
	keptRollbacks = 5
)

// tidy removes the weights and rollouts that the settings have left behind, or a later edit would bring them back at
// whatever share they had, and upstreams that come and go would fill the operating state.
func (p *Pilot) tidy(ctx context.Context) {
	used, unused, now := map[itemName]bool{}, map[leftover]time.Time{}, p.Gateway.Now()
	for _, c := range p.peers.claims() {
		for _, name := range c.Uses {
			used[name] = true
		}
	}
	for _, item := range p.Overlay.Items() {
		name := itemName{item.Kind, item.Name}
		if item.Kind != gateway.WeightsKind && item.Kind != gateway.RolloutKind || used[name] || !p.peers.heardAll() {
			continue
		}
		upstream, _, _ := strings.Cut(item.Name, ":")
		left := leftover{itemName: name, stray: !p.Gateway.HasUpstream(upstream), rolledBack: p.Gateway.RolledBack(item.Name)}
		if unused[left] = cmp.Or(p.unused[left], now); left.due(now.Sub(unused[left])) {
			p.send("", func() error { return p.remove(ctx, item) })
		}
	}
	p.unused = unused
}

// leftover is an item that steers nothing. Its wait starts again whenever a field changes.
type leftover struct {
	itemName
	// stray is set if this node lacks its upstream.
	stray, rolledBack bool
}

func (l leftover) due(waited time.Duration) bool {
	if l.stray {
		return waited > tidyStrayAfter
	}
	return !l.rolledBack && waited > tidyAfter
}

func (p *Pilot) remove(ctx context.Context, stale overlay.Item) error {
	act := journal.Act{Author: rollout.Itself, Summary: "ended the " + stale.Kind + " " + stale.Name + ", which the settings have replaced"}
	return p.Overlay.Change(ctx, act, func(items overlay.Items) (overlay.Items, error) {
		if !slices.ContainsFunc(items, func(item overlay.Item) bool {
			return item.Kind == stale.Kind && item.Name == stale.Name && item.Since.Equal(stale.Since)
		}) {
			return nil, errOvertaken
		}
		return items.Without(stale.Kind, stale.Name), nil
	})
}

// withoutOutdated drops what a decision leaves no use for: the upstream's oldest rollbacks and, at a promotion, any
// earlier one.
func withoutOutdated(items overlay.Items, states rollout.States, next rollout.State) overlay.Items {
	var rollbacks []rollout.State
	for name, s := range states {
		switch {
		case s.Upstream != next.Upstream:
		case s.Phase == rollout.RolledBack:
			rollbacks = append(rollbacks, s)
		case s.Phase == rollout.Promoted && next.Phase == rollout.Promoted:
			items = items.Without(gateway.RolloutKind, name)
		}
	}
	slices.SortFunc(rollbacks, func(a, b rollout.State) int { return b.Since.Compare(a.Since) })
	for _, s := range rollbacks[min(len(rollbacks), keptRollbacks):] {
		items = items.Without(gateway.RolloutKind, s.Name())
	}
	return items
}
