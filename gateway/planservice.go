package gateway

import (
	"regexp"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/config"
)

// untaggedRelease is what records call the release of an upstream that has only `endpoints`.
const untaggedRelease = "default"

// validTag is narrower than other names, because a release's name travels in a header.
var validTag = regexp.MustCompile(`^[A-Za-z0-9_.+-]+$`)

func planService(name string, settings config.Upstream, lanes *canary.Lanes, at *check.Field) *service {
	s := &service{name: name, settings: settings, releases: map[string]*release{}}
	split := settings.Canary
	var tags []string
	for tag, field := range named(settings.Releases, at.Key("releases")) {
		if !validTag.MatchString(tag) {
			field.KeyErrorf("%s cannot go in a header; name a release with ASCII letters, digits and . _ + -", check.Quote(tag))
		}
		s.releases[tag] = planRelease(tag, settings.Releases[tag], field)
		s.releases[tag].tagged = true
		tags = append(tags, tag)
	}
	switch canaryAt := at.Key("canary"); {
	case !at.Key("releases").Present():
		s.releases[untaggedRelease] = planRelease(untaggedRelease, settings.Release, at)
		split.Baseline = untaggedRelease
		if canaryAt.Present() {
			canaryAt.KeyErrorf(`"canary" needs ` + "`releases` to choose from")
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
	s.splitter = lanes.Splitter(name, tags, split)
	return s
}

func planRelease(name string, settings config.Release, at *check.Field) *release {
	if at.Require("endpoints", "[http://127.0.0.1:3000]") && len(settings.Endpoints) == 0 {
		at.Key("endpoints").Errorf("is empty; add an endpoint")
	}
	return &release{name: name, endpoints: settings.Endpoints}
}
