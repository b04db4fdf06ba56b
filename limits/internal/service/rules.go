package service

import (
	"crypto/tls"
	"maps"
	"os"
	"slices"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/internal/yamldoc"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/global"
	"github.com/tidegate/tidegate/limits/shed"
)

// settings has the keys of the gateway's file that mean something within a service.
type settings struct {
	Fleet          units.Fleet                `yaml:"fleet"`
	Redis          global.Settings            `yaml:"redis"`
	TrustedProxies units.Networks             `yaml:"trusted_proxies"`
	Consumers      map[string]consumer        `yaml:"consumers"`
	Limits         map[string]limits.Settings `yaml:"limits"`
	Shed           *shed.Settings             `yaml:"shed"`
}

type consumer struct {
	Groups   []string        `yaml:"group"`
	Tier     string          `yaml:"tier"`
	Priority record.Priority `yaml:"priority"`
}

// rules is one version of the settings, ready to apply. It never changes once in use.
type rules struct {
	settings
	redisTLS *tls.Config
	named    map[string]*limits.Rule
}

// parse returns an error that lists every mistake, with its line.
func parse(text string) (*rules, error) {
	r, report := &rules{named: map[string]*limits.Rule{}}, check.NewReport("rules")
	at := yamldoc.Decode([]byte(text), &r.settings, report, yamldoc.Options{Env: os.LookupEnv})
	if at == nil {
		return nil, report.Err()
	}
	r.redisTLS = r.Redis.Load(at.Key("redis"), &files.Loader{Read: os.ReadFile})
	for _, name := range slices.Sorted(maps.Keys(r.Limits)) {
		field := at.Key("limits").Key(name)
		field.CheckName()
		if r.named[name] = limits.NewRule(name, r.Limits[name], field); r.named[name].IsBudget() {
			field.Key("unit").Errorf("%s is counted only by the gateway, which reads the calls to models", field.Key("unit").Word())
		}
	}
	if r.Shed != nil {
		if r.Shed.Check(at.Key("shed")); r.Shed.Pool != "" {
			at.Key("shed").Key("pool").KeyErrorf(`"pool" has no effect in a service, which has one shedder`)
		}
	}
	return r, report.Err()
}
