package listen

import "testing"

func TestListenerKnowsWhichAddressesLeadToIt(t *testing.T) {
	for _, c := range []struct {
		own, other         Address
		collides, receives bool
	}{
		{"127.0.0.1:80", "127.0.0.1:80", true, true},
		{"127.0.0.1:80", "127.0.0.1:81", false, false},
		{"127.0.0.1:80", "127.0.0.2:80", false, false},
		{"127.0.0.1:0", "127.0.0.1:0", false, false},
		{"127.0.0.1:80", "localhost:80", true, true},
		{"localhost:80", "localhost:80", true, true},
		{":80", "[::1]:80", true, true},
		{":80", "0.0.0.0:80", true, true},
		{":80", "app:80", true, false},
		{"0.0.0.0:80", "10.0.0.1:80", true, false},
	} {
		if collides, receives := c.own.Collides(c.other), c.own.Receives(string(c.other)); collides != c.collides || receives != c.receives {
			t.Errorf("%+v: collides is %t, receives is %t", c, collides, receives)
		}
	}
}
