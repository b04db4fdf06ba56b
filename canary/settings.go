package canary

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
)

// Settings is an upstream's `canary`.
type Settings struct {
	Baseline string `yaml:"baseline" doc:"The release that serves a tag which this upstream lacks. Required."`
	// Weights are relative. Left out, the baseline takes everything.
	Weights map[string]Weight `yaml:"weights" doc:"Relative shares of users, by release. Default: all to the baseline."`
	Sticky  []Sticky          `yaml:"sticky" doc:"Selectors that identify a user, or none to split request by request. Default: consumer."`
}

// Weight is a release's share of users, relative to the other weights.
type Weight float64

var weightForm = regexp.MustCompile(`^(\d{1,9}(?:\.\d{1,9})?)\s*%?$`)

// UnmarshalText reads 5, 0.5 or 5%.
func (w *Weight) UnmarshalText(text []byte) error {
	match := weightForm.FindSubmatch(text)
	if match == nil {
		return errors.New("is not a weight; write a number from 0 up, such as 95 or 0.5")
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	*w = Weight(value)
	return err
}

// Sticky is a selector, or `none` to split request by request.
type Sticky struct {
	selector.Selector
	none bool
}

// UnmarshalText reads `none` or a selector.
func (s *Sticky) UnmarshalText(text []byte) error {
	if s.none = strings.EqualFold(string(text), "none"); s.none {
		return nil
	}
	return s.Selector.UnmarshalText(text)
}

// Selectors returns the selectors of the sticky key.
func (s Settings) Selectors() selector.List {
	if len(s.Sticky) == 0 {
		return selector.List{{Kind: selector.Consumer}}
	}
	var list selector.List
	for _, sticky := range s.Sticky {
		if !sticky.none {
			list = append(list, sticky.Selector)
		}
	}
	return list
}

func (s Settings) perRequest() bool {
	return slices.ContainsFunc(s.Sticky, func(sticky Sticky) bool { return sticky.none })
}

// Check reports what is wrong with the settings, given the names of the upstream's releases.
func (s Settings) Check(at *check.Field, releases []string) {
	if at.Require("baseline", "stable") && !slices.Contains(releases, s.Baseline) {
		at.Key("baseline").NoSuch("release", s.Baseline, slices.Values(releases))
	}
	weights := at.Key("weights")
	var total, percentTotal Weight
	for _, name := range slices.Sorted(maps.Keys(s.Weights)) {
		if !slices.Contains(releases, name) {
			weights.Key(name).KeyErrorf("no release is named %s%s", check.Quote(name), at.DidYouMean(name, slices.Values(releases)))
		}
		total += s.Weights[name]
		if strings.Contains(weights.Key(name).Word(), "%") {
			percentTotal += s.Weights[name]
		}
	}
	_, baselineListed := s.Weights[s.Baseline]
	switch {
	case !weights.Present():
	case total == 0:
		weights.Errorf("every weight is 0, so no release would serve; give one a weight above 0")
	case !baselineListed && slices.Contains(releases, s.Baseline):
		// `weights: {v2: 5}` reads as 5%, and would send everyone to v2.
		weights.Errorf("the baseline %s has no weight; weights are relative, so give it one, even 0", check.Quote(s.Baseline))
	case percentTotal > 0 && (total < 99.5 || total > 100.5):
		weights.Errorf("the percentages add up to %g, not 100", total)
	}
	if sticky := at.Key("sticky"); sticky.Present() && len(s.Sticky) == 0 {
		sticky.Errorf("is empty; give a selector or `none`, or remove the key")
	}
	if s.perRequest() && len(s.Sticky) > 1 {
		at.Key("sticky").Errorf(`"none" cannot be combined with selectors`)
	}
}

// Previewer is an entry of `preview`: a consumer, a network, or `anyone`.
type Previewer struct {
	units.Network
	Consumer string
	anyone   bool
}

var looksLikeNetwork = regexp.MustCompile(`^[\d.]+(/.*)?$|^[0-9a-fA-F]*:[0-9a-fA-F]*:`)

// UnmarshalText does not take a mistyped network for a consumer's name.
func (p *Previewer) UnmarshalText(text []byte) error {
	if looksLikeNetwork.Match(text) && bytes.ContainsAny(text, ".:") {
		return p.Network.UnmarshalText(text)
	}
	if p.anyone = strings.EqualFold(string(text), "anyone"); !p.anyone {
		p.Consumer = string(text)
	}
	return nil
}

func (p Previewer) includes(rec *record.Record) bool {
	return p.anyone || p.Contains(rec.Client) || p.Consumer != "" && p.Consumer == rec.Consumer
}
