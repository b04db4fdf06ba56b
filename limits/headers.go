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
	var room [2][256]byte
	policies, states := room[0][:0], room[1][:0]
	for i := range verdicts {
		if v := &verdicts[i]; v.Quota.Amount != 0 {
			if policies, states = appendPolicy(policies, v), appendState(states, v); v.Unit == record.Requests && (tightest == nil || tighter(v, tightest)) {
				tightest = v
			}
		}
	}
	if len(policies) == 0 {
		return
	}
	// All the values are cut from one string.
	all := append(append(policies, '\n'), states...)
	if tightest != nil && !hasLessLeft(header, tightest.Quota.Left) {
		all = appendNumber(appendNumber(appendNumber(all, "\n", tightest.Quota.Amount), "\n", tightest.Quota.Left), "\n", wholeSeconds(tightest.Quota.Reset))
	}
	values := strings.Split(string(all), "\n")
	for i, name := range []string{policyHeader, stateHeader, limitHeader, remainingHeader, resetHeader}[:len(values)] {
		if isList := i < 2; isList && header[name] != nil {
			header[name] = append(header[name], values[i])
		} else {
			header[name] = values[i : i+1 : i+1]
		}
	}
}

func hasLessLeft(header http.Header, than int64) bool {
	if len(header[remainingHeader]) == 0 {
		return false
	}
	theirs, err := strconv.ParseInt(header[remainingHeader][0], 10, 64)
	return err == nil && theirs <= than
}

func appendPolicy(list []byte, v *record.Verdict) []byte {
	list = appendNumber(appendName(list, v.Rule), ";q=", v.Quota.Amount)
	if v.Quota.Window == 0 {
		return append(list, `;qu="concurrent-`+unitNames[v.Unit]+`"`...)
	}
	if v.Unit != record.Requests {
		list = append(list, `;qu="`+unitNames[v.Unit]+`"`...)
	}
	return appendNumber(list, ";w=", wholeSeconds(v.Quota.Window))
}

// appendState gives a and w also by their earlier names, r and t. Readers ignore what they do not know.
func appendState(list []byte, v *record.Verdict) []byte {
	left, reset := v.Quota.Left, wholeSeconds(v.Quota.Reset)
	if list = appendNumber(appendName(list, v.Rule), ";a=", left); v.Quota.Window == 0 {
		return appendNumber(list, ";r=", left)
	}
	return appendNumber(appendNumber(appendNumber(list, ";w=", reset), ";r=", left), ";t=", reset)
}

func appendName(list []byte, rule string) []byte {
	if len(list) > 0 {
		list = append(list, ", "...)
	}
	return append(append(append(list, '"'), url.PathEscape(rule)...), '"')
}

func appendNumber(to []byte, before string, number int64) []byte {
	return strconv.AppendInt(append(to, before...), number, 10)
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

func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
