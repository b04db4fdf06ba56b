package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// behindAndCutOff returns a node that has missed an order to another, and whose NATS is down.
func behindAndCutOff(t *testing.T, canary string, before, missed func(*harness.Node)) (behind, other *harness.Node, bus *harness.NATS) {
	t.Helper()
	bus = harness.StartNATS(t, harness.JetStream(t.TempDir()))
	settings := natsAt(bus) + newRolloutRig(t).settings("baseline: v1, "+canary)
	nodes := startFleetAtOnce(t, settings, settings)
	before(nodes[0])
	nodes[0].Stop()
	missed(nodes[1])
	bus.Kill()
	return reviveNode(t, nodes[0]), nodes[1], bus
}

// steerShop tries again while NATS is not ready.
func steerShop(t *testing.T, method, target, body string) func(*harness.Node) {
	return func(node *harness.Node) {
		harness.Eventually(t, target+" is stored", func() bool {
			reply := node.Call(method, "/releases/shop/"+target, body)
			return reply.Status == http.StatusOK && !strings.Contains(reply.Body, "local_only")
		})
	}
}

const manualRollout = "rollout: { candidate: v2, start: manual, steps: [50%, 100%] }"

func TestAnAbortWithoutNATSStandsAgainstAStartThatItsNodeHasMissed(t *testing.T) {
	t.Parallel()
	behind, other, bus := behindAndCutOff(t, manualRollout, steerShop(t, http.MethodPost, "rollout/abort", ""), steerShop(t, http.MethodPost, "rollout/start", ""))
	expect(t, "what the two nodes have", rolloutOf(t, behind).Phase+" "+rolloutOf(t, other).Phase, "rolled_back running")
	expectContains(t, "the abort", behind.MustRun("rollout", "abort"), "ONLY ON THIS NODE")
	bus.Start()
	awaitRollout(t, "v2 rolled_back 0", other, behind)
}

func TestWithoutNATSNoOrderIsTakenForDoneOnWhatOneNodeRemembers(t *testing.T) {
	t.Parallel()
	behind, _, _ := behindAndCutOff(t, manualRollout, steerShop(t, http.MethodPost, "rollout/start", ""), steerShop(t, http.MethodPost, "rollout/abort", ""))
	expect(t, "a start, after an abort that was missed", behind.Call(http.MethodPost, "/releases/shop/rollout/start", "").Status, http.StatusServiceUnavailable)

	behind, _, _ = behindAndCutOff(t, "weights: { v1: 1 }", func(*harness.Node) {}, steerShop(t, http.MethodPut, "weights", `{"weights": {"v1": 1, "v2": 1}}`))
	expect(t, "a reset, of weights that were missed", behind.Call(http.MethodDelete, "/releases/shop/weights", "").Status, http.StatusServiceUnavailable)
}
