package limits

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
)

const (
	idPrefix = "id:"
	// maxLabel bounds what is kept of a key's values.
	maxLabel = 200
)

// Subject is one of a rule's counters, as operators name it.
type Subject struct {
	Key     selector.Key
	Variant string
	// Label is the key's values, or empty if those are unknown or must not be shown.
	Label string
}

// ID returns a name for the subject that shows none of its values, and that Rule.Subject takes.
func (s Subject) ID() string {
	return strings.TrimSuffix(idPrefix+hex.EncodeToString(s.Key[:])+":"+s.Variant, ":")
}

// values appends those of the request's key, and reports whether it has them all.
func (r *Rule) values(values []string, req *gate.Request) ([]string, bool) {
	for _, s := range r.Key {
		var value string
		if s.Kind == selector.IP {
			value = selector.Subscriber(req.Record.Client, r.IPv6Prefix)
		} else {
			value = s.Value(req)
		}
		if value == "" {
			return nil, false
		}
		values = append(values, value)
	}
	return values, true
}

// subject finds the counter of a key's values, which are empty for requests that have none.
func (r *Rule) subject(values []string, tier string, address netip.Addr) Subject {
	s := Subject{Key: selector.NewKey(r.namespace, values...)}
	if s.Variant = r.keys[s.Key]; s.Variant != "" {
		return s
	}
	for _, bits := range r.lengths {
		if network, err := address.Prefix(bits); err == nil && r.networks[network] != "" {
			s.Variant = r.networks[network]
			return s
		}
	}
	if _, listed := r.Tiers[tier]; listed {
		// A consumer keeps their count from one tier to the next. Any other key may have callers of several at once.
		if s.Variant = tierVariant + tier; !r.Key.Has(selector.Consumer) || len(values) == 0 {
			s.Key = selector.NewKey(r.namespace+"/"+s.Variant, values...)
		}
	}
	return s
}

// label is empty for values that may be secret, or that a terminal would not show as they are.
func (r *Rule) label(values []string) string {
	label := strings.Join(values, ",")
	if len(label) > maxLabel || !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl) {
		return ""
	}
	for i, value := range values {
		switch s := r.Key[i]; s.Kind {
		case selector.Cookie:
			return ""
		case selector.Header, selector.Query, selector.Param, selector.Claim, selector.Entry:
			if secret.InHeader(s.Name, value) && s.Name != "sub" || strings.EqualFold(s.Name, "session") {
				return ""
			}
		}
	}
	return strings.Clone(label)
}

// split reads a key's values, which are separated by commas if it has several.
func (r *Rule) split(text string) (values []string, address netip.Addr, err error) {
	if values = strings.SplitN(text, ",", max(1, len(r.Key))); text == "" {
		return nil, address, nil
	}
	if len(r.Key) == 0 {
		return nil, address, fmt.Errorf("%s has one counter for all callers, so it takes no key", r.Name)
	}
	for i := range values {
		if values[i] = strings.TrimSpace(values[i]); r.Key[i].Kind == selector.Path && values[i] != "" {
			values[i] = r.Key[i].Value(&gate.Request{Path: values[i]})
		} else if r.Key[i].Kind == selector.Model {
			values[i] = strings.ToLower(values[i])
		}
		if r.Key[i].Kind != selector.IP {
			continue
		}
		network, err := units.ParseNetwork(values[i])
		if address = network.Addr(); err != nil || !network.IsSingleIP() && (address.Is4() || network.Bits() < r.IPv6Prefix) {
			return nil, address, fmt.Errorf("the key of %s is %s, and this has no address there", r.Name, r.Key)
		}
		values[i] = selector.Subscriber(address, r.IPv6Prefix)
	}
	if len(values) != len(r.Key) || slices.Contains(values, "") {
		return nil, address, fmt.Errorf("the key of %s is %s; give a value for each, separated by commas", r.Name, r.Key)
	}
	return values, address, nil
}

// parseSubject reads a key's values or an ID, for a caller of no tier.
func (r *Rule) parseSubject(text string) (Subject, error) {
	return r.Subject(text, func(string) string { return "" })
}

// Subject reads a key's values or an ID. Empty text is the counter of a limit without a key, or of the requests that
// lack it. tierOf is given the consumer in the key, if there is one.
func (r *Rule) Subject(text string, tierOf func(consumer string) string) (Subject, error) {
	if rest, isID := strings.CutPrefix(text, idPrefix); isID {
		digits, variant, _ := strings.Cut(rest, ":")
		if key, err := hex.DecodeString(digits); err == nil && len(key) == len(selector.Key{}) {
			return Subject{Key: selector.Key(key), Variant: cmp.Or(r.keys[selector.Key(key)], variant)}, nil
		}
	}
	values, address, err := r.split(text)
	if err != nil {
		return Subject{}, err
	}
	var consumer string
	if i := slices.IndexFunc(r.Key, func(s selector.Selector) bool { return s.Kind == selector.Consumer }); i >= 0 && len(values) > 0 {
		consumer = values[i]
	}
	subject := r.subject(values, tierOf(consumer), address)
	subject.Label = r.label(values)
	return subject, nil
}
