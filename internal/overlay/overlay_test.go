package overlay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/broker/brokertest"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/journal"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/internal/testkit"
)

type node struct {
	*Overlay
	t    *testing.T
	stop func()
	// told is the names that OnChange was last given.
	told atomic.Value
	// ahead is added to its clock.
	ahead atomic.Int64
}

func startNode(t *testing.T, server *brokertest.Server, id, dir string) *node {
	t.Helper()
	n, link := &node{t: t}, server.Link(id)
	roster, err := fleet.NewRoster(link)
	if err == nil {
		n.Overlay, err = Open(Options{
			Link: link, Roster: roster, Dir: dir, OnChange: func(items Items) { n.told.Store(names(items)) },
			Now: func() time.Time { return time.Now().Add(time.Duration(n.ahead.Load())) },
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	leave := roster.Join(func() status.Member { return status.Member{ID: id, Admin: id, Actions: n.Number()} })
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	n.stop = func() {
		cancel()
		running.Wait()
		leave()
	}
	t.Cleanup(n.stop)
	return n
}

func names(items Items) string {
	var all []string
	for _, item := range items {
		all = append(all, item.Name)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (n *node) try(item Item) error {
	return n.Change(n.t.Context(), journal.Act{Author: "ann", Summary: "added " + item.Name}, func(items Items) (Items, error) { return items.With(item), nil })
}

func (n *node) add(item Item) {
	n.t.Helper()
	if err := n.try(item); err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) await(want string) {
	n.t.Helper()
	testkit.Eventually(n.t, n.Link.Node+" has "+want, func() bool { return names(n.Items()) == want && n.told.Load() == want })
}

func TestChangesAtOnceOnSeveralNodesAllLand(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	var nodes []*node
	for _, id := range []string{"a", "b", "c"} {
		nodes = append(nodes, startNode(t, server, id, t.TempDir()))
	}
	var want Items
	var changing sync.WaitGroup
	for _, n := range nodes {
		for i := range 10 {
			item := Item{Kind: "block", Name: fmt.Sprint(n.Link.Node, i)}
			want = append(want, item)
			changing.Go(func() {
				if err := n.try(item); err != nil {
					t.Error(err)
				}
			})
		}
	}
	changing.Wait()
	for _, n := range nodes {
		n.await(names(want))
	}
	trail, err := nodes[0].Trail(t.Context())
	if err != nil || len(trail) != len(want) {
		t.Fatalf("the trail has %d actions, want %d: %v", len(trail), len(want), err)
	}
	for i, entry := range trail {
		if entry.Number != uint64(i+1) || entry.Author != "ann" || !strings.HasPrefix(entry.Summary, "added "+entry.Node) {
			t.Errorf("action %d is %+v", i+1, entry)
		}
	}
}

func TestAChangeThatLosesARaceIsMadeAgainOnTheWinnersResult(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	a, b := startNode(t, server, "a", t.TempDir()), startNode(t, server, "b", t.TempDir())
	var given []string
	err := a.Change(t.Context(), journal.Act{}, func(items Items) (Items, error) {
		if given = append(given, names(items)); len(given) == 1 {
			b.add(Item{Name: "winner"})
		}
		return items.With(Item{Name: "loser"}), nil
	})
	if err != nil || !slices.Equal(given, []string{"", "winner"}) || names(a.Items()) != "loser winner" {
		t.Errorf("the change was given %q and left %q: %v", given, names(a.Items()), err)
	}
}

func TestItemsExpireAndLeaveWithTheNextAction(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	a, b := startNode(t, server, "a", t.TempDir()), startNode(t, server, "b", t.TempDir())
	a.add(Item{Name: "brief", Until: time.Now().Add(time.Hour)})
	a.add(Item{Name: "lasting"})
	b.await("brief lasting")
	if a.ahead.Store(int64(time.Hour)); names(a.Items()) != "lasting" {
		t.Errorf("after an hour the items are %q", names(a.Items()))
	}
	a.add(Item{Name: "new"})
	b.await("lasting new")
}

func TestARefusedChangeStoresNothing(t *testing.T) {
	t.Parallel()
	n, own := startNode(t, brokertest.Start(t), "a", t.TempDir()), errors.New("no such route")
	for name, c := range map[string]struct {
		items     Items
		err, want error
	}{
		"too many":      {items: make(Items, maxItems+1), want: ErrFull},
		"too large":     {items: Items{{Value: json.RawMessage(`"` + strings.Repeat("x", maxMiB<<20) + `"`)}}, want: ErrFull},
		"its own error": {err: own, want: own},
	} {
		if err := n.Change(t.Context(), journal.Act{}, func(Items) (Items, error) { return c.items, c.err }); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if trail, err := n.Trail(t.Context()); err != nil || len(trail) > 0 {
		t.Errorf("the trail is %v: %v", trail, err)
	}
}

func TestStateOutlastsARestartWithNATSDownAndIsGivenBackByTheNodeWithTheLatest(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	a, b := startNode(t, server, "a", t.TempDir()), startNode(t, server, "b", t.TempDir())
	a.add(Item{Name: "first"})
	b.await("first")
	b.stop()
	a.add(Item{Name: "second", Kind: "of a later release", Value: json.RawMessage(`{"n":1}`)})
	a.stop()
	server.Stop()

	a, b = startNode(t, server, "a2", a.Dir), startNode(t, server, "b2", b.Dir)
	if a.told.Load() != "first second" || b.told.Load() != "first" {
		t.Errorf("the nodes start with %q and %q", a.told.Load(), b.told.Load())
	}
	if err := a.try(Item{Name: "third"}); !errors.Is(err, broker.ErrDown) {
		t.Errorf("a change without NATS: %v", err)
	}

	server.Dir = t.TempDir()
	server.Start()
	fresh := startNode(t, server, "c", t.TempDir())
	for _, n := range []*node{a, b, fresh} {
		n.await("first second")
	}
	if value := string(fresh.Items()[1].Value); value != `{"n":1}` || fresh.Number() != 2 {
		t.Errorf("action %d has the value %s", fresh.Number(), value)
	}
}
