package canary

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/units"
)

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
