package main

import (
	"os"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry"
	"github.com/tidegate/tidegate/telemetry/events"
)

// applied is what the node itself keeps of the settings that are serving.
type applied struct {
	status.Config
	adminToken string
	accessLog  telemetry.LogTarget
}

// reload applies the file's new content. If anything about it fails, the old settings go on serving.
func (n *node) reload(content []byte, err error) {
	if err == nil {
		doc := config.Decode(n.path, content, os.LookupEnv)
		doc.CheckReloadable(n.started)
		var plan *gateway.Plan
		if plan, err = gateway.Prepare(doc); err == nil {
			err = n.commit(doc, plan)
		}
	}
	if err != nil {
		current := *n.applied.Load()
		current.Error = err.Error()
		n.applied.Store(&current)
		// Log rotation sends SIGHUP whatever state the settings file is in.
		n.reporter.ReopenAccessLog(current.accessLog)
		n.reporter.Announce(events.ConfigRejected{Revision: current.Revision, Problems: current.Error})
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
		adminToken: token, accessLog: doc.AccessLog,
	})
	n.reporter.Announce(events.ConfigApplied{Revision: revision, Routes: len(doc.Routes)})
	return nil
}
