package routes

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
)

// Misses returns each condition of the match that a request fails, in words. It never gives a header's value,
// which may be a secret. near is false if the path is one of them.
func (m Match) Misses(req *Request) (misses []string, near bool) {
	if m.hostRank(req.Host) < 0 {
		misses = append(misses, "its host is "+joined(m.Hosts))
	}
	if near = m.takesPath(req.Path); !near {
		misses = append(misses, fmt.Sprintf("its %s is %s", m.form(), m.Pattern()))
	}
	method := Method(req.Method)
	if len(m.Methods) > 0 && !slices.Contains(m.Methods, method) && (method != http.MethodHead || !slices.Contains(m.Methods, http.MethodGet)) {
		misses = append(misses, "it takes only "+joined(m.Methods))
	}
	if len(m.Models) > 0 && (!near || m.modelRank(req) == 0) {
		misses = append(misses, "its model is "+joined(m.Models))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		if value := req.Header.Get(name); value == "" {
			misses = append(misses, "it needs the header "+name)
		} else if value != string(m.Headers[name]) {
			misses = append(misses, "it needs another value of "+name)
		}
	}
	return misses, near
}

// Outranks says why the match comes before another, when both take the request.
func (m Match) Outranks(other Match, req *Request) string {
	mine, theirs, host := m.Pattern(), other.Pattern(), req.Host
	switch {
	case m.hostRank(host) != other.hostRank(host):
		return "a more specific host"
	case m.form() != other.form():
		return fmt.Sprintf("a %s, which comes before a %s", m.form(), other.form())
	case m.form() == "path" && !slices.EqualFunc(mine.parts, theirs.parts, func(a, b part) bool { return a.param == b.param }):
		return "a literal segment where this has a {param}"
	case len(mine.parts) != len(theirs.parts) || m.form() == "regex" && mine.text != theirs.text:
		return "a longer " + m.form()
	case m.modelRank(req) != other.modelRank(req):
		return "a more specific model"
	case len(m.Methods) > 0 && len(other.Methods) == 0:
		return "the method in its match"
	}
	return "more headers in its match"
}

func (m Match) form() string {
	switch {
	case m.IsPrefix():
		return "prefix"
	case m.Path.text == "":
		return "regex"
	}
	return "path"
}

// hostRank is higher the more specifically the match names a host, and below zero if it does not take it.
func (m Match) hostRank(host string) int {
	if len(m.Hosts) == 0 {
		return 0
	}
	rank := -1
	for _, own := range m.Hosts {
		if string(own) == host {
			return math.MaxInt
		}
		if own.Takes(host) {
			rank = max(rank, len(own))
		}
	}
	return rank
}

func (m Match) takesPath(path Path) bool {
	p := m.Pattern()
	if len(path.segments) < len(p.parts) || !slices.EqualFunc(p.parts, path.segments[:len(p.parts)], func(p part, s segment) bool { return p.param || p.text == s.text }) {
		return false
	}
	if p.regex != nil {
		return p.regex.MatchString(path.String())
	}
	return m.IsPrefix() || len(path.segments) == len(p.parts) && path.trailingSlash == p.trailingSlash
}

func joined[S ~string](words []S) string {
	const most = 5
	var shown []string
	for _, word := range words[:min(len(words), most)] {
		shown = append(shown, string(word))
	}
	if len(words) > most {
		shown = append(shown, fmt.Sprintf("%d more", len(words)-most))
	}
	return strings.Join(shown, " or ")
}
