package gateway

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/policy"
	"github.com/tidegate/tidegate/internal/retry"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/internal/upstream"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/descriptor"
	"github.com/tidegate/tidegate/limits/llm"
	"github.com/tidegate/tidegate/limits/llm/provider"
	"github.com/tidegate/tidegate/limits/protect"
	"github.com/tidegate/tidegate/limits/shed"
	"github.com/tidegate/tidegate/routes"
)

// snapshot is one revision of the settings, ready to serve. It never changes once committed. In each type
// here, Prepare fills the first group of fields and Commit the second.
type snapshot struct {
	listeners []*listener
	routes    map[string]*route
	services  map[string]*service
	rules     map[string]*limits.Rule
	// descriptors is nil without `rls`.
	descriptors *descriptor.Rules
	trusted     units.Networks
	dns         upstream.DNS
	protect     protect.Settings
	fastPaths   config.FastPaths
	llm         llm.Shared
	lanes       *canary.Lanes
	directory   *auth.Directory
	issuers     auth.Issuers
	// keyHeaders is every header in which some route takes an API key.
	keyHeaders []string
	// waiting is set while a node of a fleet has no routes.
	waiting bool

	revision uint64
	// breakers and shedders have all that there are, by name.
	breakers map[string]*breaker.Breaker
	shedders map[string]*shed.Shedder
	// httpsPort is that of the first listener with TLS.
	httpsPort string
}

type listener struct {
	listen.Settings
	table  *routes.Table
	serves map[string]bool
	// guarded is false if no route here has anything that another reading of a path could get past.
	guarded bool
	// guardHeaders has the headers that such routes match on, by their dashed names.
	guardHeaders  map[string]string
	routesByModel bool
	// redirects is true if cleartext requests are sent to HTTPS.
	redirects bool
	tls       *listen.TLS

	managed   *listen.Managed
	tlsConfig *tls.Config
}

type route struct {
	config.Route
	name    string
	pattern routes.Pattern
	// methods is empty on an open route.
	methods    []auth.Method
	keyHeaders []string
	cors       *edit.CORS
	policy     *policy.Policy
	rules      limits.Rules
	// service is nil if the gateway answers by itself: with fixed, or else with a redirect.
	service   *service
	fixed     *edit.Answer
	fallbacks map[config.Trouble]*fallback
	// budget names one of its limits on tokens or money that is no mere shadow, if it has any.
	budget string

	// guards protect the node, and identify and let in the caller, before a release is assigned; gates are the limits, after.
	guards, gates gate.Chain
	// streamRules is those of its rules that count within a gRPC call.
	streamRules limits.Rules
	breaker     *breaker.Breaker
	// verdicts is how many a request usually gets.
	verdicts int
}

func (r *route) timeout() time.Duration {
	if r.callsModels() {
		return r.Timeout.Or(generationTimeout)
	}
	return r.Timeout.Or(defaultTimeout)
}

// callsModels reports whether its upstream has `llm`. Then so have those of its fallbacks.
func (r *route) callsModels() bool { return r != nil && r.service != nil && r.service.provider != nil }

// service is an entry under `upstreams`.
type service struct {
	name     string
	settings config.Upstream
	tls      upstream.TLS
	splitter *canary.Splitter
	releases map[string]*release
	rollout  *rollout.Plan
	// provider is nil without `llm`.
	provider *provider.Provider

	witness *rollout.Witness
	shedder *shed.Shedder
	budget  *retry.Budget
	outputs *llm.Outputs
	// mirrored is nil without a mirror.
	mirrored *mirrorTally
}

// selectors returns all that the upstream reads of a request.
func (s *service) selectors() selector.List {
	return slices.Concat(s.settings.Canary.Selectors(), s.settings.Hash)
}

type release struct {
	name string
	// tagged is false for the one release of an upstream that names none.
	tagged    bool
	endpoints []upstream.Member

	pool    *upstream.Pool
	breaker *breaker.Breaker
	// accounts is nil without `llm`, and modelBreakers unless that asks for them.
	accounts      *provider.Accounts
	modelBreakers *modelBreakers
	// gates are passed for each attempt.
	gates gate.Chain
}

func emptySnapshot() *snapshot {
	return &snapshot{
		breakers: map[string]*breaker.Breaker{}, shedders: map[string]*shed.Shedder{},
		routes: map[string]*route{}, services: map[string]*service{}, rules: map[string]*limits.Rule{}, directory: auth.NewDirectory(), lanes: canary.NewLanes(nil),
	}
}
