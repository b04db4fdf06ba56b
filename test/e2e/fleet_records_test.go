package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestNATSWhyAndTailCoverAllNodesAndNameThoseThatDoNotAnswer(t *testing.T) {
	t.Parallel()
	rig := newFleetRig(t)
	settings := natsAt(rig.bus) + fleetDocument(rig.app, "seed")
	nodes := startFleetAtOnce(t, settings, settings, settings)
	asked, frozen, dead := nodes[0], nodes[1], nodes[2]
	frozenID, deadID := frozen.Status().ID, dead.Status().ID
	awaitWholeFleet(t, nodes...)

	tail := harness.Spawn(t, harness.Command(t, nil, "tail", "-c", asked.File))
	var ids []string
	sendAndFollow := func(node *harness.Node) {
		t.Helper()
		id := node.Get("/seed").RequestID()
		ids = append(ids, id)
		harness.Eventually(t, "tail shows "+id, func() bool { return strings.Contains(tail.Stdout.String(), id) })
	}
	for _, node := range nodes {
		sendAndFollow(node)
	}
	_, stdout, stderr := asked.Run("why", ids[2])
	expectContains(t, "why", stdout+stderr, ids[2], "on "+deadID)

	frozen.Signal(syscall.SIGSTOP)
	dead.Kill()
	lost := asked.Call(http.MethodGet, "/requests/"+ids[2], "")
	expect(t, "the record of a dead node", lost.Status, http.StatusNotFound)
	expectContains(t, "the reply", lost.Body, "did not answer", frozenID, deadID)
	sendAndFollow(asked)
	harness.Eventually(t, "tail names both", func() bool {
		return strings.Contains(tail.Stderr.String(), frozenID) && strings.Contains(tail.Stderr.String(), deadID)
	})
	awaitFleetMembers(t, asked, 2, "are silent", func(m fleetMember) bool { return m.Silent })

	frozen.Signal(syscall.SIGCONT)
	sendAndFollow(frozen)
	for _, id := range ids {
		expect(t, "times that tail shows "+id, strings.Count(tail.Stdout.String(), id), 1)
	}
}
