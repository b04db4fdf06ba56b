package sentinel

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/limits"
)

// hotspot is what makes a limit count each value of an argument by itself.
type hotspot struct {
	index int
	// extra is what a bucket holds above the threshold.
	extra float64
	items []specificItem
}

type specificItem struct {
	value     string
	threshold float64
}

// params says where a request has each argument. Those with no resource are for all.
type params map[argument]selector.Selector

type argument struct {
	resource string
	index    int
}

var paramForm = regexp.MustCompile(`(?s)^(?:(.+)#)?(-?\d{1,9})=(.*)$`)

func parseParams(flags []string) (params, error) {
	all := params{}
	for _, flag := range flags {
		parts := paramForm.FindStringSubmatch(flag)
		if parts == nil {
			return nil, fmt.Errorf("--param %q is not like 0=query:id, or /goods#0=query:id for one resource", flag)
		}
		var s selector.Selector
		if err := s.UnmarshalText([]byte(parts[3])); err != nil {
			return nil, fmt.Errorf("--param %q: %q %w", flag, parts[3], err)
		}
		index, _ := strconv.Atoi(parts[2]) // the form has only what fits
		if _, repeated := all[argument{parts[1], index}]; repeated {
			return nil, fmt.Errorf("--param %q is for the same argument as an earlier one", flag)
		}
		all[argument{parts[1], index}] = s
	}
	return all, nil
}

func (p params) selectorFor(l limit) (selector.Selector, bool) {
	if s, found := p[argument{l.name, l.hotspot.index}]; found {
		return s, true
	}
	s, found := p[argument{"", l.hotspot.index}]
	return s, found
}

// addKey says what a limit has a counter for each of.
func (d *draft) addKey(l limit, match match, e *entry) error {
	if l.hotspot == nil {
		if l.regex {
			e.set("key", "path")
			e.note("Each path that matches is a resource, with a counter of its own.")
		}
		return nil
	}
	s, found := d.params.selectorFor(l)
	switch {
	case l.regex:
		return errors.New("it is a hotspot rule for a pattern of resources; name each of them")
	case !found:
		return fmt.Errorf("it counts by argument %[1]d of a call; say where a request has that, as in --param %[1]d=query:id", l.hotspot.index)
	case s.Kind == selector.Param && !slices.Contains(match.params, s.Name):
		return fmt.Errorf("--param selects {%s}, which its route's path does not have", s.Name)
	}
	e.set("key", value(selector.List{s}.String()))
	e.set("on_missing_key", "skip")
	if !l.concurrent && !l.paced {
		e.note("Sentinel refills a value's bucket once each period, and Tidegate evenly.")
	}
	return nil
}

// addExceptions adds a hotspot rule's specific items to its named entry. Of two for one value, the later counts.
func (d *draft) addExceptions(l limit, e *entry) {
	if l.hotspot == nil {
		return
	}
	s, _ := d.params.selectorFor(l)
	keys, seen := limits.Builtin(e.name, selector.List{s}, limits.Policy{}), map[selector.Key]bool{}
	for _, item := range slices.Backward(l.hotspot.items) {
		amount, err := l.amount(item.threshold)
		subject, unusable := keys.Subject(item.value, func(string) string { return "" })
		if err == nil && (unusable != nil || strings.TrimSpace(item.value) == "") {
			err = fmt.Errorf("it is not a value that %s can have", selector.List{s})
		}
		if err != nil {
			d.leaveOut(inPart(fmt.Sprintf("the item %q", item.value), err))
			continue
		}
		// A value that may be a secret, or that would not be read back as it is, goes by its digest.
		if subject.Label != item.value && s.Kind != selector.IP {
			subject = limits.Subject{Key: selector.NewKey(e.name, item.value)}
			item.value = subject.ID()
		}
		if !seen[subject.Key] {
			seen[subject.Key], e.except = true, append(e.except, field{key(item.value), inline(amount)})
		}
	}
	slices.Reverse(e.except)
}
