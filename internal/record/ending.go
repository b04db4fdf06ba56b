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
	MissingKey          Reason = "missing_key"
	Unauthenticated     Reason = "unauthenticated"
	NoRoute             Reason = "no_route"
	BodyStalled         Reason = "body_stalled"
	RateLimited         Reason = "rate_limited"
	ClientLeft          Reason = "client_left"
	InternalError       Reason = "internal_error"
	UpstreamUnreachable Reason = "upstream_unreachable"
	UpstreamBroke       Reason = "upstream_broke"
	Overloaded          Reason = "overloaded"
	BreakerOpen         Reason = "breaker_open"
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
	MissingKey:          {http.StatusBadRequest, Gateway, "The request lacks the value that a limit counts by."},
	Unauthenticated:     {http.StatusUnauthorized, Gateway, "The request has no valid credentials."},
	NoRoute:             {http.StatusNotFound, Gateway, "No route matches the request."},
	BodyStalled:         {http.StatusRequestTimeout, Client, "The request's body stopped arriving."},
	RateLimited:         {http.StatusTooManyRequests, Gateway, "The caller is over a rate limit."},
	ClientLeft:          {StatusClientLeft, Client, "The caller left before the reply was complete."},
	InternalError:       {http.StatusInternalServerError, Gateway, "The gateway failed."},
	UpstreamUnreachable: {http.StatusBadGateway, Upstream, "The gateway could not connect to the service."},
	UpstreamBroke:       {http.StatusBadGateway, Upstream, "The service broke off or sent an invalid reply."},
	Overloaded:          {http.StatusServiceUnavailable, Gateway, "The service has more requests than it can handle."},
	BreakerOpen:         {http.StatusServiceUnavailable, Gateway, "The service is failing and is being given time to recover."},
	UpstreamTimeout:     {http.StatusGatewayTimeout, Upstream, "The service did not answer in time."},
}

// Party returns who ended a request that has this reason. With no reason, the upstream ended it by replying.
func (r Reason) Party() Party {
	if r == "" {
		return Upstream
	}
	return Reasons[r].By
}
