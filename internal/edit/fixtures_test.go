package edit

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/yamldoc"
	"github.com/tidegate/tidegate/routes"
)

// route is the settings of a route that this package acts on.
type route struct {
	Match    routes.Match `yaml:"match"`
	Strip    bool         `yaml:"strip_prefix"`
	Rewrite  Rewrite      `yaml:"rewrite"`
	Redirect Redirect     `yaml:"redirect"`
	Reply    Reply        `yaml:"reply"`
	Headers  Headers      `yaml:"headers"`
	CORS     CORSSettings `yaml:"cors"`

	at *check.Field
}

func routeOf(t *testing.T, entries string) (r route) {
	t.Helper()
	report := check.NewReport("t.yaml")
	if r.at = yamldoc.Decode([]byte("{"+entries+"}"), &r, report, yamldoc.Options{}); r.at != nil {
		r.Rewrite = r.Rewrite.WithStrip(r.Strip, r.Match, r.at)
	}
	if report.Err() != nil {
		t.Fatalf("%s: %v", entries, report)
	}
	return r
}

func (r route) subject(raw string) Subject {
	path, pattern := routes.ParsePath(raw), r.Match.Pattern()
	return Subject{Pattern: pattern, Path: path, Params: pattern.Bind(path), Host: "api.test"}
}

// headerOf reads "Name: value|Name: value".
func headerOf(lines string) http.Header {
	header := http.Header{}
	for line := range strings.SplitSeq(lines, "|") {
		if name, value, ok := strings.Cut(line, ": "); ok {
			header.Add(name, value)
		}
	}
	return header
}

// linesOf is the reverse of headerOf, in order and without "Access-Control-".
func linesOf(header http.Header) string {
	var lines []string
	for name, values := range header {
		for _, value := range values {
			lines = append(lines, strings.TrimPrefix(name, "Access-Control-")+": "+value)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "|")
}
