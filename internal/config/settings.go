// Package config defines the settings file, reads it and watches it. The types of its sections belong to the
// packages that use them.
package config

import (
	"crypto/tls"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/canary/attribution"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/policy"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/retry"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/internal/upstream"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/global"
	"github.com/tidegate/tidegate/limits/llm"
	"github.com/tidegate/tidegate/limits/protect"
	"github.com/tidegate/tidegate/limits/shed"
	"github.com/tidegate/tidegate/routes"
	"github.com/tidegate/tidegate/telemetry"
)

// Settings is the whole file.
type Settings struct {
	Listen         []listen.Settings         `yaml:"listen" doc:"Where traffic arrives: addresses or listeners. Default: :8080."`
	Connections    listen.Limits             `yaml:"connections" doc:"Bounds on callers' connections."`
	Protect        protect.Settings          `yaml:"protect" doc:"When the node refuses requests to save itself, or off. Default: when it is falling behind."`
	FastPaths      FastPaths                 `yaml:"fast_paths" doc:"Switches for the shortcuts toward callers and toward upstreams. Default: both are on."`
	Drain          listen.Drain              `yaml:"drain" doc:"How the node stops."`
	DNS            upstream.DNS              `yaml:"dns" doc:"How endpoints' names are looked up."`
	DataDir        string                    `yaml:"data_dir" doc:"The folder of what the node stores. Default: tidegate-data."`
	Source         Source                    `yaml:"source" doc:"Where the settings live. Default: file."`
	Fleet          units.Fleet               `yaml:"fleet" doc:"Prefixes Redis keys and NATS subjects and streams. Default: tidegate."`
	TrustedProxies units.Networks            `yaml:"trusted_proxies" doc:"Addresses and networks whose forwarded headers are believed. Default: none."`
	AccessLog      telemetry.LogTarget       `yaml:"access_log" doc:"stdout, stderr, off or a path. Default: stdout."`
	Preview        []canary.Previewer        `yaml:"preview" doc:"Who may ask for a release at weight 0: consumers, networks, or anyone. Default: nobody."`
	Attribution    attribution.Settings      `yaml:"attribution" doc:"How long users are kept for comparing releases and groups."`
	Admin          Admin                     `yaml:"admin" doc:"The admin listener, and who may use it."`
	Redis          global.Settings           `yaml:"redis" doc:"Where global limits are counted. Default: in this process."`
	NATS           broker.Settings           `yaml:"nats" doc:"What joins the nodes of a fleet. Default: an embedded server."`
	Tracing        telemetry.TracingSettings `yaml:"tracing" doc:"Where traces are sent. Default: nowhere."`
	RLS            *RLS                      `yaml:"rls" doc:"Envoy's rate limit service. Default: off."`

	// RedisTLS is worked out from Redis, and is nil for cleartext.
	RedisTLS *tls.Config

	Consumers
	ConsumersFile string                `yaml:"consumers_file" doc:"A watched file with more consumers. Default: none."`
	JWT           []auth.IssuerSettings `yaml:"jwt" doc:"Issuers whose tokens are accepted. Default: none."`
	AuthFailures  AuthFailures          `yaml:"auth_failures" doc:"The token bucket that each address's failed authentications are charged to."`

	LLM llm.Shared `yaml:"llm" doc:"The prices of language models, and bounds on the calls to them."`

	Limits    map[string]limits.Settings `yaml:"limits" doc:"Limits by name, for routes to use."`
	Upstreams map[string]Upstream        `yaml:"upstreams" doc:"The services behind the gateway, by name."`
	Routes    map[string]Route           `yaml:"routes" doc:"Routes by name. Their order does not matter."`
}

// FastPaths is the `fast_paths` section.
type FastPaths struct {
	Callers   *bool `yaml:"callers" doc:"Serve plain requests from the gateway's own loop, on new connections. Default: true."`
	Upstreams *bool `yaml:"upstreams" doc:"Speak to cleartext upstreams on the request's own goroutine. Default: true."`
}

// ForCallers reports whether that one is on.
func (f FastPaths) ForCallers() bool { return f.Callers == nil || *f.Callers }

// ForUpstreams reports whether that one is on.
func (f FastPaths) ForUpstreams() bool { return f.Upstreams == nil || *f.Upstreams }

// Consumers is the `consumers` section, and the whole of a `consumers_file`.
type Consumers struct {
	Consumers map[string]auth.Consumer `yaml:"consumers" doc:"Known callers, by name."`
}

// AuthFailures is the token bucket that each address's failed authentications are charged to.
type AuthFailures struct {
	Rate  units.Rate `yaml:"rate" doc:"How fast the bucket refills. Default: 1/s."`
	Burst int64      `yaml:"burst" doc:"The size of the bucket. Default: 30."`
}

// Admin is the `admin` section.
type Admin struct {
	Listen listen.Address `yaml:"listen" doc:"The admin listener's address. Default: 127.0.0.1:9901."`
	// Monitoring is empty if there is no such listener.
	Monitoring listen.Address `yaml:"monitoring" doc:"One more address, which serves only the probes and the metrics, in cleartext. Default: none."`
	// Token has the role and the name admin.
	Token  auth.Token                    `yaml:"token" doc:"A token with the name and the role admin. Default: one is generated."`
	Tokens map[string]auth.TokenSettings `yaml:"tokens" doc:"Named tokens, each with a role."`
	TLS    *files.KeyPair                `yaml:"tls" doc:"The listener's certificate and key. Default: cleartext."`
	// Hosts is the public names by which the listener is reached.
	Hosts []routes.Host `yaml:"hosts" doc:"The public names by which the listener is reached."`
}

// Upstream is one entry under `upstreams`. It has either endpoints or releases.
type Upstream struct {
	Release
	Releases map[string]Release   `yaml:"releases" doc:"Named releases, instead of endpoints. Two or more need canary."`
	Canary   canary.Settings      `yaml:"canary" doc:"How users are split between the releases and the groups of experiments."`
	TLS      upstream.TLSSettings `yaml:"tls" doc:"How https endpoints are verified, and a client certificate for them."`
	Shed     *shed.Settings       `yaml:"shed" doc:"Refuse what would only queue, with adaptive. Default: off."`
	Breaker  *breaker.Settings    `yaml:"breaker" doc:"A breaker for each release, for which {} takes the defaults. Default: off."`
	LLM      *llm.Settings        `yaml:"llm" doc:"The endpoints serve language models. Default: they do not."`
	upstream.Balancing
}

// Release is one version of an upstream.
type Release struct {
	Endpoints []upstream.Member `yaml:"endpoints" doc:"Where requests go, such as http://127.0.0.1:3000."`
}

// Route is one entry under `routes`. It has one of an upstream, a redirect and a reply.
type Route struct {
	Match        routes.Match       `yaml:"match" doc:"The requests that the route takes."`
	Auth         []auth.Method      `yaml:"auth" doc:"How callers prove who they are, of which any one will do. Default: none."`
	KeyHeader    edit.HeaderName    `yaml:"key_header" doc:"One more header in which an API key is taken. Default: none."`
	Allow        *auth.Allow        `yaml:"allow" doc:"Who may call. Default: anyone."`
	Policy       *policy.Settings   `yaml:"policy" doc:"A service that is asked about each request. Default: none."`
	Limits       []string           `yaml:"limits" doc:"Names of the limits to charge. Default: none."`
	CORS         *edit.CORSSettings `yaml:"cors" doc:"Answer preflights and replace the upstream's CORS headers. Default: off."`
	ReplyHeaders edit.Headers       `yaml:"reply_headers" doc:"Changes to the headers of every reply, refusals included."`

	Priority record.Priority `yaml:"priority" doc:"Who is served first under overload: critical, high, normal or low. Default: normal."`

	Upstream string         `yaml:"upstream" doc:"The name of the upstream to forward to."`
	Redirect *edit.Redirect `yaml:"redirect" doc:"Answer with a redirect, instead of forwarding."`
	Reply    *edit.Reply    `yaml:"reply" doc:"Answer with a fixed reply, instead of forwarding."`

	// These need an upstream.
	StripPrefix    bool              `yaml:"strip_prefix" doc:"Remove the matched prefix. Default: false."`
	Rewrite        edit.Rewrite      `yaml:"rewrite" doc:"Changes to the path and the host that the upstream gets."`
	RequestHeaders edit.Headers      `yaml:"request_headers" doc:"Changes to the headers that the upstream gets."`
	Compress       bool              `yaml:"compress" doc:"Compress replies with gzip. Default: false."`
	MaxBody        units.Size        `yaml:"max_body" doc:"The largest request body. Default: no limit."`
	Timeout        units.Duration    `yaml:"timeout" doc:"The longest wait for the reply's headers. Default: 60s, or 10m for a language model."`
	IdleTimeout    units.Duration    `yaml:"idle_timeout" doc:"How long a reply or a tunnel may pass no bytes. Default: 10m."`
	Retries        *retry.Settings   `yaml:"retries" doc:"How many times a failed request is tried again. Default: once, if its connection failed."`
	Breaker        *breaker.Settings `yaml:"breaker" doc:"A breaker for this route's requests alone. Default: off."`
	Fallbacks      []Fallback        `yaml:"fallback" doc:"What answers when the upstream cannot. Default: the gateway's error."`

	// These need an upstream with `llm`.
	Model string         `yaml:"model" doc:"The model to ask for, whichever the caller names. Default: the caller's."`
	Free  []llm.FreePath `yaml:"free" doc:"Paths that cannot be metered and that pass a budget, such as GET /v1/models. Default: none."`
}

// Fallback is one entry of a route's `fallback`. It has one of an upstream and a reply.
type Fallback struct {
	On       []Trouble   `yaml:"on" doc:"What it is for. Default: shed, breaker_open and failed."`
	Upstream string      `yaml:"upstream" doc:"The name of another upstream to forward to."`
	Reply    *edit.Reply `yaml:"reply" doc:"A fixed reply."`
}

// Trouble is what a fallback can be for.
type Trouble string

// The troubles.
const (
	Shed        Trouble = "shed"
	BreakerOpen Trouble = "breaker_open"
	Failed      Trouble = "failed"
	Limited     Trouble = "limited"
)

// Choices lists the troubles.
func (Trouble) Choices() []string {
	return []string{string(Shed), string(BreakerOpen), string(Failed), string(Limited)}
}
