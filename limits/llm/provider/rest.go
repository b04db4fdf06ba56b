package provider

import (
	"net/http"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// longestProbe is how long other calls wait on a probe. Refusals come at once, while a success may take minutes,
	// so silence for this long is good news.
	longestProbe = time.Second
	// overloadAvoidance is how long others are preferred to an account that is overloaded and names no wait.
	overloadAvoidance = 2 * time.Second
)

// restBounds gives, for each cause, the first and the longest rest without a hint, and the longest with one.
var restBounds = map[Verdict]struct{ first, longest, longestHinted time.Duration }{
	Throttled:  {time.Second, 30 * time.Second, longestThrottle},
	Exhausted:  {30 * time.Second, 10 * time.Minute, time.Hour},
	KeyRefused: {5 * time.Second, 5 * time.Minute, 5 * time.Minute},
	Overloaded: {longestHinted: time.Minute},
}

// rest is the course from a refusal, through a wait and a probe, back to service.
type rest struct {
	cause  Verdict
	until  time.Time
	length time.Duration
	// A narrow rest is only for calls of its manner.
	narrow bool
	manner uint64
	// lastCall is the number of the last call made before the rest. Replies up to it are old news.
	lastCall uint64
	// strikes counts rests with no good reply between them.
	strikes int
	// probe is the number of the first call after the rest, or 0. Others keep away until probeUntil.
	probe      uint64
	probeUntil time.Time
}

// MannerOf sums up what a caller chooses that can make a provider refuse a good key: the path, the query and the
// features that are asked for. Such a refusal must not keep other calls from the account.
func MannerOf(target string, header http.Header) uint64 {
	for _, name := range []string{"Anthropic-Beta", "Anthropic-Version", "Openai-Beta"} {
		target += "\n" + strings.Join(header[name], ",")
	}
	return xxhash.Sum64String(target)
}

func (r *rest) covers(manner uint64) bool { return !r.narrow || r.manner == manner }

// wait is the time until the account takes a call.
func (r *rest) wait(now time.Time) time.Duration {
	if r.strikes == 0 {
		return 0
	}
	return max(r.until.Sub(now), r.probeUntil.Sub(now), 0)
}

// admit makes a call the probe if one is due. Waiting on it never costs more than the rest did.
func (r *rest) admit(call uint64, now time.Time) {
	if r.strikes > 0 && r.probe == 0 {
		r.probe, r.probeUntil = call, now.Add(min(r.length, longestProbe))
	}
}

// release lets another call be the probe, if this one was and has told nothing.
func (r *rest) release(call uint64) {
	if r.probe == call {
		r.probe, r.probeUntil = 0, time.Time{}
	}
}

// restLength is the rest that a refusal of a call of that many tokens earns after that many strikes. It may be 0.
func restLength(r Reading, tokens float64, strikes int) time.Duration {
	bounds := restBounds[r.Verdict]
	if r.Verdict == Throttled && outgrows(r, tokens) {
		return 0
	}
	if r.RetryAfter > 0 {
		return min(r.RetryAfter, bounds.longestHinted)
	}
	guess := min(bounds.first<<min(strikes, 10), bounds.longest)
	if r.Verdict != Throttled {
		return guess
	}
	if wait := max(untilRoom(r.Requests, 1, guess), untilRoom(r.Tokens, max(tokens, 1), guess)); wait > 0 {
		return min(wait, bounds.longestHinted)
	}
	return guess
}

// outgrows says that a call is larger than the whole quota, while there is room for smaller ones. A quota for each
// second is no measure of that: ordinary calls exceed it.
func outgrows(r Reading, tokens float64) bool {
	w := r.Tokens
	return w.HasLimit && tokens > float64(w.Limit) && w.Remaining > 0 && w.Period != time.Second && !r.Requests.lacks(1)
}

// untilRoom is the wait for a window that was short, or 0 if it was not or has no reset. Room for one call comes long
// before the reset if the window refills evenly. In case it does not, the wait grows with guess, up to the reset.
func untilRoom(w Window, need float64, guess time.Duration) time.Duration {
	if !w.lacks(need) {
		return 0
	}
	share := 1.0
	if w.HasLimit && w.Limit > w.Remaining {
		share = min((need-float64(w.Remaining))/float64(w.Limit-w.Remaining), 1)
	}
	return min(max(time.Duration(share*float64(w.Reset)), guess), w.Reset)
}
