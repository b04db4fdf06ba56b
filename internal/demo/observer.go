package demo

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/internal/status"
)

// observer tells what changes in the gateway's own status. A nil one sees nothing.
type observer struct {
	gateway Gateway
	config  status.Config
	// shedding is keyed by pool, and open by the name that the news gives a release.
	shedding, open flags
	// ended and decisions are of rollouts, by upstream.
	ended     flags
	decisions map[string]string
}

// flags remembers which things are on.
type flags map[string]bool

// set reports whether that is a change.
func (f flags) set(name string, on bool) bool {
	changed := f[name] != on
	f[name] = on
	return changed
}

func newObserver(gateway Gateway) *observer {
	return &observer{gateway: gateway, config: gateway.Status().Config, shedding: flags{}, open: flags{}, ended: flags{}, decisions: map[string]string{}}
}

// hasEnded reports whether the upstream's rollout is known to be over.
func (o *observer) hasEnded(upstream string) bool { return o != nil && o.ended[upstream] }

// news returns a sentence for each change since the last call.
func (o *observer) news() (news []string) {
	if o == nil {
		return nil
	}
	now := o.gateway.Status()
	if now.Config.Revision != o.config.Revision {
		news = append(news, fmt.Sprintf("config: the edit is live, as revision %d", now.Config.Revision))
	}
	if now.Config.Error != "" && now.Config.Error != o.config.Error {
		news = append(news, fmt.Sprintf("config: the edit was refused; revision %d goes on serving", now.Config.Revision))
	}
	o.config = now.Config
	for _, upstream := range now.Upstreams {
		news = slices.Concat(news, o.shedNews(upstream), o.breakerNews(upstream), o.rolloutNews(upstream))
	}
	return news
}

func (o *observer) shedNews(upstream status.Upstream) []string {
	shedding := upstream.Shed != nil && upstream.Shed.Shedding
	name := upstream.Name
	if upstream.Shed != nil {
		name = cmp.Or(upstream.Shed.Pool, name)
	}
	switch {
	case !o.shedding.set(name, shedding):
		return nil
	case shedding:
		return []string{name + ": latency shows a queue, so the gateway caps requests in flight"}
	}
	return []string{name + ": the cap on requests in flight is lifted"}
}

// rolloutNews passes over how a rollout first stands, since the story comes to it later.
func (o *observer) rolloutNews(upstream status.Upstream) []string {
	r := upstream.Rollout
	if r == nil {
		return nil
	}
	before := o.decisions[upstream.Name]
	o.decisions[upstream.Name] = r.Decision
	o.ended[upstream.Name] = rollout.Phase(r.Phase) == rollout.Promoted || rollout.Phase(r.Phase) == rollout.RolledBack
	if before == "" || before == r.Decision {
		return nil
	}
	return []string{r.Decision}
}

// breakerNews counts a half-open breaker as open, since it still refuses all but a probe.
func (o *observer) breakerNews(upstream status.Upstream) (news []string) {
	for _, release := range upstream.Releases {
		name := upstream.Name
		if len(upstream.Releases) > 1 {
			name += " " + release.Name
		}
		open := release.Breaker != "" && breaker.State(release.Breaker) != breaker.Closed
		switch {
		case !o.open.set(name, open):
		case open:
			news = append(news, name+": the breaker opened, and blocks all but a probe now and then")
		default:
			news = append(news, name+": the breaker closed")
		}
	}
	return news
}
