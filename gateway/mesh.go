package gateway

import (
	"strings"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/descriptor"
)

// MeshRoute stands for the route of a call to the rate limit service whose domain no file has.
const MeshRoute = descriptor.NamePrefix + "*"

// Mesh is what the rate limit service needs of one snapshot.
type Mesh struct {
	Revision uint64
	*descriptor.Rules
	Directory *auth.Directory
	own       map[string]*limits.Rule
}

// Mesh has no rules if the settings have no `rls`.
func (g *Gateway) Mesh() Mesh {
	snap := g.current.Load()
	return Mesh{Revision: snap.revision, Rules: snap.descriptors, Directory: snap.directory, own: snap.rules}
}

// Own returns a limit of the settings, or nil.
func (m Mesh) Own(name string) *limits.Rule {
	if strings.Contains(name, "/") {
		return nil
	}
	return m.own[name]
}

// mesh puts the rules of the service's files among the limits, so that all which shows or changes a limit has them too.
func (p *planner) mesh() {
	if p.RLS == nil {
		return
	}
	p.snapshot.descriptors = p.RLS.Load(p.At.Key("rls"), p.Files, p.Report)
	for _, rule := range p.snapshot.descriptors.Limits() {
		p.snapshot.rules[rule.Name] = rule
	}
}

func (s *snapshot) hasMeshRoute(name string) bool {
	return s.descriptors != nil && (name == MeshRoute || s.descriptors.Has(name))
}
