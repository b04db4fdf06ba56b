package main

import (
	"cmp"
	"crypto/tls"
	"net"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/routes"
	"github.com/tidegate/tidegate/telemetry"
	"github.com/tidegate/tidegate/telemetry/events"
)

// applied is what the node itself keeps of the settings that are serving.
type applied struct {
	access            admin.Access
	accessLog         telemetry.LogTarget
	drain             listen.Drain
	redisTLS, meshTLS *tls.Config
	// waiting is set while a node of a fleet has no routes, and generated while it has no token of the operator's.
	waiting, generated bool
	adminURL           string
}

// Stage implements control.Node.
func (n *node) Stage(doc *config.Document, plan *gateway.Plan) (commit func(revision uint64), abort func(), err error) {
	next, err := n.nextApplied(doc)
	if err != nil {
		return nil, nil, err
	}
	commitReporting, abort, err := n.reporter.Prepare(doc.AccessLog, doc.Tracing)
	return func(revision uint64) {
		n.configureAttribution(doc)
		n.gateway.Commit(plan, revision)
		commitReporting(plan.Has)
		previous := cmp.Or(n.applied.Swap(next), &applied{})
		n.tellMesh()
		if next.generated && !previous.generated {
			n.log.Info("admin.token is not set, so the API takes a generated one", "file", n.data.AdminTokenFile())
		}
		if next.adminURL != previous.adminURL {
			n.data.SetAdminURL(next.adminURL)
		}
	}, abort, err
}

func (n *node) nextApplied(doc *config.Document) (*applied, error) {
	listenHost, _, _ := net.SplitHostPort(string(doc.Admin.Listen))
	next := &applied{
		access: admin.Access{
			Operators: doc.Operators, Hosts: doc.Admin.Hosts,
			Own: []routes.Host{routes.Host(origin.CanonicalHost(n.host)), routes.Host(origin.CanonicalHost(listenHost))},
		},
		accessLog: doc.AccessLog, drain: doc.Drain, redisTLS: doc.RedisTLS, meshTLS: doc.RLSTLS, waiting: doc.Waiting, generated: len(doc.Operators) == 0,
		adminURL: adminURL(n.admin.Address(), doc.AdminTLS != nil),
	}
	if doc.AdminTLS != nil {
		next.access.TLS = doc.AdminTLS.Config(nil)
	}
	if next.generated {
		token, err := n.data.AdminToken()
		if err != nil {
			return nil, err
		}
		next.access.Operators = auth.Sole(auth.Token(token))
	}
	return next, nil
}

// Resets implements control.Node.
func (n *node) Resets(plan *gateway.Plan) []gateway.Reset { return n.gateway.Resets(plan) }

// Vet implements control.Node.
func (n *node) Vet(doc *config.Document, plan *gateway.Plan) { n.gateway.Vet(doc, plan) }

// Announce implements control.Node.
func (n *node) Announce(change events.Change) {
	if _, rejected := change.(events.ConfigRejected); rejected && n.applied.Load() != nil {
		// SIGHUP also asks for the log to be reopened, which the commit would have done.
		n.reporter.ReopenAccessLog(n.applied.Load().accessLog)
	}
	n.reporter.Announce(change)
}
