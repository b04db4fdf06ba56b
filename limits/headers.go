package limits

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

// The headers that tell callers of their limits.
const (
	stateHeader     = "Ratelimit"
	policyHeader    = "Ratelimit-Policy"
	limitHeader     = "X-Ratelimit-Limit"
	remainingHeader = "X-Ratelimit-Remaining"
	resetHeader     = "X-Ratelimit-Reset"
)

var unitNames = map[record.Unit]string{record.Requests: "requests", record.InTokens: "tokens", record.InMoney: "money-millionths"}

// Announce adds a request's limits to its reply. An upstream's own are kept: the lists get longer, and the older
// headers, which have room for one limit on requests, get whichever has least left.
func Announce(header http.Header, verdicts []record.Verdict) {
	var tightest *record.Verdict
	var policies, states []string
	for i := range verdicts {
		v := &verdicts[i]
		if v.Quota.Amount == 0 {
			continue
		}
		name, left, reset := `"`+url.PathEscape(v.Rule)+`"`, strconv.FormatInt(v.Quota.Left, 10), wholeSeconds(v.Quota.Reset)
		policy, state := name+";q="+strconv.FormatInt(v.Quota.Amount, 10), name+";a="+left
		// The draft has renamed r and t to a and w. Readers ignore what they do not know, so both are sent.
		if v.Quota.Window == 0 {
			policy, state = policy+`;qu="concurrent-`+unitNames[v.Unit]+`"`, state+";r="+left
		} else {
			if v.Unit != record.Requests {
				policy += `;qu="` + unitNames[v.Unit] + `"`
			}
			policy, state = policy+";w="+wholeSeconds(v.Quota.Window), state+";w="+reset+";r="+left+";t="+reset
		}
		if policies, states = append(policies, policy), append(states, state); v.Unit == record.Requests && (tightest == nil || tighter(v, tightest)) {
			tightest = v
		}
	}
	if len(policies) > 0 {
		header.Add(policyHeader, strings.Join(policies, ", "))
		header.Add(stateHeader, strings.Join(states, ", "))
	}
	if tightest == nil {
		return
	}
	if theirs, err := strconv.ParseInt(header.Get(remainingHeader), 10, 64); err != nil || theirs > tightest.Quota.Left {
		header.Set(limitHeader, strconv.FormatInt(tightest.Quota.Amount, 10))
		header.Set(remainingHeader, strconv.FormatInt(tightest.Quota.Left, 10))
		header.Set(resetHeader, wholeSeconds(tightest.Quota.Reset))
	}
}

func tighter(a, b *record.Verdict) bool {
	switch {
	case a.RetryAfter != b.RetryAfter:
		return a.RetryAfter > b.RetryAfter
	case a.Quota.Left != b.Quota.Left:
		return a.Quota.Left < b.Quota.Left
	}
	return a.Quota.Reset > b.Quota.Reset
}

func wholeSeconds(d time.Duration) string {
	return strconv.FormatInt(int64((d+time.Second-1)/time.Second), 10)
}
