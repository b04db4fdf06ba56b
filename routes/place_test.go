package routes

import (
	"strings"
	"testing"
)

func TestTheMostSpecificModelWinsAndIsAskedForOnlyWhereItMatters(t *testing.T) {
	table := mustBuild(t,
		`root: { prefix: / }`, `any: { prefix: /v1, model: "*" }`, `family: { prefix: /v1, model: [gpt-*, o1] }`, `narrow: { prefix: /v1, model: gpt-4* }`,
		`exact: { prefix: /v1, model: GPT-4 }`, `posts: { prefix: /v1, methods: POST }`, `guardDeep: { prefix: /v1/deep, model: o1, headers: { A: 1 } }`)
	for asked, want := range map[string]string{
		"/v1 gpt-4": "exact", "/v1 Gpt-4o": "narrow", "/v1 gpt-3": "family", "/v1 o1": "family", "/v1 o1-mini": "any", "/v1 ": "posts",
		"/v1/deep gpt-4": "exact", "/other gpt-4": "root",
	} {
		path, model, _ := strings.Cut(asked, " ")
		req, read := request("POST h "+path), false
		req.Model = func() string { read = true; return model }
		if got := found(table, req); got != want || read != (want != "root") {
			t.Errorf("%s: got %s, want %s; the model was read: %t", asked, got, want, read)
		}
	}
	req := request("POST h /v1/deep")
	req.Model = func() string { return "o1" }
	if result := table.Find(req); !result.Missed {
		t.Errorf("a request that lacks a guard's header went on to %s", result.Route.Name)
	}
	if _, err := build(`a: { model: [x, y] }`, `b: { model: Y }`); err == nil || !strings.Contains(err.Error(), "ties with") {
		t.Errorf("two routes for one model: %v", err)
	}
}
