package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func TestKillingANodeDuringWritesLosesNoAcknowledgedRevision(t *testing.T) {
	t.Parallel()
	rounds := effort(10, 50)
	settings := func(body string) string {
		return pingRoute(body) + strings.Repeat("# A file of more than one block.\n", 200)
	}
	node := harness.StartNode(t, settings("w0"))
	random := rand.New(rand.NewPCG(1, 2))
	acknowledged := map[int]string{}
	var sent, answered atomic.Int64
	for range rounds {
		var writing sync.WaitGroup
		before, began := answered.Load(), time.Now()
		writing.Go(func() {
			for {
				body := fmt.Sprint("w", sent.Add(1))
				reply, err := node.TryCall("PUT", "/config/routes/ping", pingEntry(body), "If-Match: *")
				if err != nil {
					return
				}
				var revision int
				if _, err := fmt.Sscanf(reply.Header.Get("ETag"), `"%d-`, &revision); err != nil || acknowledged[revision] != "" {
					t.Errorf("write %s: %d %s", body, reply.Status, reply.Body)
				}
				acknowledged[revision] = body
				answered.Store(sent.Load())
			}
		})
		harness.Eventually(t, "a write is acknowledged", func() bool { return answered.Load() > before })
		time.Sleep(time.Duration(random.Float64() * float64(time.Since(began)))) // to anywhere in a later write
		node.Kill()
		writing.Wait()

		node = startAgain(t, node)
		serving := node.Get("/ping").Body
		if serving != fmt.Sprint("w", answered.Load()) && serving != fmt.Sprint("w", sent.Load()) {
			t.Fatalf("%s serves, after w%d was acknowledged and w%d sent", serving, answered.Load(), sent.Load())
		}
		expect(t, "the file", node.OnDisk(), string(harness.Settings(settings(serving))))
		expectContains(t, "the latest revision", revisionOf(t, node, "0").Document, pingEntry(serving))
	}
	for number, body := range acknowledged {
		revision := revisionOf(t, node, fmt.Sprint(number))
		expect(t, fmt.Sprint("revision ", number), [2]any{revision.Author, strings.Contains(revision.Document, pingEntry(body))}, [2]any{"admin", true})
	}
	t.Logf("%d rounds, %d acknowledged revisions", rounds, len(acknowledged))
}
