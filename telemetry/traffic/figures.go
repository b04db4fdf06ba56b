package traffic

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/record"
)

// View says which traffic to count, and how to divide it.
type View struct {
	By       string `query:"by" enum:"route,rule,gate,upstream,release" default:"route" doc:"A gate is a rule on one route"`
	Rule     string `query:"rule" doc:"By rule or gate, list only this rule"`
	Route    string `query:"route" doc:"Count only this route's traffic"`
	Upstream string `query:"upstream" doc:"Count only this upstream's traffic"`
	Release  string `query:"release" doc:"Count only this release's traffic"`
	Top      int    `query:"top" minimum:"0" maximum:"10000" default:"100" doc:"How many groups to list, the busiest first"`
}

// Figures is the traffic of some period.
type Figures struct {
	Requests int64                   `json:"requests"`
	Passed   int64                   `json:"passed" doc:"Those that were not refused; for a rule, those that it did not refuse"`
	Refused  map[record.Reason]int64 `json:"refused" doc:"By reason"`
	Errors   int64                   `json:"errors" doc:"Those passed that got a 5xx from the upstream, or no whole reply. Not counted for a rule"`
	Latency  *Latency                `json:"latency_ms,omitempty" doc:"The upstream's time to headers, within 1%. Left out for a rule, and if there was no reply"`
}

// Latency is quantiles in milliseconds.
type Latency struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P99 float64 `json:"p99"`
}

func (c *counts) figures() Figures {
	f := Figures{Requests: c.Requests, Passed: c.Requests - total(c.Refused), Refused: map[record.Reason]int64{}, Errors: c.Errors}
	if maps.Copy(f.Refused, c.Refused); len(c.Latency) > 0 {
		f.Latency = &Latency{P50: c.quantile(0.5), P90: c.quantile(0.9), P99: c.quantile(0.99)}
	}
	return f
}

// Label names a group.
type Label struct {
	Name     string `json:"name" doc:"Empty for requests that had no such thing"`
	Upstream string `json:"upstream,omitempty" doc:"That of a release"`
	Gate     string `json:"gate,omitempty" doc:"That of a rule"`
	Route    string `json:"route,omitempty" doc:"That of a gate"`
}

// Group is the traffic of one route, rule, upstream or release.
type Group struct {
	Label
	Figures
	Points []Point `json:"points,omitempty"`
}

// Breakdown is the traffic of a period, in all and by group.
type Breakdown struct {
	Total   Figures `json:"total"`
	Groups  []Group `json:"groups"`
	Omitted int     `json:"omitted" doc:"How many groups were not listed"`
	Nodes   int     `json:"nodes" doc:"How many processes had traffic"`
}

// each goes through what the view counts of a slice. A nil label stands for the total.
func (v View) each(s slice, count func(*Label, counts)) {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	for _, r := range s.Rows {
		if !is(v.Route, r.Route) || !is(v.Upstream, r.Upstream) || !is(v.Release, r.Release) {
			continue
		}
		count(nil, r.Counts)
		switch v.By {
		case "rule", "gate":
			for _, rule := range r.Rules {
				label := Label{Name: rule.Rule, Gate: rule.Gate}
				if v.By == "gate" {
					label.Route = r.Route
				}
				if is(v.Rule, rule.Rule) {
					count(&label, rule.Counts)
				}
			}
		case "upstream":
			count(&Label{Name: r.Upstream}, r.Counts)
		case "release":
			count(&Label{Name: r.Release, Upstream: r.Upstream}, r.Counts)
		default:
			count(&Label{Name: r.Route}, r.Counts)
		}
	}
}

// sums holds counts by a key.
type sums[K comparable] map[K]*counts

func (s sums[K]) add(key K, c counts) {
	if s[key] == nil {
		s[key] = &counts{}
	}
	s[key].add(c)
}

// divider adds slices up by a view.
type divider struct {
	View
	total  counts
	groups sums[Label]
	nodes  map[string]bool
}

func (v View) divider() *divider {
	return &divider{View: v, groups: sums[Label]{}, nodes: map[string]bool{}}
}

func (d *divider) add(s slice) {
	d.each(s, func(label *Label, c counts) {
		if label != nil {
			d.groups.add(*label, c)
			return
		}
		d.total.add(c)
		d.nodes[s.Node] = true
	})
}

func (d *divider) breakdown() Breakdown {
	labels := slices.SortedFunc(maps.Keys(d.groups), func(a, b Label) int {
		return cmp.Or(cmp.Compare(d.groups[b].Requests, d.groups[a].Requests), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Upstream+a.Gate+a.Route, b.Upstream+b.Gate+b.Route))
	})
	b := Breakdown{Total: d.total.figures(), Groups: []Group{}, Omitted: max(0, len(labels)-d.Top), Nodes: len(d.nodes)}
	for _, label := range labels[:len(labels)-b.Omitted] {
		b.Groups = append(b.Groups, Group{Label: label, Figures: d.groups[label].figures()})
	}
	return b
}
