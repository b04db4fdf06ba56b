package upstream

import (
	"strings"
	"testing"
)

func TestEndpointIsReadWithItsDefaultsAndNamesItsHost(t *testing.T) {
	for text, want := range map[string]string{
		"App:3000":                        "http://app:3000 app:3000",
		"HTTPS://app/":                    "https://app:443 app",
		"h2c://[::1]":                     "h2c://[::1]:80 [::1]",
		"unix:/run/app.sock":              "unix:///run/app.sock localhost",
		"unix+h2c:///run/app.sock":        "unix+h2c:///run/app.sock localhost",
		"srv+https://_api._tcp.app.test.": "srv+https://_api._tcp.app.test. app.test",
	} {
		var e Endpoint
		if err := e.UnmarshalText([]byte(text)); err != nil || e.String()+" "+e.Authority() != want {
			t.Errorf("%s: got %s %s, %v; want %s", text, e, e.Authority(), err, want)
		}
	}
}

func TestMistakenEndpointIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"3000": "not an endpoint", "a:1,b:2": "not an endpoint", "ftp://app": "unknown scheme", "unix://": "no path",
		"app:443": "ambiguous", "app:0": "port outside", "http://me@app": "credentials", "http://app/v1": "has a path",
		"srv://_api._tcp.app:80": "give their own",
	} {
		if err := new(Endpoint).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
