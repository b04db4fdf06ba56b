package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tidegate/tidegate/"

// importRules are patterns over paths within the module, or whole paths outside it. They cover indirect
// imports too. A package may always import those under its own top folder.
var importRules = []struct{ from, to, because string }{
	{
		`^(routes|limits|breaker|canary)`, `^(routes|limits|breaker|canary|telemetry)`,
		"each link must be usable and testable alone; they meet only in internal/gate and internal/record",
	},
	{
		`^(routes|limits|breaker|canary|telemetry|internal)`, `^gateway`,
		"the gateway orders the links, and none of them may know that order",
	},
	{`^gateway(/proxy)?$`, `^gateway/(admin|rls)`, "serving traffic must not depend on the control side, or on the mesh's"},
	{
		`^gateway/proxy`, `gin-gonic|^gateway$|^(routes|limits|breaker|canary|telemetry)`,
		"a proxy is replaceable behind one interface, so it knows nothing of Gin or of the chain",
	},
	{`^limits(/shed|/protect)?$`, `gin-gonic|go-redis|nats-io`, "a service that embeds the limiter must not pull in a web framework or a server"},
	{`^limits/(ginlimit|grpclimit)$`, `nats-io|^web$|^internal/config$|prometheus|opentelemetry`, "a service that embeds the limiter gets no broker, console or exporter with it"},
	{`^client$`, `^[^/]+\.[^/]+/|^(internal/(gate|record|problem)|limits)`, "a caller takes on nothing but the standard library"},
	{`^(routes|limits($|/[^g]|/gl|/gr)|breaker|canary|telemetry)`, `gin-gonic`, "Gin stays behind http.Handler, so that another server loop can call the chain"},
	{
		`^internal/(gate|record|selector|units|check|queue|status)$`, `^(routes|limits|breaker|canary|telemetry|internal/config)|gin-gonic|go-redis|nats-io`,
		"everything imports the leaf types, so whatever they import, everything does",
	},
	{`^internal/listen$`, `nats-io`, "accepting connections must not depend on a broker; shared certificates come through an interface"},
	{
		`^(internal/listen/lean|gateway/proxy/direct|internal/fields)$`, `gin-gonic|^(gateway/proxy|internal/listen|internal/config|internal/upstream)$`,
		"a fast path must stay small enough to check against net/http by itself",
	},
	{`.`, `^internal/testkit`, "test helpers stay out of the binary"},
}

func TestImportsPointOneWay(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{len .CgoFiles}} {{join .Deps " "}}`, "./...")
	list.Dir = "../.."
	out, err := list.Output()
	if err != nil || !strings.Contains(string(out), module+"limits ") {
		t.Fatalf("go list: %v", err)
	}
	top := func(path string) string { return strings.SplitN(path, "/", 2)[0] }
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		words := strings.Fields(line)
		pkg, deps := words[0], words[2:]
		if words[1] != "0" {
			t.Errorf("%s uses cgo, so the binary would not be static", pkg)
		}
		for _, rule := range importRules {
			if !regexp.MustCompile(rule.from).MatchString(pkg) {
				continue
			}
			forbidden := regexp.MustCompile(rule.to)
			if i := slices.IndexFunc(deps, func(dep string) bool {
				ownLink := top(dep) == top(pkg) && top(pkg) != "internal" && top(pkg) != "gateway"
				return !ownLink && forbidden.MatchString(dep)
			}); i >= 0 {
				t.Errorf("%s imports %s, but %s", pkg, deps[i], rule.because)
			}
		}
	}
}

func TestTheModuleCanBeInstalledByName(t *testing.T) {
	mod, err := os.ReadFile("../../go.mod")
	if err != nil || regexp.MustCompile(`(?m)^(replace|exclude)\b`).Match(mod) {
		t.Errorf("`go install …@main` refuses a go.mod with replace or exclude lines (%v)", err)
	}
}
