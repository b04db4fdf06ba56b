package units

import (
	"encoding"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	exactTerm = regexp.MustCompile(`([\d.]*)\s*([a-z]+)`)
	firstWord = regexp.MustCompile(`^([\d.]+) ?(.*)$`)
)

// exactSpan is the reference for a duration that was accepted. It works in fractions, and knows a unit by how it starts.
func exactSpan(text string) *big.Rat {
	total := new(big.Rat)
	for _, term := range exactTerm.FindAllStringSubmatch(text, -1) {
		unit := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour, 'w': 168 * time.Hour}[term[2][0]]
		if strings.HasPrefix(term[2], "ms") || strings.HasPrefix(term[2], "milli") {
			unit = time.Millisecond
		}
		total.Add(total, times(term[1], int64(unit)))
	}
	return total
}

// times takes a number that is left out for 1.
func times(digits string, unit int64) *big.Rat {
	number, ok := new(big.Rat).SetString(digits)
	if !ok {
		return big.NewRat(unit, 1)
	}
	return number.Mul(number, big.NewRat(unit, 1))
}

func expectNear(t *testing.T, text string, got float64, exact *big.Rat, within float64) {
	t.Helper()
	if want, _ := exact.Float64(); !(math.Abs(got-want) <= within+math.Abs(want)*1e-12) {
		t.Fatalf("%q was read as %v, and means %v", text, got, want)
	}
}

// accepts also holds a refusal to the package's promise, that it never repeats the word.
func accepts(t *testing.T, into encoding.TextUnmarshaler, text string) bool {
	t.Helper()
	const marker = "hunter2"
	if err := into.UnmarshalText([]byte(text + marker)); err == nil || strings.Contains(err.Error(), marker) {
		t.Fatalf("%q as a %T: %v", text+marker, into, err)
	}
	return into.UnmarshalText([]byte(text)) == nil
}

func FuzzARateMeansWhatItSays(f *testing.F) {
	for _, seed := range []string{
		"5/m", "5 per Minute", "2 / 3 seconds", ".5/S", "10 req/sec", "7/1h30m", "1/ms", "1000000000000/ms", "1/366d", "0.001/.5h", "1.000/m", "5\u00a0/\u00a0w",
	} {
		f.Add(seed)
	}
	slash := regexp.MustCompile(`/|per `)
	f.Fuzz(func(t *testing.T, text string) {
		var r, again Rate
		if !accepts(t, &r, text) {
			return
		}
		if !(r.Count > 0 && r.Count <= MaxCount) || r.Period < time.Millisecond || r.Period > maxDuration || float64(r.Period)/r.Count > float64(maxDuration) {
			t.Fatalf("%q gave %+v, which is out of range", text, r)
		}
		sides := slash.Split(strings.ToLower(tidy([]byte(text))), 2)
		expectNear(t, text, r.Count, times(firstWord.FindStringSubmatch(sides[0])[1], 1), 0)
		expectNear(t, text, float64(r.Period), exactSpan(sides[1]), 1)
		written := fmt.Sprintf("%s/%d.%06dms", strconv.FormatFloat(r.Count, 'f', -1, 64), r.Period/time.Millisecond, r.Period%time.Millisecond)
		if err := again.UnmarshalText([]byte(written)); err != nil || again.Count != r.Count || (again.Period-r.Period).Abs() > 8 {
			t.Fatalf("%q is %+v, and %q is %+v (%v)", text, r, written, again, err)
		}
	})
}

func FuzzAQuantityMeansWhatItSays(f *testing.F) {
	for _, seed := range []string{
		"1m30s", "2 minutes", "1.5h", "366d", "0s", "1ms", "512KiB", "10 MB", "1g", "1024TiB", "0.5 %", "100%", "-49.99", "5000", strings.Repeat("9", 400),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		plain := strings.ToLower(tidy([]byte(text)))
		var d Duration
		if accepts(t, &d, text) {
			expectNear(t, text, float64(d), exactSpan(plain), 1)
			if time.Duration(d) < time.Millisecond || time.Duration(d) > maxDuration {
				t.Fatalf("%q gave %v", text, time.Duration(d))
			}
		} else if std, err := time.ParseDuration(text); err == nil && std > time.Millisecond && std < maxDuration && std.String() == text {
			t.Fatalf("%q is refused, and is how Go writes a duration", text)
		}
		if p := Pause(1); accepts(t, &p, text) {
			expectNear(t, text, float64(p), exactSpan(plain), 1)
		}
		if s := Size(0); accepts(t, &s, text) {
			parts := firstWord.FindStringSubmatch(plain)
			base, power := 1024.0, strings.IndexByte("bkmgt", parts[2][0])
			if len(parts[2]) == 2 && parts[2][1] == 'b' {
				base = 1000
			}
			if expectNear(t, text, float64(s), times(parts[1], int64(math.Pow(base, float64(power)))), 1); s < 1 {
				t.Fatalf("%q gave %d, which reads as left out", text, s)
			}
		}
		if p := Percent(0); accepts(t, &p, text) {
			if expectNear(t, text, float64(p)*100, times(strings.Trim(plain, "% "), 1), 1e-300); p < 0 || p > 1 {
				t.Fatalf("%q gave %v", text, p)
			}
		}
		if n := Number(0); accepts(t, &n, text) {
			expectNear(t, text, float64(n), times(plain, 1), 0)
		}
	})
}

func FuzzANetworkHoldsTheAddressThatItWasWrittenWith(f *testing.F) {
	for _, seed := range []string{"10.1.2.3", "10.1.2.200/24", "::ffff:10.1.0.0/112", "::ffff:10.1.2.3", "2001:db8::1/64", "fe80::1%eth0", "0.0.0.0/0", "::ffff:10.0.0.0/8"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		network, err := ParseNetwork(text)
		if err != nil {
			return
		}
		// Clients' addresses are compared without a zone, and IPv4 ones in their own form.
		written, _, _ := strings.Cut(tidy([]byte(text)), "/")
		if address, err := netip.ParseAddr(written); err != nil || !network.Contains(address.Unmap().WithZone("")) {
			t.Fatalf("%q was read as %v", text, network)
		}
		if again, err := ParseNetwork(network.String()); err != nil || again != network {
			t.Fatalf("%q is %v, which reads back as %v (%v)", text, network, again, err)
		}
	})
}
