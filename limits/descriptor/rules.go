// Package descriptor reads the rule files of Envoy's rate limit service, and matches descriptors against them.
package descriptor

import (
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/limits"
)

// OwnLimitKey, as a descriptor's first key, has the name of one of the gateway's own limits as its value.
const OwnLimitKey = "tidegate_limit"

// Settings is the part of `rls` that says how descriptors are judged.
type Settings struct {
	Files         []string `yaml:"rules" doc:"Files in the format of envoyproxy/ratelimit, or folders of them. They are watched."`
	MergeDomains  bool     `yaml:"merge_domains" doc:"Let several files have one domain. Default: false."`
	Shadow        bool     `yaml:"shadow" doc:"Count and report as usual, and let every request pass. Default: false."`
	StopIncrement bool     `yaml:"stop_increment" doc:"Charge the files' rules nothing for a request that is refused. Default: false."`
}

// Rules is all the domains. It never changes.
type Rules struct {
	Settings
	domains map[string]*Domain
	limits  limits.Rules
}

// Load reads the files, and reports on each by its own name.
func (s Settings) Load(at *check.Field, loader *files.Loader, report *check.Report) *Rules {
	rules := &Rules{Settings: s, domains: map[string]*Domain{}}
	for i, named := range s.Files {
		field := at.Key("rules").Index(i)
		for _, path := range loader.Expand(named, field, ".yaml", ".yml", ".json") {
			if content, ok := loader.Load(path, field); ok {
				rules.add(content, report.Include(loader.Resolve(path)), s.MergeDomains)
			}
		}
	}
	return rules
}

// Limits returns those of all the domains.
func (rs *Rules) Limits() limits.Rules { return rs.limits }

// Domain returns nil for one that no file has.
func (rs *Rules) Domain(name string) *Domain { return rs.domains[name] }

// Has reports whether a domain has that Name.
func (rs *Rules) Has(name string) bool {
	for _, d := range rs.domains {
		if d.Name == name {
			return true
		}
	}
	return false
}

// Domain is one tree of descriptors.
type Domain struct {
	// Name stands where a route's would.
	Name string
	root node
	// overridden is the activity of all the limits that descriptors bring with them.
	overridden limits.Activity
}

// Rule is a `rate_limit`.
type Rule struct {
	// Limit is nil if it is unlimited.
	Limit *limits.Rule
	Unit  Unit
	// Name is the file's own, which Replaces lists.
	Name      string
	Replaces  []string
	QuotaMode bool
	Metadata  map[string]any
}

// Entry is one pair of a descriptor.
type Entry struct{ Key, Value string }

type node struct {
	rule *Rule
	// counted is set if each value that leads here has its own counter.
	counted bool
	// children has those for a key alone under an empty value. wildcards repeats those with a *, in the order of the file.
	children  map[Entry]*node
	wildcards map[string][]wildcard
}

type wildcard struct {
	parts []string
	*node
}

// adopt returns false if there is such a child already.
func (n *node) adopt(key, value string, child *node) bool {
	if n.children == nil {
		n.children, n.wildcards = map[Entry]*node{}, map[string][]wildcard{}
	}
	if n.children[Entry{key, value}] != nil {
		return false
	}
	if n.children[Entry{key, value}] = child; strings.Contains(value, "*") {
		n.wildcards[key] = append(n.wildcards[key], wildcard{strings.Split(value, "*"), child})
	}
	return true
}

func (n *node) child(e Entry) *node {
	if exact := n.children[e]; exact != nil && e.Value != "" {
		return exact
	}
	for _, w := range n.wildcards[e.Key] {
		if w.matches(e.Value) {
			return w.node
		}
	}
	return n.children[Entry{Key: e.Key}]
}

func (w wildcard) matches(value string) bool {
	rest, found := strings.CutPrefix(value, w.parts[0])
	for _, part := range w.parts[1 : len(w.parts)-1] {
		if found {
			_, rest, found = strings.Cut(rest, part)
		}
	}
	return found && strings.HasSuffix(rest, w.parts[len(w.parts)-1])
}

// Match returns the rule that a descriptor's last entry reaches, or nil, and the values of its key. It never goes back to try
// another branch.
func (d *Domain) Match(entries []Entry) (rule *Rule, key []string) {
	at := &d.root
	for _, e := range entries {
		if at = at.child(e); at == nil {
			return nil, nil
		}
		if at.counted {
			key = append(key, e.Value)
		}
	}
	return at.rule, key
}

// Override is Match for a descriptor that brings its own limit. The rule is nil for a unit that is not known.
func (d *Domain) Override(entries []Entry, count int64, unit Unit) (rule *Rule, key []string) {
	if periods[unit] == "" {
		return nil, nil
	}
	var selectors selector.List
	for _, e := range entries {
		key, selectors = append(key, e.Key, e.Value), append(selectors, selector.Selector{Kind: selector.Entry}, selector.Selector{Kind: selector.Entry, Name: e.Key})
	}
	rule = &Rule{Limit: limits.NewTally(d.Name, selectors, count, periods[unit]), Unit: unit}
	rule.Limit.Activity = &d.overridden
	return rule, key
}
