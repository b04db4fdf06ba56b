package record

// Mirroring says that a request was drawn to be copied. The copy ends after the record, so its result is not here.
type Mirroring struct {
	Release string     `json:"release"`
	Skipped MirrorSkip `json:"skipped,omitempty"`
}

// MirrorSkip is why a request that was drawn was not copied.
type MirrorSkip string

// The causes, each explained in MirrorSkips.
const (
	SkipSameRelease    MirrorSkip = "same_release"
	SkipRefused        MirrorSkip = "refused"
	SkipFallback       MirrorSkip = "fallback"
	SkipAbandoned      MirrorSkip = "abandoned"
	SkipTunnel         MirrorSkip = "tunnel"
	SkipBodyTooLarge   MirrorSkip = "body_too_large"
	SkipBodyUnread     MirrorSkip = "body_unread"
	SkipNodeOverloaded MirrorSkip = "node_overloaded"
	SkipShedding       MirrorSkip = "shedding"
	SkipBreakerOpen    MirrorSkip = "breaker_open"
	SkipNoEndpoint     MirrorSkip = "no_endpoint"
	SkipBusy           MirrorSkip = "busy"
)

// MirrorSkips has each cause in words.
var MirrorSkips = map[MirrorSkip]string{
	SkipSameRelease:    "the real request was for that release",
	SkipRefused:        "the real request was refused",
	SkipFallback:       "a fallback served the real request",
	SkipAbandoned:      "the caller or the gateway broke off the real request",
	SkipTunnel:         "the request asked for a tunnel",
	SkipBodyTooLarge:   "the body was too large to keep",
	SkipBodyUnread:     "the real request ended before all of its body was read",
	SkipNodeOverloaded: "the node was protecting itself",
	SkipShedding:       "the upstream was shedding, or full",
	SkipBreakerOpen:    "the release's breaker was open",
	SkipNoEndpoint:     "the release had no healthy address",
	SkipBusy:           "too many copies were in flight",
}
