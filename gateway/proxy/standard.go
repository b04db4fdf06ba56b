package proxy

import (
	"io"
	"log"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidegate/tidegate/gateway/proxy/direct"
)

// Standard is the Forwarder built on httputil.ReverseProxy. Its connections are pooled by address and
// outlive any settings.
type Standard struct {
	profiles *lru.Cache[profile, *transports]
	// idle has the fast path's connections.
	idle direct.Pool
	// sockets holds an element for each connection that is open or opening.
	sockets chan struct{}
	buffers bufferPool
	// quiet takes ReverseProxy's log. What went wrong is in the outcome.
	quiet *log.Logger
}

// NewStandard returns a forwarder with an empty pool, which keeps at most maxSockets connections open.
func NewStandard(maxSockets int64) *Standard {
	// This fails only for a size under 1.
	profiles, _ := lru.NewWithEvict(maxProfiles, func(_ profile, t *transports) { t.drop() })
	return &Standard{idle: direct.Pool{Timeout: idleConnTimeout, MaxEach: idleConnsPerHost, Max: idleConns}, profiles: profiles, sockets: make(chan struct{}, maxSockets), quiet: log.New(io.Discard, "", 0)}
}

// Forward implements Forwarder.
func (s *Standard) Forward(w http.ResponseWriter, r *http.Request, call *Call) Outcome {
	var own *errand
	if suitsDirect(r, call) {
		if own = newErrand(r, call); own != nil {
			defer own.release()
			if outcome, done := s.shortcut(own, w, r, call); done {
				return outcome
			}
		}
	}
	x := newExchange(s, w, r, call, own)
	x.run()
	return x.outcome()
}

// Close implements Forwarder.
func (s *Standard) Close() {
	s.profiles.Purge()
	s.idle.CloseAll()
}
