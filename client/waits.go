package client

import (
	"crypto/sha256"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// retryAfter reads seconds or a date, and gives zero for neither.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	at, err := http.ParseTime(text)
	if err != nil {
		return seconds(text)
	}
	// The server's own clock, if it gives it, saves the two from having to agree.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, at.Sub(now))
}

func seconds(text string) time.Duration {
	const year = 365 * 24 * 60 * 60
	count, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(count > 0) {
		return 0
	}
	return time.Duration(min(count, year) * float64(time.Second))
}

// exhaustedFor returns how long the RateLimit header says that some limit has nothing left. It takes the parameters by the
// names of either draft.
func exhaustedFor(header http.Header) (longest time.Duration) {
	for item := range strings.SplitSeq(strings.Join(header.Values("RateLimit"), ","), ",") {
		var empty bool
		var wait time.Duration
		for parameter := range strings.SplitSeq(item, ";") {
			switch name, value, _ := strings.Cut(strings.TrimSpace(parameter), "="); name {
			case "r", "a":
				empty = value == "0"
			case "t", "w":
				wait = seconds(value)
			}
		}
		if empty {
			longest = max(longest, wait)
		}
	}
	return longest
}

// scope is a guess at the requests that share a limit: those with one host, first segment of the path, and credentials.
type scope [sha256.Size]byte

// scopeKey has, in a request's context, what it is known to count under. That stands in for the segment.
type scopeKey struct{}

func scopeOf(r *http.Request) scope {
	segment, known := r.Context().Value(scopeKey{}).(string)
	if !known {
		segment, _, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	}
	return sha256.Sum256([]byte(strings.Join([]string{
		r.URL.Host, r.Host, segment, r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), r.Header.Get(reservationHeader),
	}, "\n")))
}

// maxPauses bounds the scopes that are remembered. A request in any other finds out by being refused.
const maxPauses = 1024

// pauses has the times until which a scope is known to have no room. The zero value has none.
type pauses struct {
	mu   sync.Mutex // guards ends
	ends map[scope]time.Time
}

func (p *pauses) until(key scope) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ends[key]
}

func (p *pauses) note(key scope, wait time.Duration) {
	if wait <= 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.ends == nil {
		p.ends = map[scope]time.Time{}
	}
	if len(p.ends) >= maxPauses {
		maps.DeleteFunc(p.ends, func(_ scope, end time.Time) bool { return end.Before(now) })
	}
	if _, known := p.ends[key]; known || len(p.ends) < maxPauses {
		p.ends[key] = now.Add(wait)
	}
}
