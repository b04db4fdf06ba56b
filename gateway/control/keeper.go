// Package control keeps a node's settings in step with their source, and is the one path by which they change: a
// saved file, a write to the API, a rollback, or another node's revision.
package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/datadir"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/journal"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry/events"
)

// historyBytes caps the revisions that are kept, compressed.
const historyBytes = 128 << 20

// Node is what the settings are for.
type Node interface {
	// Stage does all that can fail in taking a document into use. One of the two functions is then called.
	Stage(doc *config.Document, plan *gateway.Plan) (commit func(revision uint64), abort func(), err error)
	Resets(plan *gateway.Plan) []gateway.Reset
	// Vet adds to the document's report what is wrong with it as an edit, given the operating state.
	Vet(doc *config.Document, plan *gateway.Plan)
	Announce(change events.Change)
}

// Options is what a Keeper works with.
type Options struct {
	// Path is the settings file, and Started the node settings that the process began with.
	Path    string
	Started *config.Settings
	Env     config.Env
	Node    Node
	Data    datadir.Path
	Link    *broker.Link
	Roster  *fleet.Roster
	Now     func() time.Time
}

// source is where the settings live. Apart from latest, history and problem, its methods are called one at a time.
type source interface {
	// start serves the first settings.
	start(ctx context.Context, first *Draft) error
	// follow does what must go on in the background.
	follow(ctx context.Context)
	// reload serves the files as read gives them.
	reload(read config.Reader) error
	// latest returns the revision that edits are made to.
	latest(ctx context.Context) (journal.Version, error)
	// writable returns why the API cannot write, or nil.
	writable(ctx context.Context) error
	// load reads an edited document, which is in public form but for any new secrets.
	load(edited []byte, read config.Reader) (*config.Document, error)
	// store makes a draft the truth, or changes nothing.
	store(ctx context.Context, base journal.Entry, next journal.Version, d *Draft, force bool) error
	history() journal.Reader
	// problem returns what cannot be stored or followed at the moment, or nil.
	problem() error
}

// Keeper holds the settings that are serving.
type Keeper struct {
	Options
	source source
	// watcher's lock is held for every change.
	watcher *config.Watcher
	serving atomic.Pointer[serving]
	// tried is the files that the last refused settings named. Mending one of them should be enough.
	tried map[string][]byte
}

// serving never changes once stored.
type serving struct {
	revision  journal.Version
	appliedAt time.Time
	// files is the contents of the settings file and of those that it refers to.
	files map[string][]byte
	// saved is the latest revision known. refused is why the files, and behind why that revision, is not serving.
	saved           uint64
	refused, behind error
}

// Start returns a keeper whose first settings are serving. first comes from Load.
func Start(ctx context.Context, options Options, first *Draft) (k *Keeper, err error) {
	k = &Keeper{Options: options, tried: map[string][]byte{}}
	k.serving.Store(&serving{})
	if options.Started.Source == config.NATS {
		k.source, err = newFleetSource(k)
	} else {
		k.source, err = newFileSource(k)
	}
	if err == nil {
		err = k.source.start(ctx, first)
	}
	if err != nil {
		return nil, err
	}
	k.watcher = config.NewWatcher(k.Path, k.watched())
	return k, nil
}

// Run applies changes until ctx is done. A value on force applies the files at once, changed or not.
func (k *Keeper) Run(ctx context.Context, force <-chan os.Signal) {
	var following sync.WaitGroup
	following.Go(func() { k.source.follow(ctx) })
	k.watcher.Run(ctx, force, func(read config.Reader) map[string][]byte {
		k.reload(read)
		return k.watched()
	})
	following.Wait()
}

// exclusively runs a change that does not come from the watcher.
func (k *Keeper) exclusively(change func(settled config.Reader)) {
	k.watcher.Exclusively(func(settled config.Reader) map[string][]byte {
		before := k.serving.Load()
		if change(settled); k.serving.Load() == before {
			return nil
		}
		return k.watched()
	})
}

func (k *Keeper) watched() map[string][]byte {
	watched := maps.Clone(k.serving.Load().files)
	maps.Copy(watched, k.tried)
	return watched
}

// update replaces what is serving with a changed copy.
func (k *Keeper) update(change func(*serving)) {
	next := *k.serving.Load()
	change(&next)
	k.serving.Store(&next)
	k.Roster.Changed()
}

// asServing reads the files that are in use as they were when they were last applied. Changes to them are the
// watcher's business, and a broken one must not hold back anything else.
func (k *Keeper) asServing(path string) ([]byte, error) {
	if content := k.serving.Load().files[path]; content != nil {
		return content, nil
	}
	return config.Read(path)
}

// Draft is settings that have passed every check.
type Draft struct {
	doc  *config.Document
	plan *gateway.Plan
}

// Load checks the part of the settings file that a node needs to start. For a fleet that is its own settings alone,
// since the rest may long have been replaced.
func Load(path string, env config.Env) (*Draft, error) {
	doc, err := config.Load(path, config.Read, env)
	if err == nil && doc.Source == config.NATS {
		doc, err = config.LoadFleet(path, replacing(config.Read, path, doc.Files.Used[path]), env, config.Shared{})
	}
	if err != nil {
		return nil, err
	}
	plan, err := gateway.Prepare(doc)
	return &Draft{doc: doc, plan: plan}, err
}

// Settings returns what the draft was made from.
func (d *Draft) Settings() *config.Settings { return &d.doc.Settings }

// prepare takes what one of config's loaders returns.
func (k *Keeper) prepare(doc *config.Document, err error) (*Draft, error) {
	if err != nil {
		return nil, err
	}
	doc.CheckReloadable(k.Started)
	plan, err := gateway.Prepare(doc)
	return &Draft{doc: doc, plan: plan}, err
}

// prepareEdit is prepare for settings that somebody is proposing, and so can be told to mend.
func (k *Keeper) prepareEdit(doc *config.Document, err error) (*Draft, error) {
	d, err := k.prepare(doc, err)
	if err != nil {
		return nil, err
	}
	k.Node.Vet(d.doc, d.plan)
	return d, d.doc.Report.Err()
}

// serve is the one way in which settings take effect. All that can fail, with store last if it is set, comes before
// the first change.
func (k *Keeper) serve(d *Draft, revision journal.Version, store func() error) error {
	commit, abort, err := k.Node.Stage(d.doc, d.plan)
	if err != nil {
		return Error{Invalid, err}
	}
	if store != nil {
		if err := store(); err != nil {
			abort()
			return err
		}
	}
	commit(revision.Number)
	k.update(func(s *serving) {
		s.revision, s.appliedAt, s.files, s.saved = revision, k.Now(), d.doc.Files.Used, max(s.saved, revision.Number)
	})
	k.Node.Announce(events.ConfigApplied{Revision: revision.Number, Routes: len(d.doc.Routes), Author: revision.Author})
	return nil
}

func (k *Keeper) act(author, summary, note string) journal.Act {
	return journal.Act{Time: k.Now().UTC(), Author: author, Node: k.Link.Node, Summary: summary, Note: note}
}

// Status returns the state of the settings. For other nodes it leaves out what is wrong with this node's files,
// since a mistyped line can hold a secret.
func (k *Keeper) Status(forOthers bool) status.Config {
	s := k.serving.Load()
	state := status.Config{Source: string(k.Started.Source), File: k.Path, Revision: s.revision.Number, Saved: s.saved, AppliedAt: s.appliedAt}
	refused := s.refused
	if refused != nil && forOthers {
		refused = fmt.Errorf("an edit to %s, or to a file that it names, was refused; that node's own status says why", k.Path)
	}
	if err := errors.Join(s.behind, refused); err != nil {
		state.Error = err.Error()
	}
	return state
}

// Problem returns what cannot be stored or followed at the moment, or nil.
func (k *Keeper) Problem() error { return k.source.problem() }
