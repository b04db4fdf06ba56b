package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/format"
	"github.com/tidegate/tidegate/internal/journal"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry/events"
)

var errNoRevision = errors.New("the fleet has no settings yet; give it some with `tidegate apply`")

// fleetSource takes JetStream for the truth of all but the node's own settings.
type fleetSource struct {
	*Keeper
	replica *journal.Replica
	// wanted is the fleet's latest revision, which is the one serving unless that failed.
	wanted  journal.Version
	trouble atomic.Pointer[error]
	// warned is the file's own routes and the like, as they were when it was last said that they do not count.
	warned []byte
}

func newFleetSource(k *Keeper) (s *fleetSource, err error) {
	s = &fleetSource{Keeper: k}
	s.trouble.Store(new(error))
	s.replica, err = journal.NewReplica(journal.ReplicaOptions{
		Link: k.Link, Roster: k.Roster, Name: "revisions", MaxBytes: historyBytes, Dir: k.Data.LastKnown(),
		Has: func(m status.Member) uint64 {
			if m.Config.Source != string(config.NATS) {
				return 0
			}
			return m.Config.Revision
		},
	})
	return s, err
}

// start serves the first of these that it can: the fleet's revision, the last one that this node had, the file's own
// routes if the fleet's cannot be known, or nothing.
func (s *fleetSource) start(ctx context.Context, first *Draft) error {
	s.warned = first.doc.Files.Used[s.Path]
	read := replacing(config.Read, s.Path, s.warned)
	latest, unknown := s.replica.Latest(ctx)
	own := s.replica.LastKnown()
	// For a node that has had a revision, a server without JetStream is an outage and no mistake in the settings.
	if errors.Is(unknown, format.ErrNewer) || errors.Is(unknown, broker.ErrNoJetStream) && own.Number == 0 {
		return fmt.Errorf("source: nats: %w", unknown)
	}
	s.trouble.Store(&unknown)
	if s.wanted = latest; latest.Number == 0 {
		s.wanted = own
	}
	if s.wanted.Number == 0 {
		if unknown == nil {
			s.seed(ctx)
		}
		if s.serving.Load().revision.Number > 0 {
			return nil
		}
		return s.reload(read)
	}
	behind := s.take(s.wanted, s.watching(read))
	if behind != nil && (own.ID == s.wanted.ID || own.Number == 0 || s.take(own, read) != nil) {
		if err := s.take(journal.Version{}, read); err != nil {
			return err
		}
	}
	s.settle(behind)
	return nil
}

// take serves a revision. With the zero one, the node waits.
func (s *fleetSource) take(v journal.Version, read config.Reader) error {
	d, err := s.prepare(config.LoadFleet(s.Path, read, s.Env, config.Shared{Name: fmt.Sprintf("revision %d", v.Number), Content: v.Body}))
	if err == nil {
		err = s.serve(d, v, nil)
	}
	if err == nil && v.Number > 0 {
		if err := s.replica.Keep(v); err != nil {
			s.trouble.Store(&err)
		}
	}
	return err
}

// settle notes why the wanted revision is not serving, or that it is.
func (s *fleetSource) settle(behind error) {
	if behind != nil {
		behind = fmt.Errorf("revision %d cannot be applied on this node:\n%w", s.wanted.Number, behind)
		s.Node.Announce(events.ConfigRejected{Revision: s.serving.Load().revision.Number, Problems: behind.Error()})
	}
	s.update(func(state *serving) { state.saved, state.behind = s.wanted.Number, behind })
}

func (s *fleetSource) reload(read config.Reader) error {
	if s.wanted.Number == 0 {
		return s.standIn(read)
	}
	s.warnOfSeed(read)
	current := s.serving.Load()
	err := s.take(s.wanted, read)
	if err != nil && current.behind == nil {
		return err
	}
	if err != nil {
		// If the revision before still loads, the fault is the wanted one's and not the files'.
		if err := s.take(current.revision, read); err != nil {
			return err
		}
	}
	s.settle(err)
	return nil
}

// warnOfSeed tells an operator who edits the file's routes that they are not the ones in use.
func (s *fleetSource) warnOfSeed(read config.Reader) {
	content, err := read(s.Path)
	if err != nil || bytes.Equal(content, s.warned) {
		return
	}
	if config.ChangesShared(s.warned, content) {
		s.Node.Announce(events.SeedIgnored{File: s.Path, Advice: "under `source: nats` the file only seeds an empty fleet; use `tidegate apply` to change the fleet's settings"})
	}
	s.warned = content
}

// standIn serves the file while the node has had no revision. The fleet may have revoked the file's keys since it was
// seeded, so none of them is trusted.
func (s *fleetSource) standIn(read config.Reader) error {
	doc, err := config.Load(s.Path, read, s.Env)
	if err == nil {
		doc.Provisional = true
	}
	d, err := s.prepare(doc, err)
	if err == nil {
		err = s.serve(d, journal.Version{}, nil)
	}
	if err == nil {
		s.update(func(state *serving) {
			state.behind = errors.New("the node has not had the fleet's settings yet, and serves those of its file without their API keys")
			if doc.Waiting {
				state.behind = errNoRevision
			}
		})
	}
	return err
}

// seed gives an empty fleet the file's settings. If another node is first, the next look finds its revision.
func (s *fleetSource) seed(ctx context.Context) {
	file, err := config.Load(s.Path, s.asServing, s.Env)
	if err != nil || file.Waiting {
		return
	}
	content, err := file.Revision()
	var d *Draft
	if err == nil {
		d, err = s.prepare(s.load(content, s.asServing))
	}
	if first := (journal.Entry{}).Next(s.act(fileAuthor, summarise(nil, content), ""), content); err == nil {
		first.Seed = true
		err = s.serve(d, first, func() error { return s.store(ctx, journal.Entry{}, first, d, false) })
	}
	if errors.Is(err, journal.ErrConflict) {
		if latest, err := s.replica.Latest(ctx); err == nil && latest.Number > 0 {
			s.adopt(latest)
		}
	} else if err != nil {
		err = fmt.Errorf("seeding the fleet: %w", err)
		s.trouble.Store(&err)
	}
}

func (s *fleetSource) follow(ctx context.Context) {
	s.replica.Follow(ctx, func() {
		// Asking NATS can take seconds, so it is done outside the lock. An edit made meanwhile is newer.
		before := s.replica.LastKnown().ID
		latest, err := s.replica.Latest(ctx)
		s.exclusively(func(config.Reader) {
			switch s.trouble.Store(&err); {
			case err != nil || s.replica.LastKnown().ID != before:
			case latest.Number == 0:
				s.seed(ctx)
			default:
				s.adopt(latest)
			}
		})
	})
}

func (s *fleetSource) adopt(latest journal.Version) {
	current := s.serving.Load()
	if latest.ID == current.revision.ID {
		if err := s.replica.Keep(latest); err != nil {
			s.trouble.Store(&err)
		}
	}
	if latest.ID == s.wanted.ID {
		return
	}
	s.wanted = latest
	if current.refused == nil {
		clear(s.tried)
	}
	s.settle(s.take(latest, s.watching(s.asServing)))
}

// watching has the files that a revision names watched, also if the node lacks them or cannot apply it.
func (s *fleetSource) watching(read config.Reader) config.Reader {
	return func(path string) (content []byte, err error) {
		if content, err = read(path); s.serving.Load().files[path] == nil {
			s.tried[path] = content
		}
		return content, err
	}
}

func (s *fleetSource) latest(ctx context.Context) (journal.Version, error) {
	return s.replica.Latest(ctx)
}

func (s *fleetSource) history() journal.Reader { return s.replica }

func (s *fleetSource) problem() error { return *s.trouble.Load() }

func (s *fleetSource) writable(context.Context) error {
	if !s.Link.Up() {
		return broker.ErrDown
	}
	return nil
}

func (s *fleetSource) load(edited []byte, read config.Reader) (*config.Document, error) {
	return config.LoadFleet(s.Path, read, s.Env, config.Shared{Name: config.Sent, Content: append([]byte{}, edited...)})
}

func (s *fleetSource) store(ctx context.Context, base journal.Entry, next journal.Version, _ *Draft, _ bool) error {
	if err := s.replica.Append(ctx, base, next); err != nil {
		return err
	}
	s.wanted = next
	s.settle(nil)
	return nil
}
