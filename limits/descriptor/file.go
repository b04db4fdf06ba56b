package descriptor

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/yamldoc"
	"github.com/tidegate/tidegate/limits"
)

// file is one in the format of envoyproxy/ratelimit.
type file struct {
	Domain      string  `yaml:"domain"`
	Descriptors []entry `yaml:"descriptors"`
}

type entry struct {
	Key            yamldoc.Verbatim `yaml:"key"`
	Value          yamldoc.Verbatim `yaml:"value"`
	RateLimit      *rateLimit       `yaml:"rate_limit"`
	ShadowMode     bool             `yaml:"shadow_mode"`
	QuotaMode      bool             `yaml:"quota_mode"`
	ShareThreshold bool             `yaml:"share_threshold"`
	Metadata       yamldoc.JSON     `yaml:"metadata"`
	Descriptors    []entry          `yaml:"descriptors"`
	// These ask for a caller's values in the names of metrics, which would be unbounded. The keys refused most are kept for every rule.
	DetailedMetric bool `yaml:"detailed_metric"`
	ValueToMetric  bool `yaml:"value_to_metric"`
}

type rateLimit struct {
	Unit            Unit             `yaml:"unit"`
	RequestsPerUnit int64            `yaml:"requests_per_unit"`
	Unlimited       bool             `yaml:"unlimited"`
	Name            yamldoc.Verbatim `yaml:"name"`
	Replaces        []struct {
		Name string `yaml:"name"`
	} `yaml:"replaces"`
}

// Unit is the length of a window.
type Unit string

var periods = map[Unit]limits.Per{
	"second": limits.PerSecond, "minute": "minute", "hour": "hour", "day": "day", "week": limits.Per7Days, "month": limits.Per30Days, "year": limits.Per365Days,
}

// Choices lists the units.
func (Unit) Choices() []string {
	return []string{"second", "minute", "hour", "day", "week", "month", "year"}
}

// add enters a file's rules, and reports what is wrong with them.
func (rs *Rules) add(content []byte, report *check.Report, merge bool) {
	var f file
	at := yamldoc.Decode(content, &f, report, yamldoc.Options{Foreign: true})
	if at == nil || !at.Require("domain", "mesh") {
		return
	}
	d := rs.domains[f.Domain]
	if d == nil {
		d = &Domain{Name: NamePrefix + escape(f.Domain, "")}
		rs.domains[f.Domain] = d
	} else if !merge {
		at.Key("domain").Errorf("another file also has the domain %s; set `rls.merge_domains` to use both", at.Key("domain").Word())
		return
	}
	rs.addLevel(&d.root, f.Descriptors, at.Key("descriptors"), d.Name+"/", nil)
}

// addLevel is given the start of the names of its rules, and the entries above it whose values each get a counter.
func (rs *Rules) addLevel(parent *node, entries []entry, list *check.Field, above string, key selector.List) {
	for i, e := range entries {
		at, value := list.Index(i), string(e.Value)
		if !at.Require("key", "remote_address") {
			continue
		}
		wild := strings.Contains(value, "*")
		child := &node{counted: value == "" || wild && !e.ShareThreshold}
		switch {
		case e.Key == "":
			at.Key("key").Errorf("is empty")
		case e.Key == OwnLimitKey && !strings.HasSuffix(above, ","):
			at.Key("key").Errorf("%s is how a descriptor names one of the gateway's own limits, so no rule can start with it", at.Key("key").Word())
		case e.ShareThreshold && !wild:
			at.Key("share_threshold").KeyErrorf(`"share_threshold" needs a * in the value`)
		case !parent.adopt(string(e.Key), value, child):
			at.Key("key").Errorf("an earlier descriptor at this level has the same key and value")
		}
		own, name := key, above+nameOf(string(e.Key), value)
		if child.counted {
			own = append(slices.Clip(own), selector.Selector{Kind: selector.Entry, Name: string(e.Key)})
		}
		if e.RateLimit != nil {
			child.rule = e.rule(name, own, at)
			if child.rule.Limit != nil {
				rs.limits = append(rs.limits, child.rule.Limit)
			}
		}
		rs.addLevel(child, e.Descriptors, at.Key("descriptors"), name+",", own)
	}
}

func (e entry) rule(name string, key selector.List, at *check.Field) *Rule {
	given, field := e.RateLimit, at.Key("rate_limit")
	r := &Rule{Name: string(given.Name), Unit: given.Unit, QuotaMode: e.QuotaMode}
	if e.Metadata != "" && json.Unmarshal([]byte(e.Metadata), &r.Metadata) != nil {
		at.Key("metadata").Errorf("expected `key: value` entries")
	}
	for i, other := range given.Replaces {
		if item := field.Key("replaces").Index(i); item.Require("name", "NAME") && other.Name == r.Name {
			item.Key("name").Errorf("a limit cannot replace itself")
		}
		r.Replaces = append(r.Replaces, other.Name)
	}
	switch count := field.Key("requests_per_unit"); {
	case given.Unlimited && field.Key("unit").Present():
		field.Key("unit").KeyErrorf(`"unit" cannot be used with ` + "`unlimited`; keep one of them")
	case given.Unlimited || !field.Require("unit", "minute"):
	case given.RequestsPerUnit < 0 || given.RequestsPerUnit > math.MaxUint32:
		count.Errorf("%s is out of range: it is from 0 to %d", count.Word(), uint32(math.MaxUint32))
	default:
		if r.Limit = limits.NewTally(name, key, given.RequestsPerUnit, periods[given.Unit]); e.ShadowMode {
			r.Limit.Mode = limits.Shadow
		}
	}
	return r
}
