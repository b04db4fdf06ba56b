// Package config defines the settings file, reads it and watches it. The types of its sections belong to the
// packages that use them.
package config

import (
	"reflect"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/internal/upstream"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/global"
	"github.com/tidegate/tidegate/limits/shed"
	"github.com/tidegate/tidegate/routes"
	"github.com/tidegate/tidegate/telemetry"
	"github.com/tidegate/tidegate/telemetry/events"
)

// Settings is the whole file.
type Settings struct {
	Listen         Address                   `yaml:"listen"`
	DataDir        string                    `yaml:"data_dir"`
	Source         Source                    `yaml:"source"`
	Fleet          Fleet                     `yaml:"fleet"`
	TrustedProxies units.Networks            `yaml:"trusted_proxies"`
	AccessLog      telemetry.LogTarget       `yaml:"access_log"`
	Preview        []canary.Previewer        `yaml:"preview"`
	Admin          Admin                     `yaml:"admin"`
	Redis          global.Settings           `yaml:"redis"`
	NATS           events.Settings           `yaml:"nats"`
	Tracing        telemetry.TracingSettings `yaml:"tracing"`

	Limits    map[string]limits.Settings `yaml:"limits"`
	Upstreams map[string]Upstream        `yaml:"upstreams"`
	Routes    map[string]Route           `yaml:"routes"`
}

// Admin is the `admin` section.
type Admin struct {
	Listen Address `yaml:"listen"`
	Token  Token   `yaml:"token"`
}

// Upstream is one entry under `upstreams`. It has either endpoints or releases.
type Upstream struct {
	Release
	Releases map[string]Release `yaml:"releases"`
	Canary   canary.Settings    `yaml:"canary"`
	Shed     *shed.Settings     `yaml:"shed"`
	Breaker  *breaker.Settings  `yaml:"breaker"`
}

// Release is one version of an upstream.
type Release struct {
	Endpoints []upstream.Endpoint `yaml:"endpoints"`
}

// Route is one entry under `routes`.
type Route struct {
	Match       routes.Match   `yaml:"match"`
	StripPrefix bool           `yaml:"strip_prefix"`
	Upstream    string         `yaml:"upstream"`
	Limits      []string       `yaml:"limits"`
	Timeout     units.Duration `yaml:"timeout"`
	IdleTimeout units.Duration `yaml:"idle_timeout"`
}

// planned lists the keys that are refused by name because nothing acts on them yet.
var planned = map[reflect.Type][]string{
	reflect.TypeFor[Settings]():        {"rls", "consumers"},
	reflect.TypeFor[Upstream]():        {"health", "llm"},
	reflect.TypeFor[Route]():           {"auth", "allow", "priority", "retries", "max_body"},
	reflect.TypeFor[canary.Settings](): {"rollout", "goals"},
	reflect.TypeFor[shed.Settings]():   {"pool", "min", "max"},
	reflect.TypeFor[limits.Settings](): {
		"tiers", "on_store_failure", "exact", "mode", "quota", "per", "zone", "concurrency", "when", "unit",
	},
}
