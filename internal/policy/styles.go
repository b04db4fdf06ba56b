package policy

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/routes"
)

func wordForwardAuth(ctx context.Context, url string, q *question) (*http.Request, error) {
	out, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	out.Header = q.header.Clone()
	// The service gets the path that the route matched, so that no other spelling of it gets another answer.
	target := strings.TrimSuffix(routes.Escape(q.Path)+"?"+q.Query, "?")
	told := map[string]string{
		"X-Forwarded-Method": q.Method, "X-Forwarded-Proto": q.Scheme, "X-Forwarded-Host": q.authority, "X-Forwarded-Uri": target, "X-Forwarded-For": q.IP,
		"X-Original-Method": q.Method, "X-Original-Uri": target, "X-Original-Url": q.Scheme + "://" + q.authority + target,
		"X-Consumer": q.Consumer, "X-Tidegate-Route": q.Route,
	}
	dropSpellings(out.Header, slices.Collect(maps.Keys(told)))
	for name, value := range told {
		if value != "" {
			out.Header.Set(name, value)
		}
	}
	return out, nil
}

func (p *Policy) readForwardAuth(res *http.Response, _ []byte) (d decision) {
	switch status := res.StatusCode; {
	case status/100 == 2:
		d = p.allow(res.Header, res.Header.Get("X-Tidegate-Tier"), res.Header.Get("X-Tidegate-Priority"), res.Header.Get("X-Tidegate-Cost"))
	case status == http.StatusUnauthorized:
		d.refusal = &gate.Refusal{Reason: record.Unauthenticated, Header: only(res.Header, "Www-Authenticate", "Set-Cookie")}
	case status == http.StatusForbidden:
		d = denied()
	case status/100 == 3 && res.Header.Get("Location") != "":
		d.refusal = &gate.Refusal{Reason: record.PolicyRedirect, Header: only(res.Header, "Location", "Set-Cookie")}
	default:
		return unavailable("the service answered " + strconv.Itoa(status))
	}
	// A cookie, or a redirect with its nonce, is for one browser.
	d.personal = d.personal || res.Header["Set-Cookie"] != nil || res.StatusCode/100 == 3
	return d
}

func only(header http.Header, names ...string) http.Header {
	kept := http.Header{}
	for _, name := range names {
		if values := header[name]; values != nil {
			kept[name] = slices.Clone(values)
		}
	}
	return kept
}

func wordOPA(ctx context.Context, url string, q *question) (*http.Request, error) {
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(q.input()))
	if err == nil {
		// A query changes nothing. This has it sent again, without the header, if a pooled connection has just been closed.
		out.Header = http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": nil}
	}
	return out, err
}

func (p *Policy) readOPA(res *http.Response, body []byte) decision {
	var answer struct{ Result json.RawMessage }
	var result struct {
		Allow          bool
		Headers        map[string]string
		Tier, Priority string
		Cost           json.Number
	}
	switch {
	case res.StatusCode != http.StatusOK:
		return unavailable("the service answered " + strconv.Itoa(res.StatusCode))
	case json.Unmarshal(body, &answer) != nil:
		return unavailable("the answer is not OPA's")
	case answer.Result == nil:
		d := denied()
		d.cause = "the document is undefined"
		return d
	case json.Unmarshal(answer.Result, &result.Allow) != nil && json.Unmarshal(answer.Result, &result) != nil:
		return unavailable("the result is neither true or false, nor an object with allow")
	case !result.Allow:
		return denied()
	}
	header := http.Header{}
	for name, value := range result.Headers {
		// Since it is not listed, a caller's own would pass whenever the policy gave none.
		if header.Set(name, value); !slices.Contains(p.added, http.CanonicalHeaderKey(name)) || !httpguts.ValidHeaderFieldValue(value) {
			return unavailable("the result has a header that is malformed, or that add_headers does not list")
		}
	}
	return p.allow(header, result.Tier, result.Priority, result.Cost.String())
}

// allow refuses after all if any of what the answer sets is malformed. Each may be empty.
func (p *Policy) allow(header http.Header, tier, priority, cost string) decision {
	d := decision{headers: only(header, p.added...), tier: strings.Clone(tier)}
	if tier != "" && check.Name(tier) != nil {
		return unavailable("the answer's tier is not a name")
	}
	if priority != "" {
		if d.priority = new(record.Priority); d.priority.UnmarshalText([]byte(priority)) != nil {
			return unavailable("the answer's priority is not critical, high, normal or low")
		}
	}
	if cost != "" {
		number, err := strconv.ParseFloat(cost, 64)
		if d.cost = &number; err != nil || number < 0 || math.IsNaN(number) {
			return unavailable("the answer's cost is not a number from 0 up")
		}
	}
	return d
}
