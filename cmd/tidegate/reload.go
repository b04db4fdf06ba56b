package main

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry"
	"github.com/tidegate/tidegate/telemetry/events"
)

// maxSuspects bounds the tries at finding the one changed file that is to blame.
const maxSuspects = 8

// applied is what the node itself keeps of the settings that are serving.
type applied struct {
	status.Config
	adminToken string
	accessLog  telemetry.LogTarget
	drain      listen.Drain
	// files is the contents of the settings file and of those that it refers to.
	files map[string][]byte
}

// reload applies the files as they now are, and returns those to watch. If anything about them fails, the old
// settings go on serving.
func (n *node) reload(read config.Reader) map[string][]byte {
	tried, err := n.try(read)
	if err == nil {
		return tried
	}
	n.applyAllButOne(read)
	current := *n.applied.Load()
	current.Error = err.Error()
	n.applied.Store(&current)
	n.reporter.ReopenAccessLog(current.accessLog)
	n.reporter.Announce(events.ConfigRejected{Revision: current.Revision, Problems: current.Error})
	// A file that only the refused settings name is watched too: mending it should be enough.
	watched := maps.Clone(current.files)
	maps.Copy(watched, tried)
	return watched
}

func (n *node) try(read config.Reader) (used map[string][]byte, err error) {
	doc, err := config.Load(n.path, read, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	doc.CheckReloadable(n.started)
	plan, err := gateway.Prepare(doc)
	if err == nil {
		err = n.commit(doc, plan)
	}
	return doc.Files.Used, err
}

// applyAllButOne keeps one broken file from holding back the others: a mistake in the settings must not stop
// a certificate from being renewed, or a key from being revoked.
func (n *node) applyAllButOne(read config.Reader) {
	serving := n.applied.Load().files
	var changed []string
	for path, old := range serving {
		if content, err := read(path); err != nil || !bytes.Equal(content, old) {
			changed = append(changed, path)
		}
	}
	if len(changed) < 2 {
		return
	}
	if i := slices.Index(changed, n.path); i >= 0 {
		changed[0], changed[i] = changed[i], changed[0] // the likeliest to be wrong
	}
	for _, suspect := range changed[:min(len(changed), maxSuspects)] {
		if _, err := n.try(func(path string) ([]byte, error) {
			if path == suspect {
				return serving[path], nil
			}
			return read(path)
		}); err == nil {
			return
		}
	}
}

// commit is the one way in which settings take effect, at the start and on every reload. All that can fail
// comes before the first change.
func (n *node) commit(doc *config.Document, plan *gateway.Plan) (err error) {
	token := string(doc.Admin.Token)
	if token == "" {
		if token, err = n.data.AdminToken(); err != nil {
			return err
		}
		if previous := n.applied.Load(); previous == nil || previous.adminToken != token {
			n.log.Info("admin.token is not set, so the API takes a generated one", "file", n.data.AdminTokenFile())
		}
	}
	commitReporting, err := n.reporter.Prepare(doc.AccessLog, doc.Tracing)
	if err != nil {
		return err
	}
	revision := n.gateway.Commit(plan)
	commitReporting(plan.Has)
	n.applied.Store(&applied{
		Config:     status.Config{File: n.path, Revision: revision, AppliedAt: time.Now()},
		adminToken: token, accessLog: doc.AccessLog, drain: doc.Drain, files: doc.Files.Used,
	})
	n.reporter.Announce(events.ConfigApplied{Revision: revision, Routes: len(doc.Routes)})
	return nil
}
