package upstream

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
)

const maxWeight = 1_000_000

// Member is one entry of `endpoints`.
type Member struct {
	Endpoint Endpoint      `yaml:"url" doc:"The endpoint, such as http://127.0.0.1:3000."`
	Weight   int           `yaml:"weight" doc:"Its share of requests against the others, for each of its addresses. Default: 1."`
	Keys     []secret.Text `yaml:"api_key" doc:"The keys of this deployment of a language model. Default: those under llm."`
}

// UnmarshalShorthand reads an endpoint alone.
func (m *Member) UnmarshalShorthand(word string) error { return m.Endpoint.UnmarshalText([]byte(word)) }

// Check reports what is wrong with the entry.
func (m Member) Check(at *check.Field) {
	if m.Endpoint.Address == "" && at.Known() {
		at.Require("url", "http://127.0.0.1:3000")
	}
	if field := at.Key("weight"); field.Present() && (m.Weight < 1 || m.Weight > maxWeight) {
		field.Errorf("%s is out of range: a weight is from 1 to %d; remove the endpoint to send it nothing", field.Word(), maxWeight)
	}
}

// Balancing is the keys of an upstream that say how an address is chosen.
type Balancing struct {
	Hash      selector.List  `yaml:"hash" doc:"Selectors whose values keep to one address. Default: the less loaded of two."`
	SlowStart units.Duration `yaml:"slow_start" doc:"How long an address that is new or has recovered takes to get its full share. Default: no time."`
	Health    *Health        `yaml:"health" doc:"Check each address actively. Default: off."`
	Eject     Eject          `yaml:"eject" doc:"When an address that keeps failing is left out for a while, or off. Default: after 5 failures in a row, for 10s."`
}

// Eject is an upstream's `eject`.
type Eject struct {
	After int            `yaml:"after" doc:"The failures in a row that eject an address. Default: 5."`
	For   units.Duration `yaml:"for" doc:"The first pause, which doubles up to eight times that. Default: 10s."`
	off   bool
}

// UnmarshalShorthand reads `off`.
func (e *Eject) UnmarshalShorthand(word string) error {
	if e.off = strings.EqualFold(word, "off") || strings.EqualFold(word, "false"); !e.off {
		return errors.New("is not `off`, or entries such as { after: 5, for: 10s }")
	}
	return nil
}

// Health is an upstream's `health`.
type Health struct {
	Path      CheckPath      `yaml:"path" doc:"The path to GET. A 2xx or 3xx reply passes."`
	GRPC      bool           `yaml:"grpc" doc:"Use gRPC's health service instead."`
	Service   string         `yaml:"service" doc:"The gRPC service to ask about. Default: the whole server."`
	Host      string         `yaml:"host" doc:"The Host of a check. Default: the endpoint's."`
	Every     units.Duration `yaml:"every" doc:"The time between checks. Default: 5s."`
	Timeout   units.Duration `yaml:"timeout" doc:"How long a check may take. Default: 2s."`
	DownAfter int            `yaml:"down_after" doc:"The failed checks in a row that take an address out. Default: 2."`
	UpAfter   int            `yaml:"up_after" doc:"The passed checks in a row that bring it back. Default: 1."`
}

// CheckPath is the target of a health check.
type CheckPath string

// UnmarshalText takes a path as it will be sent.
func (p *CheckPath) UnmarshalText(text []byte) error {
	if _, err := url.ParseRequestURI(string(text)); err != nil || text[0] != '/' || strings.ContainsAny(string(text), "# ") {
		return errors.New("is not a path; write one like /healthz")
	}
	*p = CheckPath(text)
	return nil
}

// Check reports what is wrong with the settings.
func (b Balancing) Check(at *check.Field) {
	atLeastOne := func(field *check.Field, count int) {
		if field.Present() && count < 1 {
			field.Errorf("%s is too small; give 1 or more", field.Word())
		}
	}
	atLeastOne(at.Key("eject").Key("after"), b.Eject.After)
	if field := at.Key("hash"); field.Present() && len(b.Hash) == 0 {
		field.Errorf("is empty; give a selector, or remove the key")
	}
	h, at := b.Health, at.Key("health")
	if h == nil || !at.Known() {
		return
	}
	atLeastOne(at.Key("down_after"), h.DownAfter)
	atLeastOne(at.Key("up_after"), h.UpAfter)
	switch {
	case h.GRPC && h.Path != "":
		at.Key("path").KeyErrorf(`"path" cannot be used with ` + "`grpc`; keep one of them")
	case !h.GRPC && h.Service != "":
		at.Key("service").KeyErrorf(`"service" needs ` + "`grpc: true`")
	case !h.GRPC:
		at.Require("path", "/healthz")
	}
	if field := at.Key("host"); !httpguts.ValidHostHeader(h.Host) {
		field.Errorf("%s is not a host", field.Word())
	}
	if field := at.Key("every"); h.Every > 0 && time.Duration(h.Every) < 10*time.Millisecond {
		field.Errorf("%s is too short; give 10ms or more", field.Word())
	}
}
