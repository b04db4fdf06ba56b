package admin

import (
	"context"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/status"
)

// Fleet is the nodes that share a NATS and a name.
type Fleet struct {
	Fleet string          `json:"fleet"`
	Self  string          `json:"self" doc:"The id of the node that answers"`
	Nodes []status.Member `json:"nodes"`
}

// Session is what the caller's token may do.
type Session struct {
	auth.Operator
	ReadOnly string `json:"read_only,omitempty" doc:"Why this node cannot write the settings, whatever the role"`
}

func (s *site) registerNodes() {
	handle(s, operation("get-status", "GET /status", auth.Viewer, "The state of this node"),
		func(context.Context, *struct{}) (status.Node, error) { return s.Node.Status(), nil })

	handle(s, operation("list-nodes", "GET /nodes", auth.Viewer, "Each node's version, revision and health"),
		func(context.Context, *struct{}) (Fleet, error) {
			own, nodes := s.Node.Status(), s.Roster.Members()
			for i := range nodes {
				if nodes[i].ID == own.ID {
					nodes[i].Config = own.Config
				}
			}
			return Fleet{Fleet: own.Fleet, Self: own.ID, Nodes: nodes}, nil
		})

	handle(s, operation("get-session", "GET /session", auth.Viewer, "Whose token this is, and whether the settings can be written"),
		func(ctx context.Context, _ *struct{}) (Session, error) {
			session := Session{Operator: sessionOf(ctx).Operator}
			if err := s.Keeper.Writable(ctx); err != nil {
				session.ReadOnly = err.Error()
			}
			return session, nil
		})
}
