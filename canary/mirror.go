package canary

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/units"
)

// defaultMirrorShare is well under all, since releases tend to share a database.
const defaultMirrorShare = 0.1

// Mirror is an upstream's `canary.mirror`.
type Mirror struct {
	Release string               `yaml:"release" doc:"The release that gets the copies. Required."`
	Share   *units.Percent       `yaml:"share" doc:"The share of requests that are copied. Default: 10%."`
	Methods []MirrorMethod       `yaml:"methods" doc:"The methods that are copied, of which GET includes HEAD. The release really carries them out. Default: GET."`
	When    expression.Condition `yaml:"when" doc:"An expression that says which requests may be copied. Default: all."`
	Timeout units.Duration       `yaml:"timeout" doc:"How much longer than the real request a copy may take. Default: 10s."`
}

// MirrorMethod is a method whose requests can be copied, in upper case.
type MirrorMethod string

var mirrorMethods = strings.Fields("GET HEAD OPTIONS QUERY SEARCH PROPFIND REPORT POST PUT PATCH DELETE")

// UnmarshalText accepts any letter case.
func (m *MirrorMethod) UnmarshalText(text []byte) error {
	word := strings.ToUpper(string(text))
	if !slices.Contains(mirrorMethods, word) {
		return errors.New("is not a method that can be copied; list some of " + strings.Join(mirrorMethods, ", "))
	}
	*m = MirrorMethod(word)
	return nil
}

// Spellings returns the methods that can be copied.
func (*MirrorMethod) Spellings(string) []string { return mirrorMethods }

// CopiedShare returns `share` or its default, from 0 to 1.
func (m *Mirror) CopiedShare() float64 {
	if m.Share == nil {
		return defaultMirrorShare
	}
	return float64(*m.Share)
}

// Covers reports whether requests of that method are copied.
func (m *Mirror) Covers(method string) bool {
	get := len(m.Methods) == 0 || slices.Contains(m.Methods, http.MethodGet)
	return get && (method == http.MethodGet || method == http.MethodHead) || slices.Contains(m.Methods, MirrorMethod(method))
}

// Draws decides by lot whether a request is to be copied. Nobody sees a copy's reply, so the lot need not be sticky.
func (m *Mirror) Draws(req *gate.Request) bool {
	if !m.Covers(req.HTTP.Method) || rand.Float64() >= m.CopiedShare() {
		return false
	}
	return !m.When.Given() || m.When.Holds(&expression.Facts{Request: req}, false)
}

func (m *Mirror) check(at *check.Field, baseline string, releases []string) {
	other := slices.IndexFunc(releases, func(name string) bool { return name != baseline })
	if other < 0 {
		at.KeyErrorf(`"mirror" needs a second release to copy to; add one under ` + "`releases`")
		return
	}
	if at.Require("release", releases[other]) && !slices.Contains(releases, m.Release) {
		at.Key("release").NoSuch("release", m.Release, slices.Values(releases))
	}
	if methods := at.Key("methods"); methods.Present() && len(m.Methods) == 0 {
		methods.Errorf("is empty, so nothing would be copied; remove the key to copy GET and HEAD")
	}
}
