package gateway

import (
	"strings"
	"testing"
)

func TestAMistakeAboutEndpointsOrBreakersGetsOneMessage(t *testing.T) {
	for upstream, cause := range map[string]string{
		"endpoints: [{ url: a:1, weight: 0 }]":        "remove the endpoint to send it nothing",
		"endpoints: [{ weight: 2 }]":                  `"url" is missing`,
		"endpoints: [{ url: ftp://a }]":               "unknown scheme",
		"hash: []":                                    "is empty",
		"hash: param:id":                              "id",
		"slow_start: 30":                              "unit",
		"eject: never":                                "is not `off`",
		"eject: { after: 0 }":                         "too small",
		"health: {}":                                  `"path" is missing`,
		"health: { path: healthz }":                   "is not a path",
		`health: { path: "" }`:                        "path",
		"health: { path: /, grpc: true }":             "keep one of them",
		"health: { path: /, service: a }":             "needs `grpc: true`",
		"health: { path: /, host: a/b }":              "is not a host",
		"health: { path: /, every: 1ms }":             "too short",
		"health: { path: /, down_after: 0 }":          "too small",
		"breaker: { failure_count: 0 }":               "too small",
		"breaker: { probes: 1001 }":                   "too many",
		"breaker: { slow_ratio: 10% }":                `"slow_after" is missing`,
		"breaker: { slow_after: 1s, slow_ratio: 0% }": "above 0%",
		"breaker: { max_open_for: 1s }":               "shorter than `open_for`",
	} {
		expectOneMessage(t, file("", upstream, ""), cause)
	}
}

func TestAMistakeAboutRetriesOrFallbacksGetsOneMessage(t *testing.T) {
	const fixed = "reply: { status: 200 }"
	for route, cause := range map[string]string{
		"retries: 11":                                                  "from 0 to 10",
		"retries: {}":                                                  `"count" is missing`,
		"retries: { count: 0 }":                                        "`retries: 0`",
		"retries: { statuses: [503] }":                                 `"count" is missing`,
		"retries: { count: 1, statuses: [200] }":                       "from 400 to 599",
		"retries: { count: 1, timeout: 1s }, timeout: 1s":              "leaves no time",
		"breaker: { probes: 0 }":                                       "too small",
		"fallback: {}":                                                 `"upstream" is missing`,
		"fallback: { upstream: app }":                                  "the route's own upstream",
		"fallback: { upstream: spar }":                                 `did you mean "spare"?`,
		"fallback: { upstream: spare, " + fixed + " }":                 "keep one of them",
		"fallback: { reply: { status: 99 } }":                          "status",
		"fallback: { on: [], " + fixed + " }":                          "is empty",
		"fallback: { on: faild, " + fixed + " }":                       `did you mean "failed"?`,
		"fallback: [{ upstream: spare }, { on: shed, " + fixed + " }]": "also for shed",
	} {
		expectOneMessage(t, strings.Replace(file("", "", route), "upstreams:\n", "upstreams:\n  spare: { endpoints: [a:1] }\n", 1), cause)
	}
	expectOneMessage(t, answering(fixed+", retries: 1"), "has no effect")
}
