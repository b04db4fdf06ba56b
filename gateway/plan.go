package gateway

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/shed"
	"github.com/tidegate/tidegate/telemetry"
)

// authFailures is the limit on failed authentication. No limit in a file can have its name.
const authFailures = "auth/failures"

// Plan is settings that have passed every check. It can be committed once.
type Plan struct {
	snapshot *snapshot
	pools    map[string]shed.Settings
}

// Has reports whether the plan can still produce a series of metrics.
func (p *Plan) Has(series telemetry.Series) bool {
	r := p.snapshot.routes[series.Route]
	return p.snapshot.hasMeshRoute(series.Route) || r != nil && r.Upstream == series.Upstream && (series.Release == "" || r.service.releases[series.Release] != nil)
}

// Prepare checks a document and builds all that follows from it. It reads the files that the document names,
// and touches no state or connection, so it is also the dry run. The error lists every problem.
func Prepare(doc *config.Document) (*Plan, error) {
	if doc.At == nil {
		return nil, doc.Report.Err()
	}
	p := planner{Document: doc, snapshot: emptySnapshot(), pools: map[string]shed.Settings{}}
	p.snapshot.trusted, p.snapshot.dns, p.snapshot.protect = doc.TrustedProxies, doc.DNS, doc.Protect
	p.snapshot.waiting, p.snapshot.directory.Unsure = doc.Waiting, doc.Provisional
	p.snapshot.lanes = canary.NewLanes(doc.Preview)
	p.snapshot.llm, p.snapshot.fastPaths = doc.LLM, doc.FastPaths
	doc.LLM.Check(doc.At.Key("llm"))
	p.identities()
	for name, at := range named(doc.Limits, doc.At.Key("limits")) {
		p.snapshot.rules[name] = limits.NewRule(name, doc.Limits[name], at)
		p.checkPrices(p.snapshot.rules[name], at)
	}
	for name, at := range named(doc.Upstreams, doc.At.Key("upstreams")) {
		p.snapshot.services[name] = p.service(name, doc.Upstreams[name], at)
	}
	var ordered []*route
	for name, at := range named(doc.Routes, doc.At.Key("routes")) {
		p.snapshot.routes[name] = p.route(name, doc.Routes[name], at)
		ordered = append(ordered, p.snapshot.routes[name])
	}
	if p.mesh(); len(doc.Routes) == 0 && !doc.At.Key("rls").Present() {
		doc.At.Key("routes").Errorf("there are no routes, so every request would get 404; add at least one")
	}
	p.listeners(ordered)
	p.preview(ordered)
	doc.Attribution.Check(doc.At.Key("attribution"))
	if err := doc.Report.Err(); err != nil {
		return nil, err
	}
	return &Plan{snapshot: p.snapshot, pools: p.pools}, nil
}

type planner struct {
	*config.Document
	snapshot *snapshot
	pools    map[string]shed.Settings
	// allConsumers is what references to consumers are checked against, or nil if they could not be read. It is
	// also nil with a consumers_file, where removing a consumer must revoke it whatever still names it.
	allConsumers *auth.Directory
}

func (p *planner) identities() {
	add := func(consumers config.Consumers, root *check.Field) {
		for name, at := range named(consumers.Consumers, root.Key("consumers")) {
			p.snapshot.directory.Add(name, consumers.Consumers[name], at)
		}
	}
	add(p.Consumers, p.At)
	if included, at := p.IncludedConsumers(); at != nil {
		add(included, at)
		if included.Consumers == nil && at.Known() {
			at.Key("consumers").Errorf("has no entries, as if the file were cut short; write `consumers: {}` if there are none")
		}
	}
	if readable(p.At.Key("consumers"), len(p.Consumers.Consumers)) && !p.At.Key("consumers_file").Present() {
		p.allConsumers = p.snapshot.directory
	}
	p.snapshot.issuers = auth.NewIssuers(p.JWT, p.At.Key("jwt"), p.Files)
	p.snapshot.keyHeaders = auth.KeyHeaders()

	limits.CheckCount(units.Number(p.AuthFailures.Burst), record.Requests, p.At.Key("auth_failures").Key("burst"))
	rate := cmp.Or(p.AuthFailures.Rate, units.Rate{Count: 1, Period: time.Second})
	p.snapshot.rules[authFailures] = limits.Builtin(authFailures, selector.List{{Kind: selector.IP}}, limits.NewBucket(rate, cmp.Or(p.AuthFailures.Burst, 30)))
}

// preview reports a consumer that nobody can be.
func (p *planner) preview(all []*route) {
	if p.allConsumers == nil || slices.ContainsFunc(all, (*route).takesUnlistedCallers) {
		return
	}
	for i, previewer := range p.Preview {
		if previewer.Consumer != "" {
			p.allConsumers.CheckConsumer(previewer.Consumer, p.At.Key("preview").Index(i))
		}
	}
}

// named goes through a section's entries in the order of the file, and checks their names.
func named[V any](entries map[string]V, section *check.Field) iter.Seq2[string, *check.Field] {
	return func(yield func(string, *check.Field) bool) {
		fields := make([]*check.Field, 0, len(entries))
		for name := range maps.Keys(entries) {
			fields = append(fields, section.Key(name))
		}
		slices.SortFunc(fields, func(a, b *check.Field) int {
			return cmp.Or(cmp.Compare(a.Line(), b.Line()), cmp.Compare(a.Name(), b.Name()))
		})
		for _, field := range fields {
			field.CheckName()
			if !yield(field.Name(), field) {
				return
			}
		}
	}
}

// readable reports whether a section's names are known. If the section as a whole could not be read, that
// has been reported, and every reference into it would only repeat it.
func readable(section *check.Field, entries int) bool { return entries > 0 || section.Known() }
