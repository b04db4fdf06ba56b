package provider

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Reading is what one reply says of the account that made the call.
type Reading struct {
	Requests, Tokens Window
	Verdict          Verdict
	// RetryAfter is how long the provider asks us to wait, or 0 if that is unknown.
	RetryAfter time.Duration
	// Served is set for a success, which shows that the account has the model.
	Served bool
}

// Window is one quota. The zero value says nothing.
type Window struct {
	Limit, Remaining int64
	// Reset is the time until the quota is whole again.
	Reset                            time.Duration
	HasLimit, HasRemaining, HasReset bool
	// Period is the span that Limit is for, where the provider fixes one, and otherwise 0.
	Period time.Duration
}

func (w Window) known() bool { return w.HasLimit || w.HasRemaining }

func (w Window) lacks(need float64) bool { return w.HasRemaining && float64(w.Remaining) < need }

// Verdict is what a reply means for the account.
type Verdict int

const (
	// Fine is nothing against the account. The call may have failed for another reason.
	Fine Verdict = iota
	// Throttled is mended by waiting.
	Throttled
	// Exhausted is a lack of credit, a spend cap or a daily cap, which a brief wait does not mend.
	Exhausted
	// KeyRefused means that our key is bad.
	KeyRefused
	// Overloaded is about the provider's own capacity.
	Overloaded
	// TooLarge is a refusal of this one request, which smaller ones would not meet.
	TooLarge
)

var verdictNames = [...]string{"fine", "throttled", "exhausted", "key_refused", "overloaded", "too_large"}

func (v Verdict) String() string {
	if v < 0 || int(v) >= len(verdictNames) {
		return "verdict(" + strconv.Itoa(int(v)) + ")"
	}
	return verdictNames[v]
}

const (
	statusOverloaded = 529
	// longestThrottle is the wait beyond which a throttle counts as a cap.
	longestThrottle = 10 * time.Minute
)

var commonCodes = map[string]Verdict{
	"rate_limit_exceeded": Throttled, "rate_limit_error": Throttled, "slow_down": Throttled, "429": Throttled,
	"insufficient_quota": Exhausted, "402": Exhausted,
	"server_is_overloaded": Overloaded, "overloaded_error": Overloaded, "503": Overloaded, "529": Overloaded,
}

var statusVerdicts = map[int]Verdict{
	http.StatusUnauthorized: KeyRefused, http.StatusPaymentRequired: Exhausted, http.StatusTooManyRequests: Throttled,
	http.StatusServiceUnavailable: Overloaded, statusOverloaded: Overloaded,
}

// Read normalises a reply. body is the start of an error reply, or an error event in a 200 stream, and otherwise nil.
// Whatever is missing, malformed or absurd is left unknown.
func (p *Provider) Read(status int, header http.Header, body []byte, now time.Time) Reading {
	clock := providerTime(header, now)
	r := Reading{
		Requests:   tightest(p.quota.requests, header, clock),
		Tokens:     tightest(p.quota.tokens, header, clock),
		RetryAfter: retryAfter(header, clock),
	}
	f := parseFailure(body)
	f.header, f.now = header, clock
	r.Verdict = p.judge(status, f)
	if r.Verdict == Fine {
		r.Served = status/100 == 2 && len(body) == 0
		return r
	}
	if p.adapt != nil {
		p.adapt(&r, f)
	}
	if r.Verdict == Throttled && r.RetryAfter > longestThrottle {
		r.Verdict = Exhausted
	}
	return r
}

// judge goes by codes and the status. A message may quote the caller, so it can only acquit the account.
func (p *Provider) judge(status int, f *failure) Verdict {
	verdict := f.lookUp(p.codes)
	if verdict == Fine && status != http.StatusUnauthorized {
		verdict = f.lookUp(commonCodes)
	}
	if verdict == Fine {
		verdict = statusVerdicts[status]
	}
	if verdict == Throttled && (status == http.StatusRequestEntityTooLarge || strings.HasPrefix(f.Message, "Request too large")) {
		return TooLarge
	}
	// A restricted key is good for other paths, and the caller chose this one.
	if verdict == KeyRefused && strings.HasPrefix(f.Message, "You have insufficient permissions") {
		return Fine
	}
	return verdict
}
