package sentinel

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
)

const upstreamName, placeholder = "app", "http://127.0.0.1:3000"

// entry is a mapping in the settings, with the comments above it.
type entry struct {
	name           string
	notes          []string
	fields, except []field
}

// field has its key and its value as they are written in YAML.
type field struct{ key, value string }

func (e *entry) set(key, value string) { e.fields = append(e.fields, field{key, value}) }

func (e *entry) note(format string, values ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, values...))
}

type page struct{ bytes.Buffer }

func (p *page) comments(indent string, lines ...string) {
	for _, line := range lines {
		fmt.Fprintf(p, "%s# %s\n", indent, printable(line))
	}
}

func (p *page) entry(indent string, e entry) {
	p.comments(indent, e.notes...)
	fmt.Fprintf(p, "%s%s:\n", indent, key(e.name))
	for _, f := range e.fields {
		fmt.Fprintf(p, "%s  %s: %s\n", indent, f.key, f.value)
	}
	if len(e.except) > 0 {
		p.entry(indent+"  ", entry{name: "except", fields: e.except})
	}
}

func (d *draft) yaml(endpoint string) []byte {
	var p page
	d.writeHeading(&p)
	if protect := d.system.entry(); len(protect.fields) > 0 {
		p.WriteString("\n")
		p.entry("", protect)
	}
	if len(d.limits) > 0 {
		p.WriteString("\n# Each node counts alone, as each instance of the service did. `scope: global` needs `redis` to count across nodes.\nlimits:\n")
	}
	for _, e := range d.limits {
		p.entry("  ", e)
	}
	p.WriteString("\nupstreams:\n")
	if endpoint == "" {
		p.comments("  ", "A placeholder: put your service here.")
	}
	p.entry("  ", entry{name: upstreamName, fields: []field{{"endpoints", "[" + value(cmp.Or(endpoint, placeholder)) + "]"}}})
	d.writeRoutes(&p)
	return p.Bytes()
}

func (d *draft) writeHeading(p *page) {
	p.comments("", "Imported from Sentinel:")
	for _, source := range d.sources {
		p.comments("", "  "+source)
	}
	if len(d.apps) > 1 {
		p.comments("", fmt.Sprintf("The rules are of several apps, %q, and all lead to one upstream here.", slices.Sorted(maps.Keys(d.apps))))
	}
	if len(d.leftOut) > 0 {
		p.comments("", "Left out:")
	}
	for _, line := range d.leftOut {
		p.comments("", "  "+line)
	}
}

func (d *draft) writeRoutes(p *page) {
	p.WriteString("\n")
	if slices.ContainsFunc(d.routes, func(r *route) bool { return len(r.breakers) > 0 }) {
		p.comments("", "A breaker's failures are 5xx replies, failed connections and timeouts, where Sentinel's were the service's own errors.")
	}
	p.WriteString("routes:\n")
	for _, r := range d.routes {
		if p.entry("  ", d.routeEntry(r)); len(r.breakers) > 0 {
			breaker := mergeBreakers(r.breakers)
			breaker.name = "breaker"
			p.entry("    ", breaker)
		}
	}
	if d.routeAt[everywhere] == nil {
		p.entry("  ", d.routeEntry(&route{name: restRoute, match: match{place: everywhere, text: "/"}}))
	}
}
