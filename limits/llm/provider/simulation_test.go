package provider

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"
)

// bucket is a provider's quota for a minute, refilled evenly.
type bucket struct{ limit, level float64 }

func (b *bucket) refill(d time.Duration) { b.level = min(b.level+b.limit*d.Minutes(), b.limit) }

func (b *bucket) until(level float64) time.Duration {
	return time.Duration(max(level-b.level, 0) / b.limit * float64(time.Minute))
}

func (b *bucket) lines(unit string) []string {
	return three("x-ratelimit-*-"+unit, fmt.Sprint(b.limit), strconv.Itoa(int(b.level)), b.until(b.limit).Round(time.Millisecond).String())
}

type simulatedKey struct{ requests, tokens bucket }

func (k *simulatedKey) answer(tokens float64, tells bool) (status int, header http.Header) {
	status = http.StatusTooManyRequests
	wait := max(k.requests.until(1), k.tokens.until(tokens))
	if wait == 0 {
		status = http.StatusOK
		k.requests.level--
		k.tokens.level -= tokens
	}
	if !tells {
		return status, nil
	}
	header = headers(append(k.requests.lines("requests"), k.tokens.lines("tokens")...)...)
	if wait > 0 {
		header.Set("Retry-After", strconv.Itoa(int(wait/time.Second)+1))
	}
	return status, header
}

// simulate offers calls at a share of what three keys can take together, with no retries. Over ten minutes after a
// warm-up, it returns the share of that quota that was used and the share of calls sent that met a 429.
func simulate(load float64, byRequests, tells bool) (used, refused float64) {
	const tick, warmUp, measured = 10 * time.Millisecond, 5 * time.Minute, 10 * time.Minute
	const meanTokens, callsPerMinute = 1000, 1000
	keys := map[string]*simulatedKey{}
	for label, calls := range map[string]float64{"a": 100, "b": 300, "c": 600} {
		requests, tokens := 3*calls, calls*meanTokens
		if byRequests {
			requests, tokens = calls, 3*tokens
		}
		// Nearly empty at first, so that no saved-up quota flatters the result.
		keys[label] = &simulatedKey{bucket{requests, requests / 10}, bucket{tokens, tokens / 10}}
	}
	a, random := accounts("a", "b", "c"), rand.New(rand.NewPCG(1, 2))
	replies := map[time.Duration][]func(time.Time){}
	var sent float64
	for at := time.Duration(0); at < warmUp+measured; at += tick {
		now := after(at)
		if at == warmUp {
			sent, used, refused = 0, 0, 0
		}
		for _, k := range keys {
			k.requests.refill(tick)
			k.tokens.refill(tick)
		}
		for _, reply := range replies[at] {
			reply(now)
		}
		delete(replies, at)
		if random.Float64() >= load*callsPerMinute*tick.Minutes() {
			continue
		}
		tokens := 200 + 1600*random.Float64()
		use, _ := a.Pick(Want{Model: "chat", Tokens: int64(tokens * (0.7 + 0.6*random.Float64()))}, now)
		if use == nil {
			continue
		}
		sent++
		status, header := keys[use.Label].answer(tokens, tells)
		latency := time.Duration(30+random.IntN(400)) * tick
		switch {
		case status != http.StatusOK:
			refused++
			latency = 5 * tick
		case byRequests:
			used++
		default:
			used += tokens / meanTokens
		}
		replies[at+latency] = append(replies[at+latency], func(now time.Time) {
			use.Observe(Of("openai").Read(status, header, nil, now), now)
			use.End()
		})
	}
	return used / (callsPerMinute * measured.Minutes()), refused / sent
}

func TestUnequalKeysAreUsedToNearTheirSum(t *testing.T) {
	for _, c := range []struct {
		name                   string
		load                   float64
		byRequests, tells      bool
		leastUsed, mostRefused float64
	}{
		{"tokens, 95% offered", 0.95, false, true, 0.93, 0.005},
		{"requests, 95% offered", 0.95, true, true, 0.93, 0.005},
		{"tokens, 150% offered", 1.5, false, true, 0.97, 0.12},
		{"no headers, 95% offered", 0.95, false, false, 0.9, 0.1},
	} {
		used, refused := simulate(c.load, c.byRequests, c.tells)
		t.Logf("%s: %.1f%% of the quota used, %.2f%% of calls met a 429", c.name, 100*used, 100*refused)
		if used < c.leastUsed || refused > c.mostRefused {
			t.Errorf("%s: want at least %v used and at most %v refused", c.name, c.leastUsed, c.mostRefused)
		}
	}
}
