// Package config defines the settings file, reads it and watches it. The types of its sections belong to the
// packages that use them.
package config

import (
	"reflect"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/internal/upstream"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/global"
	"github.com/tidegate/tidegate/limits/shed"
	"github.com/tidegate/tidegate/routes"
	"github.com/tidegate/tidegate/telemetry"
)

// Settings is the whole file.
type Settings struct {
	Listen         []listen.Settings         `yaml:"listen"`
	Connections    listen.Limits             `yaml:"connections"`
	Drain          listen.Drain              `yaml:"drain"`
	DNS            upstream.DNS              `yaml:"dns"`
	DataDir        string                    `yaml:"data_dir"`
	Source         Source                    `yaml:"source"`
	Fleet          Fleet                     `yaml:"fleet"`
	TrustedProxies units.Networks            `yaml:"trusted_proxies"`
	AccessLog      telemetry.LogTarget       `yaml:"access_log"`
	Preview        []canary.Previewer        `yaml:"preview"`
	Admin          Admin                     `yaml:"admin"`
	Redis          global.Settings           `yaml:"redis"`
	NATS           broker.Settings           `yaml:"nats"`
	Tracing        telemetry.TracingSettings `yaml:"tracing"`

	Consumers
	ConsumersFile string                `yaml:"consumers_file"`
	JWT           []auth.IssuerSettings `yaml:"jwt"`
	AuthFailures  AuthFailures          `yaml:"auth_failures"`

	Limits    map[string]limits.Settings `yaml:"limits"`
	Upstreams map[string]Upstream        `yaml:"upstreams"`
	Routes    map[string]Route           `yaml:"routes"`
}

// Consumers is the `consumers` section, and the whole of a `consumers_file`.
type Consumers struct {
	Consumers map[string]auth.Consumer `yaml:"consumers"`
}

// AuthFailures is the token bucket that each address's failed authentications are charged to.
type AuthFailures struct {
	Rate  units.Rate `yaml:"rate"`
	Burst int64      `yaml:"burst"`
}

// Admin is the `admin` section.
type Admin struct {
	Listen listen.Address `yaml:"listen"`
	// Token has the role and the name admin.
	Token  auth.Token                    `yaml:"token"`
	Tokens map[string]auth.TokenSettings `yaml:"tokens"`
	TLS    *files.KeyPair                `yaml:"tls"`
	// Hosts is the public names by which the listener is reached.
	Hosts []routes.Host `yaml:"hosts"`
}

// Upstream is one entry under `upstreams`. It has either endpoints or releases.
type Upstream struct {
	Release
	Releases map[string]Release   `yaml:"releases"`
	Canary   canary.Settings      `yaml:"canary"`
	TLS      upstream.TLSSettings `yaml:"tls"`
	Shed     *shed.Settings       `yaml:"shed"`
	Breaker  *breaker.Settings    `yaml:"breaker"`
}

// Release is one version of an upstream.
type Release struct {
	Endpoints []upstream.Endpoint `yaml:"endpoints"`
}

// Route is one entry under `routes`. It has one of an upstream, a redirect and a reply.
type Route struct {
	Match        routes.Match       `yaml:"match"`
	Auth         []auth.Method      `yaml:"auth"`
	KeyHeader    edit.HeaderName    `yaml:"key_header"`
	Allow        *auth.Allow        `yaml:"allow"`
	Limits       []string           `yaml:"limits"`
	CORS         *edit.CORSSettings `yaml:"cors"`
	ReplyHeaders edit.Headers       `yaml:"reply_headers"`

	Upstream string         `yaml:"upstream"`
	Redirect *edit.Redirect `yaml:"redirect"`
	Reply    *edit.Reply    `yaml:"reply"`

	// These need an upstream.
	StripPrefix    bool           `yaml:"strip_prefix"`
	Rewrite        edit.Rewrite   `yaml:"rewrite"`
	RequestHeaders edit.Headers   `yaml:"request_headers"`
	Compress       bool           `yaml:"compress"`
	MaxBody        units.Size     `yaml:"max_body"`
	Timeout        units.Duration `yaml:"timeout"`
	IdleTimeout    units.Duration `yaml:"idle_timeout"`
}

// planned lists the keys that are refused by name because nothing acts on them yet.
var planned = map[reflect.Type][]string{
	reflect.TypeFor[Settings]():        {"rls"},
	reflect.TypeFor[auth.Consumer]():   {"priority"},
	reflect.TypeFor[Upstream]():        {"health", "llm"},
	reflect.TypeFor[Route]():           {"priority", "retries"},
	reflect.TypeFor[canary.Settings](): {"rollout", "goals"},
	reflect.TypeFor[shed.Settings]():   {"pool", "min", "max"},
	reflect.TypeFor[limits.Settings](): {
		"tiers", "on_store_failure", "exact", "mode", "quota", "per", "zone", "concurrency", "when", "unit",
	},
}
