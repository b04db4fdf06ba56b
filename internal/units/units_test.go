package units

import (
	"encoding"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestRatesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]Rate{
		"5/m": {5, time.Minute}, "5 / minute": {5, time.Minute}, "5 per Minute": {5, time.Minute}, "5/mins": {5, time.Minute},
		"2/3s": {2, 3 * time.Second}, "2 / 3 seconds": {2, 3 * time.Second}, "0.1/s": {0.1, time.Second}, ".5/S": {0.5, time.Second},
		"10r/s": {10, time.Second}, "10 req/sec": {10, time.Second}, "7/1h30m": {7, 90 * time.Minute}, "1/100ms": {1, 100 * time.Millisecond},
		"1000/day": {1000, 24 * time.Hour}, "5\u00a0/\u00a0h": {5, time.Hour}, "1.5/s": {1.5, time.Second}, "1/ms": {1, time.Millisecond},
	} {
		var got Rate
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestDurationsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "5 s": 5 * time.Second, "1m30s": 90 * time.Second, "1.5h": 90 * time.Minute,
		"2 minutes": 2 * time.Minute, "1d": 24 * time.Hour, "0.3s": 300 * time.Millisecond,
	} {
		var got Duration
		if err := got.UnmarshalText([]byte(text)); err != nil || time.Duration(got) != want {
			t.Errorf("%q: got %v, %v; want %v", text, time.Duration(got), err, want)
		}
	}
}

func TestAQuantityThatCouldBeMisreadIsRefusedWithItsCause(t *testing.T) {
	for _, c := range []struct {
		into        encoding.TextUnmarshaler
		text, cause string
	}{
		{new(Rate), "50", "no unit"}, {new(Rate), "1,000/m", "ambiguous"}, {new(Rate), "1.000/m", "ambiguous"},
		{new(Rate), "5/M", "ambiguous"}, {new(Rate), "0/s", "every request"}, {new(Rate), "-1/s", "not a rate"},
		{new(Rate), "5/0s", "out of range"}, {new(Rate), "5/3", "no unit"}, {new(Rate), "5/month", "unknown unit"},
		{new(Rate), "5/", "not a rate"}, {new(Rate), "5/-1s", "no period"}, {new(Rate), "NaN/s", "not a rate"},
		{new(Rate), strings.Repeat("9", 400) + "/s", "out of range"},
		{new(Duration), "30", "no unit"}, {new(Duration), "0s", "out of range"}, {new(Duration), "-1s", "not a duration"},
		{new(Duration), "1m30", "not a duration"}, {new(Duration), "99999999999h", "out of range"},
		{new(Percent), "0.5", "no unit"}, {new(Percent), "101%", "over 100%"}, {new(Percent), "-1%", "not a percentage"},
		{new(Network), "10.0.0.0/33", "not an address"}, {new(Network), "localhost", "not an address"},
		{new(Network), "::ffff:10.0.0.0/8", "IPv6 form"}, {new(Number), strings.Repeat("9", 400), "out of range"},
	} {
		if err := c.into.UnmarshalText([]byte(c.text)); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%.20q: got %v, want %q", c.text, err, c.cause)
		}
	}
}

func TestNetworksHoldAnAddressHoweverTheyAreSpelled(t *testing.T) {
	for _, text := range []string{"10.1.2.3", "10.0.0.0/8", "10.1.2.200/24", "::ffff:10.1.2.3", "::ffff:10.1.0.0/112"} {
		var n Network
		if err := n.UnmarshalText([]byte(text)); err != nil {
			t.Fatal(text, err)
		}
		if set := (Networks{n}); !set.Contains(netip.MustParseAddr("10.1.2.3")) || set.Contains(netip.MustParseAddr("11.1.2.3")) {
			t.Errorf("%s was read as %v", text, n)
		}
	}
}
