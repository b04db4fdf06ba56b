package record

import "net/http"

// Ending says who ended a request, in which phase, and why.
type Ending struct {
	// Status is what the caller was sent, or StatusClientLeft.
	Status int   `json:"status"`
	By     Party `json:"ended_by"`
	Phase  Phase `json:"phase"`
	// Reason is empty when the upstream's reply passed whole, whatever its status.
	Reason Reason `json:"reason,omitempty"`
	// Rule names the limit, upstream, release or route that the reason comes from.
	Rule string `json:"rule,omitempty"`
}

// StatusClientLeft is recorded, never sent, when the caller left before there was a reply.
const StatusClientLeft = 499

// Party is one of the three sides of a request.
type Party string

// The parties that can end a request.
const (
	Client   Party = "client"
	Gateway  Party = "gateway"
	Upstream Party = "upstream"
)

// Phase is how far a request had come.
type Phase string

// The phases, in order.
const (
	Routing    Phase = "routing"
	Admitting  Phase = "admitting"
	Connecting Phase = "connecting"
	Waiting    Phase = "waiting"
	Replying   Phase = "replying"
)

// Reason is a stable word for why a request did not get the upstream's whole reply.
type Reason string

// The reasons. Each has a row in Reasons and in docs/reasons.md.
const (
	BadRequest          Reason = "bad_request"
	BadProxyHeader      Reason = "bad_proxy_header"
	TLSFailed           Reason = "tls_failed"
	AmbiguousPath       Reason = "ambiguous_path"
	MissingKey          Reason = "missing_key"
	BadModelCall        Reason = "bad_model_call"
	Untranslatable      Reason = "untranslatable"
	NeverFits           Reason = "never_fits"
	UnpricedModel       Reason = "unpriced_model"
	Unmetered           Reason = "unmetered"
	ProviderThrottled   Reason = "provider_throttled"
	ProviderKeyRefused  Reason = "provider_key_refused"
	Unauthenticated     Reason = "unauthenticated"
	Forbidden           Reason = "forbidden"
	PolicyDenied        Reason = "policy_denied"
	PolicyRedirect      Reason = "policy_redirect"
	PolicyUnavailable   Reason = "policy_unavailable"
	CORSRefused         Reason = "cors_refused"
	NoRoute             Reason = "no_route"
	MethodNotAllowed    Reason = "method_not_allowed"
	HeadersTooSlow      Reason = "headers_too_slow"
	BodyStalled         Reason = "body_stalled"
	BodyTooLarge        Reason = "body_too_large"
	TargetTooLong       Reason = "target_too_long"
	RateLimited         Reason = "rate_limited"
	QuotaExhausted      Reason = "quota_exhausted"
	ConcurrencyLimited  Reason = "concurrency_limited"
	CostTooHigh         Reason = "cost_too_high"
	LimitUnavailable    Reason = "limit_unavailable"
	HeadersTooLarge     Reason = "headers_too_large"
	ClientLeft          Reason = "client_left"
	InternalError       Reason = "internal_error"
	UpstreamUnreachable Reason = "upstream_unreachable"
	UpstreamBroke       Reason = "upstream_broke"
	UpstreamFailed      Reason = "upstream_failed"
	GRPCFailed          Reason = "grpc_failed"
	Overloaded          Reason = "overloaded"
	BreakerOpen         Reason = "breaker_open"
	NoEndpoint          Reason = "no_endpoint"
	AuthUnavailable     Reason = "auth_unavailable"
	TooManyConnections  Reason = "too_many_connections"
	NoSettings          Reason = "no_settings"
	ShuttingDown        Reason = "shutting_down"
	UpstreamTimeout     Reason = "upstream_timeout"
)

// Meaning is what follows from a reason.
type Meaning struct {
	// Status is sent with the reason, unless the reply has already begun.
	Status int
	By     Party
	// Detail is the sentence that the caller reads.
	Detail string
}

// Reasons holds the meaning of every reason.
var Reasons = map[Reason]Meaning{
	BadRequest:          {http.StatusBadRequest, Client, "The request is malformed."},
	BadProxyHeader:      {http.StatusBadRequest, Client, "A connection from this address must start with a PROXY header."},
	TLSFailed:           {http.StatusBadRequest, Client, "The TLS handshake failed."},
	AmbiguousPath:       {http.StatusBadRequest, Gateway, "The path can be read in more than one way."},
	MissingKey:          {http.StatusBadRequest, Gateway, "The request lacks the value that a limit counts by."},
	BadModelCall:        {http.StatusBadRequest, Client, "The call to the model cannot be read."},
	Untranslatable:      {http.StatusBadRequest, Gateway, "The call cannot be carried over to the provider."},
	NeverFits:           {http.StatusBadRequest, Gateway, "The call needs more than a budget ever admits."},
	UnpricedModel:       {http.StatusBadRequest, Gateway, "The model has no price, so it cannot be charged to a budget in money."},
	Unmetered:           {http.StatusForbidden, Gateway, "The route has a limit on what a call uses, and this one cannot be metered."},
	ProviderThrottled:   {http.StatusTooManyRequests, Gateway, "The provider takes no more calls for now."},
	ProviderKeyRefused:  {http.StatusBadGateway, Upstream, "The provider does not accept the gateway's key."},
	Unauthenticated:     {http.StatusUnauthorized, Gateway, "The request has no valid credentials."},
	Forbidden:           {http.StatusForbidden, Gateway, "The caller is not allowed to use this route."},
	PolicyDenied:        {http.StatusForbidden, Gateway, "The route's policy does not allow the request."},
	PolicyRedirect:      {http.StatusFound, Gateway, "The route's policy sends the caller elsewhere first."},
	PolicyUnavailable:   {http.StatusServiceUnavailable, Gateway, "The route's policy cannot be checked at the moment."},
	CORSRefused:         {http.StatusForbidden, Gateway, "The origin, method or headers are not allowed across origins."},
	NoRoute:             {http.StatusNotFound, Gateway, "No route matches the request."},
	MethodNotAllowed:    {http.StatusMethodNotAllowed, Gateway, "The path does not take this method."},
	HeadersTooSlow:      {http.StatusRequestTimeout, Client, "The request's headers did not arrive in time."},
	BodyStalled:         {http.StatusRequestTimeout, Client, "The request's body stopped arriving."},
	BodyTooLarge:        {http.StatusRequestEntityTooLarge, Gateway, "The request's body is larger than the route takes."},
	TargetTooLong:       {http.StatusRequestURITooLong, Gateway, "The path and query are over 16 KiB."},
	RateLimited:         {http.StatusTooManyRequests, Gateway, "The caller is over a rate limit."},
	QuotaExhausted:      {http.StatusTooManyRequests, Gateway, "The caller has used up a quota."},
	ConcurrencyLimited:  {http.StatusTooManyRequests, Gateway, "The caller has too many requests in flight."},
	CostTooHigh:         {http.StatusRequestEntityTooLarge, Gateway, "The request costs more than a limit ever admits."},
	LimitUnavailable:    {http.StatusServiceUnavailable, Gateway, "A limit cannot be checked at the moment."},
	HeadersTooLarge:     {http.StatusRequestHeaderFieldsTooLarge, Gateway, "The headers are over 64 KiB."},
	ClientLeft:          {StatusClientLeft, Client, "The caller left before the reply was complete."},
	InternalError:       {http.StatusInternalServerError, Gateway, "The gateway failed."},
	UpstreamUnreachable: {http.StatusBadGateway, Upstream, "The gateway could not connect to the service."},
	UpstreamBroke:       {http.StatusBadGateway, Upstream, "The service broke off or sent an invalid reply."},
	UpstreamFailed:      {http.StatusBadGateway, Upstream, "The service answered with an error."},
	GRPCFailed:          {http.StatusBadGateway, Gateway, "The service did not answer the gRPC call over HTTP/2."},
	Overloaded:          {http.StatusServiceUnavailable, Gateway, "The service has more requests than it can handle."},
	BreakerOpen:         {http.StatusServiceUnavailable, Gateway, "The service is failing and is being given time to recover."},
	NoEndpoint:          {http.StatusServiceUnavailable, Upstream, "The service has no healthy address."},
	AuthUnavailable:     {http.StatusServiceUnavailable, Gateway, "The credentials cannot be checked at the moment."},
	TooManyConnections:  {http.StatusServiceUnavailable, Gateway, "The gateway has all the connections that it takes."},
	NoSettings:          {http.StatusServiceUnavailable, Gateway, "The gateway is waiting for its fleet's settings."},
	ShuttingDown:        {http.StatusServiceUnavailable, Gateway, "The gateway is stopping."},
	UpstreamTimeout:     {http.StatusGatewayTimeout, Upstream, "The service did not answer in time."},
}

// Party returns who ended a request that has this reason. With no reason, the upstream ended it by replying.
func (r Reason) Party() Party {
	if r == "" {
		return Upstream
	}
	return Reasons[r].By
}
