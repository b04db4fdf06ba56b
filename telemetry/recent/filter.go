package recent

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/units"
)

// Filter chooses records. What is left empty lets all pass.
type Filter struct {
	RequestID string `json:"request_id,omitempty" query:"request_id" doc:"The request id"`
	Route     string `json:"route,omitempty" query:"route" doc:"The route's name"`
	Upstream  string `json:"upstream,omitempty" query:"upstream" doc:"The upstream's name"`
	Release   string `json:"release,omitempty" query:"release" doc:"The release's name"`
	Consumer  string `json:"consumer,omitempty" query:"consumer" doc:"The consumer's name"`
	Model     string `json:"model,omitempty" query:"model" doc:"The language model, by the caller's name for it or the provider's"`
	Client    string `json:"client,omitempty" query:"client" doc:"The client's address, or a network"`
	Method    string `json:"method,omitempty" query:"method" doc:"The method"`
	Path      string `json:"path,omitempty" query:"path" doc:"How the path starts"`
	Status    string `json:"status,omitempty" query:"status" doc:"A status such as 429, or a class such as 5xx"`
	Reason    string `json:"reason,omitempty" query:"reason" doc:"A reason such as rate_limited"`
	Rule      string `json:"rule,omitempty" query:"rule" doc:"The rule that ended the request, or any other that refused it"`
	Outcome   string `json:"outcome,omitempty" query:"outcome" enum:"passed,refused,failed" doc:"One of passed, refused and failed"`
}

var statusForm = regexp.MustCompile(`^[1-5](\d\d|[xX]{2})$`)

// Check refuses a filter that nothing could ever pass.
func (f Filter) Check() error {
	if f.Status != "" && !statusForm.MatchString(f.Status) {
		return fmt.Errorf("status %q is neither a status such as 429 nor a class such as 5xx", f.Status)
	}
	if _, known := record.Reasons[record.Reason(f.Reason)]; f.Reason != "" && !known {
		return fmt.Errorf("reason %q is not one of %v", f.Reason, slices.Sorted(maps.Keys(record.Reasons)))
	}
	if err := new(units.Network).UnmarshalText([]byte(f.Client)); f.Client != "" && err != nil {
		return fmt.Errorf("client %q %w", f.Client, err)
	}
	return nil
}

func (f Filter) matcher() func(*record.Record) bool {
	clients := make(units.Networks, 1)
	_ = clients[0].UnmarshalText([]byte(f.Client)) // one that is not a network contains nothing
	status := strings.TrimRight(f.Status, "xX")
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	refusedBy := func(v record.Verdict) bool { return v.Rule == f.Rule && v.Outcome == record.Refused }
	return func(rec *record.Record) bool {
		return is(f.RequestID, rec.RequestID) && is(f.Route, rec.Route) && is(f.Upstream, rec.Upstream) && is(f.Release, rec.Release) &&
			is(f.Consumer, rec.Consumer) && is(f.Reason, string(rec.Reason)) && is(f.Outcome, outcome(rec)) &&
			(f.Method == "" || strings.EqualFold(f.Method, rec.Method)) && strings.HasPrefix(rec.Path, f.Path) &&
			(status == "" || strings.HasPrefix(strconv.Itoa(rec.Status), status)) &&
			(f.Model == "" || rec.LLM != nil && (strings.EqualFold(f.Model, rec.LLM.Model) || strings.EqualFold(f.Model, rec.LLM.ProviderModel))) &&
			(f.Client == "" || clients.Contains(rec.Client)) &&
			(is(f.Rule, rec.Rule) || slices.ContainsFunc(rec.Verdicts, refusedBy))
	}
}

func outcome(rec *record.Record) string {
	switch {
	case rec.Refused():
		return "refused"
	case rec.Failed():
		return "failed"
	}
	return "passed"
}
