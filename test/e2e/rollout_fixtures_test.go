package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// lenient lets a few dozen users pass a step, and keeps a busy machine's jitter from counting as harm.
const lenient = "margins: { errors: 25%, slow: 60% }"

// rolloutRig is the upstream shop, with the releases v1, v2 and v3.
type rolloutRig struct {
	t          *testing.T
	v1, v2, v3 *moody
	users      atomic.Int64
}

func newRolloutRig(t *testing.T) *rolloutRig {
	return &rolloutRig{t: t, v1: startMoody(t, http.StatusOK), v2: startMoody(t, http.StatusOK), v3: startMoody(t, http.StatusOK)}
}

// settings takes the keys of `canary`, and any more of the upstream's.
func (r *rolloutRig) settings(canary string, more ...string) string {
	return fmt.Sprintf(`upstreams:
  shop:
    releases: { v1: { endpoints: [%s] }, v2: { endpoints: [%s] }, v3: { endpoints: [%s] } }
    canary: { sticky: "header:X-User", %s }
    %s
routes:
  shop: { match: { prefix: / }, upstream: shop }
`, r.v1.URL, r.v2.URL, r.v3.URL, canary, strings.Join(more, "\n    "))
}

// visit sends a new user to each node, and returns how many each release served.
func (r *rolloutRig) visit(times int, nodes ...*harness.Node) map[string]int {
	served := map[string]int{}
	for range times {
		for _, node := range nodes {
			served[node.Get("/", fmt.Sprint("X-User: ", r.users.Add(1))).Header.Get("X-Release-Tag")]++
		}
	}
	return served
}

func (r *rolloutRig) expectAllOn(release string, nodes ...*harness.Node) {
	r.t.Helper()
	expect(r.t, "where users go", fmt.Sprint(r.visit(30, nodes...)), fmt.Sprint(map[string]int{release: 30 * len(nodes)}))
}

// visitUntil keeps new users coming until all the nodes show that standing.
func (r *rolloutRig) visitUntil(want string, nodes ...*harness.Node) {
	r.t.Helper()
	for _, node := range nodes {
		harness.Eventually(r.t, "the rollout is "+want, func() bool {
			r.visit(10, nodes...)
			return rolloutOf(r.t, node).standing() == want
		})
	}
}

type rolloutView struct {
	Candidate, Phase, Status, Decider, Blocked string
	Share                                      float64
	Frozen                                     bool
	LocalOnly                                  bool `json:"local_only"`
	WaitSeconds                                int  `json:"wait_seconds"`
	History                                    []struct{ Action, By string }
	Evidence                                   struct {
		Baseline, Candidate struct{ Users, Requests, Errors int }
	}
}

// standing is as in "v2 running 0.5".
func (v rolloutView) standing() string { return fmt.Sprint(v.Candidate, " ", v.Phase, " ", v.Share) }

func rolloutOf(t *testing.T, node *harness.Node) rolloutView {
	t.Helper()
	var view struct{ Rollout rolloutView }
	node.Call(http.MethodGet, "/releases/shop", "").Decode(t, &view)
	return view.Rollout
}

func awaitRollout(t *testing.T, want string, nodes ...*harness.Node) {
	t.Helper()
	for _, node := range nodes {
		harness.Eventually(t, "the rollout is "+want, func() bool { return rolloutOf(t, node).standing() == want })
	}
}

// expectFailure runs a command that must fail, and say that.
func expectFailure(t *testing.T, node *harness.Node, text string, args ...string) {
	t.Helper()
	if code, _, stderr := node.Run(args...); code == 0 || !strings.Contains(stderr, text) {
		t.Errorf("tidegate %q: exit status %d, %q; want a failure with %q", args, code, stderr, text)
	}
}
