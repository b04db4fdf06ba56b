package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// edition returns settings whose one route is /vN.
func edition(app *harness.Upstream, n int) []byte {
	return harness.Settings(strings.Replace(allTo(app.URL), "prefix: /", "prefix: /v"+strconv.Itoa(n), 1))
}

func swapLink(t *testing.T, target, link string) {
	t.Helper()
	must(t, os.Symlink(target, link+".next"))
	must(t, os.Rename(link+".next", link))
}

// waysToSave each make content the nth edition of a file, counting from 1.
var waysToSave = map[string]func(t *testing.T, file string, n int, content []byte){
	"in place": func(t *testing.T, file string, _ int, content []byte) {
		must(t, os.WriteFile(file, content, 0o600))
	},
	"by rename": func(t *testing.T, file string, _ int, content []byte) {
		must(t, os.WriteFile(file+".next", content, 0o600))
		must(t, os.Rename(file+".next", file))
	},
	"by removing and creating": func(t *testing.T, file string, _ int, content []byte) {
		must(t, os.RemoveAll(file))
		must(t, os.WriteFile(file, content, 0o600))
	},
	"by symlink swap": func(t *testing.T, file string, _ int, content []byte) {
		target := filepath.Join(t.TempDir(), "settings.yaml")
		must(t, os.WriteFile(target, content, 0o600))
		swapLink(t, target, file)
	},
	"as Kubernetes does": func(t *testing.T, file string, n int, content []byte) {
		dir, name := filepath.Split(file)
		folder := "..edition" + strconv.Itoa(n)
		must(t, os.Mkdir(dir+folder, 0o700))
		must(t, os.WriteFile(filepath.Join(dir, folder, name), content, 0o600))
		swapLink(t, folder, dir+"..data")
		must(t, os.RemoveAll(dir+"..edition"+strconv.Itoa(n-1)))
		if n == 1 {
			must(t, os.Symlink(filepath.Join("..data", name), file))
		}
	},
}

func TestEveryWayOfSavingIsApplied(t *testing.T) {
	t.Parallel()
	for name, save := range waysToSave {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app, file := harness.StartUpstream(t, "app"), filepath.Join(t.TempDir(), "tidegate.yaml")
			save(t, file, 1, edition(app, 1))
			node := harness.NewNode(harness.StartFile(t, file))
			for n := 2; n <= 3; n++ {
				save(t, file, n, edition(app, n))
				node.AwaitRevision(n)
				expect(t, "the new route", node.Get("/v"+strconv.Itoa(n)).Status, http.StatusOK)
				expect(t, "the old route", node.Get("/v"+strconv.Itoa(n-1)).Status, http.StatusNotFound)
			}
		})
	}
}

func TestSIGHUPReloadsChangedOrNot(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := harness.StartNode(t, string(edition(app, 1)))
	for n := 2; n <= 3; n++ {
		node.Signal(syscall.SIGHUP)
		node.AwaitApplied(n)
	}
	expect(t, "the revision while nothing has changed", node.Status().Config.Revision, 1)
	for n := 4; n <= 5; n++ {
		must(t, os.WriteFile(node.File, edition(app, n), 0o600))
		node.Signal(syscall.SIGHUP)
		harness.Eventually(t, "the edit serves", func() bool { return node.Get("/v"+strconv.Itoa(n)).Status == http.StatusOK })
	}
	expect(t, "the error in the status", node.Status().Config.Error, "")
}

func TestHundredReloadsUnderLoadDisturbNothing(t *testing.T) {
	t.Parallel()
	app, quiet := harness.StartUpstream(t, "app"), harness.StartUpstream(t, "quiet")
	settings := func(n int) string {
		return fmt.Sprintf(`
limits:
  bucket: { rate: 1/h, burst: 1 }
  window: { scope: global, rate: 1/h }
upstreams:
  app: { endpoints: [%[1]s], breaker: {} }
  quiet: { endpoints: [%[2]s] }
  flaky: { endpoints: [%[1]s], breaker: { min_requests: 1, open_for: 1h } }
routes:
  all: { match: { prefix: / }, upstream: app }
  bucket: { match: { prefix: /bucket }, upstream: app, limits: [bucket] }
  window: { match: { prefix: /window }, upstream: app, limits: [window] }
  quiet: { match: { prefix: /quiet }, upstream: quiet }
  flaky: { match: { prefix: /flaky }, upstream: flaky }
  edit%[3]d: { match: { prefix: /edit%[3]d }, upstream: app }
`, app.URL, quiet.URL, n)
	}
	node := harness.StartNode(t, settings(0))
	for _, target := range []string{"/bucket", "/window", "/quiet", "/flaky/fail"} {
		node.Get(target)
	}
	stream, tunnel := beginExchange(t, node, "/stream", ""), openTunnel(t, node, "/tunnel")

	var served atomic.Int64
	var finished atomic.Bool
	var callers sync.WaitGroup
	defer callers.Wait()
	defer finished.Store(true)
	for target, want := range map[string]int{"/one": 200, "/two": 200, "/bucket": 429, "/window": 429, "/flaky": 503} {
		callers.Go(func() {
			for pace := time.Tick(10 * time.Millisecond); !finished.Load(); <-pace {
				if reply, err := node.Try(http.MethodPost, target, "body"); err != nil || reply.Status != want {
					t.Errorf("%s: status %d, error %v; want %d", target, reply.Status, err, want)
					return
				}
				served.Add(1)
			}
		})
	}
	for n := 1; n <= 100; n++ {
		before := served.Load()
		node.Replace(harness.Settings(settings(n)))
		node.Signal(syscall.SIGHUP)
		harness.Eventually(t, "the edit serves traffic", func() bool {
			return node.Status().Config.Revision > n && served.Load() > before
		})
	}

	tunnel.expectEcho(t)
	app.Release()
	stream.expectWholeStream(t)
	expect(t, "the quiet upstream", node.Get("/quiet").Status, http.StatusOK)
	expect(t, "connections to the quiet upstream", quiet.Connections.Load(), 1)
	expectLacks(t, "stderr", node.Stderr.String(), "config.rejected")
}

func TestBadEditLeavesTheOldSettingsServingAndSaysWhyOverNATS(t *testing.T) {
	t.Parallel()
	bus := harness.StartNATS(t)
	events := bus.Subscribe("tidegate.events.state.>")
	good := string(harness.Settings(natsAt(bus) + allToEcho(t)))
	node := harness.StartNode(t, good)
	saving := func(content string) func() { return func() { node.Replace([]byte(content)) } }
	for i, edit := range []struct {
		apply func()
		why   string
	}{
		{func() { must(t, os.Truncate(node.File, 0)) }, "empty"},
		{saving(good + "  broken: [\n"), "tidegate.yaml:"},
		{saving(good + "acess_log: off\n"), "access_log"},
		{saving(strings.Split(good, "routes:")[0]), "no routes"},
		{func() { must(t, os.Remove(node.File)) }, "no such file"},
		{saving(good + "fleet: other\n"), "needs a restart"},
		{saving(good + "access_log: missing/access.log\n"), "missing/access.log"},
	} {
		revision, said := node.Status().Config.Revision, len(node.Stderr.String())
		edit.apply()
		rejected := events.Await(i+1, "config.rejected")[i]
		expectFields(t, "the event", rejected.Data, map[string]any{"revision": revision})
		expectContains(t, "the status", node.Status().Config.Error, edit.why)
		expectFields(t, "metrics", node.Metrics(), map[string]any{"tidegate_config_rejected": 1, "tidegate_config_revision": revision})
		harness.Eventually(t, "stderr says "+edit.why, func() bool { return strings.Contains(node.Stderr.String()[said:], edit.why) })
		expect(t, "traffic", node.Get("/").Status, http.StatusOK)
		expect(t, "/readyz", node.Admin("/readyz").Status, http.StatusOK)

		node.Replace([]byte(good))
		harness.Eventually(t, "the error is gone", func() bool { return node.Status().Config.Error == "" })
		expect(t, "the revision once the file is restored", node.Status().Config.Revision, revision)
		expectFields(t, "metrics", node.Metrics(), map[string]any{"tidegate_config_rejected": 0})
	}
}

func TestHalfWrittenValidFileIsNotApplied(t *testing.T) {
	t.Parallel()
	for name, removeFirst := range map[string]bool{"truncated": false, "removed and created": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			half := allToEcho(t)
			node := harness.StartNode(t, half)
			// If this test is itself held up between the halves, applying the first is right, and it tries again.
			for n := 1; n <= 10; n++ {
				before, rest := node.Status().Config.Revision, ""
				for i := range n {
					rest += fmt.Sprintf("  extra%[1]d: { match: { prefix: /%[1]d }, upstream: app }\n", i)
				}
				if removeFirst {
					must(t, os.Remove(node.File))
				}
				pause := writeInHalves(t, node.File, fmt.Sprintf("%s# %d\n", harness.Settings(half), n), rest)
				harness.Eventually(t, "the whole file serves", func() bool { return node.Status().Routes == 1+n })
				if pause < 450*time.Millisecond {
					expect(t, "the revision", node.Status().Config.Revision, before+1)
					return
				}
			}
			t.Fatal("the machine was too busy to write a file within 450 ms")
		})
	}
}

// writeInHalves returns how long the file may have been incomplete.
func writeInHalves(t *testing.T, path, first, second string) time.Duration {
	t.Helper()
	start := time.Now()
	file, err := os.Create(path)
	must(t, err)
	defer file.Close()
	_, err = file.WriteString(first)
	must(t, err)
	time.Sleep(250 * time.Millisecond)
	_, err = file.WriteString(second)
	must(t, err)
	return time.Since(start)
}

func TestChangedLimitHoldsFromTheNextRequest(t *testing.T) {
	t.Parallel()
	for _, scope := range []string{"local", "global"} {
		t.Run(scope, func(t *testing.T) {
			t.Parallel()
			redis, app := harness.StartRedis(t), harness.StartUpstream(t, "app")
			settings := func(rate string, burst int) string {
				return patientRedis(redis) + fmt.Sprintf(`
limits:
  window: { scope: %[1]s, rate: %[2]s }
  bucket: { scope: %[1]s, rate: %[2]s, burst: %[3]d }
upstreams: { app: { endpoints: [%[4]s] } }
routes:
  window: { match: { prefix: /window }, upstream: app, limits: [window] }
  bucket: { match: { prefix: /bucket }, upstream: app, limits: [bucket] }
`, scope, rate, burst, app.URL)
			}
			node := startOnRedis(t, settings("10/h", 10))
			expectBoth := func(what string, times int, want string) {
				t.Helper()
				expect(t, "the window "+what, node.Statuses(times, "/window"), want)
				expect(t, "the bucket "+what, node.Statuses(times, "/bucket"), want)
			}
			expectBoth("at first", 2, "200 200")
			node.Reload(settings("2/h", 2))
			expectBoth("once lowered", 1, "429")
			node.Reload(settings("4/h", 4))
			expectBoth("once raised", 3, "200 200 429")
			node.Reload(settings("1/s", 1))
			for _, target := range []string{"/window", "/bucket"} {
				harness.Eventually(t, "the shorter period holds", func() bool { return node.Get(target).Status == http.StatusOK })
			}
		})
	}
}
