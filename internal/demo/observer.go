package demo

import (
	"cmp"
	"fmt"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/internal/status"
)

// observer tells what changes in the gateway's own status.
type observer struct {
	gateway Gateway
	config  status.Config
	// shedding is keyed by pool, and open by the name that the news gives a release.
	shedding, open flags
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
	return &observer{gateway: gateway, config: gateway.Status().Config, shedding: flags{}, open: flags{}}
}

// news returns a sentence for each change since the last call.
func (o *observer) news() (news []string) {
	now := o.gateway.Status()
	if now.Config.Revision != o.config.Revision {
		news = append(news, fmt.Sprintf("config: the edit is live, as revision %d", now.Config.Revision))
	}
	if now.Config.Error != "" && now.Config.Error != o.config.Error {
		news = append(news, fmt.Sprintf("config: the edit was refused; revision %d goes on serving", now.Config.Revision))
	}
	o.config = now.Config
	for _, upstream := range now.Upstreams {
		news = append(append(news, o.shedNews(upstream)...), o.breakerNews(upstream)...)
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
