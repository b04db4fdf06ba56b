package auth

import (
	"maps"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

func decode[T any](t *testing.T, text string) (value T, at *check.Field, report *check.Report) {
	t.Helper()
	report = check.NewReport("t.yaml")
	if at = yamldoc.Decode([]byte(text), &value, report, yamldoc.Options{}); report.Err() != nil {
		t.Fatal(report)
	}
	return value, at, report
}

// newGate returns a gate on `consumers` and `jwt` settings. jwks is the content of keys.json.
func newGate(t *testing.T, clock *testkit.Clock, text, jwks string, methods ...Method) *Gate {
	t.Helper()
	settings, at, report := decode[struct {
		Consumers map[string]Consumer `yaml:"consumers"`
		JWT       []IssuerSettings    `yaml:"jwt"`
	}](t, text)
	g := &Gate{Route: "r", Methods: methods, KeyHeaders: []string{"X-Api-Key", "Authorization", "X-Token"}, Directory: NewDirectory(), Now: clock.Now}
	for _, name := range slices.Sorted(maps.Keys(settings.Consumers)) {
		g.Directory.Add(name, settings.Consumers[name], at.Key("consumers").Key(name))
	}
	g.Issuers = NewIssuers(settings.JWT, at.Key("jwt"), &files.Loader{Read: fstest.MapFS{"keys.json": {Data: []byte(jwks)}}.ReadFile})
	if report.Err() != nil {
		t.Fatal(report)
	}
	g.Issuers.Bind(nil, clock.Now, func(string, error) {})
	return g
}

// outcome returns the consumer that the gate identifies, or the cause of its refusal.
func outcome(t *testing.T, g *Gate, req *gate.Request) string {
	if _, refusal := g.Admit(t.Context(), req); refusal != nil {
		return req.Record.Verdicts[0].Cause
	}
	return req.Record.Consumer
}
