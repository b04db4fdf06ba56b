package provider

import (
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"
)

// quotaOf gives every window that the provider may report the same three values.
func quotaOf(p *Provider, limit, remaining, reset string) http.Header {
	header := http.Header{}
	for _, names := range slices.Concat(p.quota.requests, p.quota.tokens) {
		header[names.limit], header[names.remaining], header[names.reset] = []string{limit}, []string{remaining}, []string{reset}
	}
	return header
}

func (w Window) sane() bool {
	return w.Limit >= 0 && w.Limit <= largestCount && w.Remaining >= 0 && w.Remaining <= largestCount && w.Reset >= 0 && w.Reset <= month &&
		(!w.HasLimit || w.Remaining <= w.Limit) && (w.HasLimit || w.Limit == 0) && (w.HasRemaining || w.Remaining == 0) && (w.HasReset || w.Reset == 0)
}

// FuzzRead varies the body. This varies each header of each provider, on replies that succeed too.
func FuzzHeadersAreReadWithinBoundsAndNeverShutAnAccountOut(f *testing.F) {
	later := start.Add(time.Minute)
	for i, reset := range []string{"6m0s", "0.5", "744h", "-1", "NaN", "2562047h47m16s", later.Format(time.RFC3339), "9999-12-31T23:59:59Z", millisFromStart(time.Hour), "1e15"} {
		f.Add([]string{"100", "0", "1e15", ""}[i%4], []string{"0", "7", "-1"}[i%3], reset, []string{"", reset, later.Format(http.TimeFormat)}[i%3], "", "", uint8(i))
	}
	f.Add("1", "0", "0001-01-01T00:00:00Z", "", "1e9", "Mon, 01 Jan 0001 00:00:00 GMT", uint8(1))
	f.Fuzz(func(t *testing.T, limit, remaining, reset, retry, retryMs, date string, pick uint8) {
		status := []int{200, 429, 503, 400}[pick%4]
		for _, p := range providers {
			header := quotaOf(p, limit, remaining, reset)
			header["Retry-After"], header["Retry-After-Ms"], header["Date"] = []string{retry}, []string{retryMs}, []string{date}
			r := p.Read(status, header, nil, start)
			if !r.Requests.sane() || !r.Tokens.sane() || r.RetryAfter < 0 || r.RetryAfter > month || status == 200 && (r.Verdict != Fine || !r.Served) {
				t.Fatalf("%s read %+v", p.Name, r)
			}
			a, want := accounts("a"), Want{Tokens: int64(pick) << (pick / 8)}
			use, _ := a.Pick(want, start)
			use.Observe(r, start)
			use.End()
			if use, wait := a.Pick(want, start.Add(time.Hour)); use == nil {
				t.Fatalf("after %+v, %s still rests for %v", r, p.Name, wait)
			}
		}
	})
}

func FuzzAQuotaIsReadAsItsProviderWroteIt(f *testing.F) {
	f.Add(uint32(100), uint32(7), uint32(360_000), int32(0))
	f.Add(uint32(0), uint32(1), uint32(1), int32(-86_400))
	f.Fuzz(func(t *testing.T, limit, remaining, resetMs uint32, skewSeconds int32) {
		reset, skew := time.Duration(resetMs)*time.Millisecond%month, time.Duration(skewSeconds%1e9)*time.Second
		if skew.Abs() <= 2*time.Second {
			skew = 0
		}
		theirs := start.Add(skew)
		for _, p := range providers {
			written := reset.String()
			switch p.Name {
			case "gemini":
				continue
			case "anthropic":
				written = theirs.Add(reset).In(time.FixedZone("", 5*3600)).Format(time.RFC3339Nano)
			case "openrouter":
				written = strconv.FormatInt(theirs.Add(reset).UnixMilli(), 10)
			}
			header := quotaOf(p, strconv.Itoa(int(limit)), strconv.Itoa(int(remaining)), written)
			header.Set("Date", theirs.Format(http.TimeFormat))
			got := p.Read(http.StatusOK, header, nil, start).Requests
			if got.Period = 0; got != window(int64(limit), int64(min(remaining, limit)), reset) {
				t.Fatalf("%s read %v as %+v", p.Name, header, got)
			}
		}
	})
}
