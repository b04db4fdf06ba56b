package gateway

import (
	"slices"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/retry"
	"github.com/tidegate/tidegate/internal/upstream"
)

// untaggedRelease is what records call the release of an upstream that has only `endpoints`.
const untaggedRelease = "default"

func (p *planner) service(name string, settings config.Upstream, at *check.Field) *service {
	s := &service{name: name, settings: settings, releases: map[string]*release{}, budget: new(retry.Budget), tls: settings.TLS.Load(at.Key("tls"), p.Files)}
	split := settings.Canary
	var tags []string
	for tag, field := range named(settings.Releases, at.Key("releases")) {
		canary.CheckTag(field, "a release")
		s.releases[tag] = p.release(tag, settings.Releases[tag], field)
		s.releases[tag].tagged = true
		tags = append(tags, tag)
	}
	switch canaryAt := at.Key("canary"); {
	case !at.Key("releases").Present():
		s.releases[untaggedRelease] = p.release(untaggedRelease, settings.Release, at)
		split.Baseline = untaggedRelease
		if canaryAt.Present() {
			split.Check(canaryAt, nil)
		}
	case at.Key("endpoints").Present():
		at.Key("endpoints").KeyErrorf(`"endpoints" cannot be used with ` + "`releases`; move them into a release")
	case len(tags) == 0:
		at.Key("releases").Errorf("is empty; add a release")
	case len(tags) == 1 && !canaryAt.Present():
		split.Baseline = tags[0]
	default:
		if at.Require("canary", "{ baseline: "+tags[0]+" }") || canaryAt.Present() {
			split.Check(canaryAt, tags)
		}
	}
	if settings.Breaker != nil {
		settings.Breaker.Check(at.Key("breaker"))
	}
	settings.Check(at)
	p.provider(s, at)
	if settings.Shed != nil {
		p.shed(s, at.Key("shed"))
	}
	if field := at.Key("tls"); field.Present() && at.Known() && !s.usesTLS() {
		field.KeyErrorf(`"tls" has no effect, since no endpoint starts with https://`)
	}
	if split.Rollout != nil {
		s.rollout = split.Rollout.Plan(name, split.Baseline)
	}
	s.splitter = p.snapshot.lanes.Splitter(name, tags, split)
	return s
}

// shed reports settings that differ from those of another upstream of the pool, which has one shedder.
func (p *planner) shed(s *service, at *check.Field) {
	s.settings.Shed.Check(at)
	own := *s.settings.Shed
	own.Pool = s.shedName()
	if first, found := p.pools[own.Pool]; !found {
		p.pools[own.Pool] = own
	} else if first != own {
		at.Errorf("differs from the `shed` of an earlier upstream in the pool %s; give them all the same", check.Quote(own.Pool))
	}
}

func (p *planner) release(name string, settings config.Release, at *check.Field) *release {
	if at.Require("endpoints", "[http://127.0.0.1:3000]") && len(settings.Endpoints) == 0 {
		at.Key("endpoints").Errorf("is empty; add an endpoint")
	}
	endpoints := slices.Clone(settings.Endpoints)
	for i, member := range endpoints {
		member.Check(at.Key("endpoints").Index(i))
		e := member.Endpoint
		if e.Kind == upstream.Unix {
			endpoints[i].Endpoint.Address = p.Files.Resolve(e.Address)
		}
		if field := at.Key("endpoints").Index(i); e.Kind == "" && slices.ContainsFunc(p.Listen, func(l listen.Settings) bool { return l.Address.Receives(e.Address) }) {
			if field.Key("url").Present() {
				field = field.Key("url")
			}
			field.Errorf("%s is where the gateway itself listens, so requests would go round for ever", field.Word())
		}
	}
	return &release{name: name, endpoints: endpoints}
}

func (s *service) usesTLS() bool {
	for _, r := range s.releases {
		if slices.ContainsFunc(r.endpoints, func(m upstream.Member) bool { return m.Endpoint.Protocol == upstream.HTTPS }) {
			return true
		}
	}
	return false
}
