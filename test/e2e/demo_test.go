package e2e

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

var (
	demoHeading = regexp.MustCompile(`gateway +http://(\S+)\n +admin +http://(\S+)\n +config +(.+) \(edits go live\)`)
	demoLine    = regexp.MustCompile(`(?m)^ *\d+s  passed .*\n`)
	demoCount   = regexp.MustCompile(`(\w+) +(\d+)\b`)
	demoCurl    = regexp.MustCompile(`(?m)^  curl (?:-[is] )?'?(http://[^\s']+)'?(?: -H '([\w-]+): ([^']+)')?$`)
	demoFate    = regexp.MustCompile(`> (\w+) in that time: (\d+) served, (\d+) shed`)
	demoAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)
)

// demoRun is a running `tidegate demo`.
type demoRun struct {
	*harness.Process
	// temp is its TMPDIR, and the others are what it printed.
	temp, address, admin, file string
}

func demoSpawn(t *testing.T, args ...string) *demoRun {
	t.Helper()
	temp := t.TempDir()
	cmd := harness.Command(t, []string{"TMPDIR=" + temp}, append([]string{"demo"}, args...)...)
	return &demoRun{Process: harness.Spawn(t, cmd), temp: temp}
}

// await waits until the demo has introduced itself and its account has begun.
func (d *demoRun) await(t *testing.T) *demoRun {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("stdout of the demo:\n%s", d.Stdout.String())
		}
	})
	harness.Eventually(t, "the account begins", func() bool { return d.Exited() || demoLine.MatchString(d.Stdout.String()) })
	match := demoHeading.FindStringSubmatch(d.Stdout.String())
	if match == nil {
		t.Fatal("the demo printed no addresses")
	}
	d.address, d.admin, d.file = match[1], match[2], match[3]
	return d
}

// live adds up the lines of the account so far.
func (d *demoRun) live() map[string]int {
	return demoCounts(strings.Join(demoLine.FindAllString(d.Stdout.String(), -1), ""))
}

func (d *demoRun) totals() map[string]int {
	_, totals, _ := strings.Cut(d.Stdout.String(), "\nTotals after")
	return demoCounts(totals)
}

func demoCounts(text string) map[string]int {
	counts := map[string]int{}
	for _, match := range demoCount.FindAllStringSubmatch(text, -1) {
		count, _ := strconv.Atoi(match[2])
		counts[match[1]] += count
	}
	return counts
}

func (d *demoRun) wantCleanEnd(t *testing.T) {
	t.Helper()
	if status := d.Wait(); status != 0 || d.Stderr.String() != "" {
		t.Errorf("status %d and stderr %q, want 0 and nothing", status, d.Stderr.String())
	}
	if left, err := os.ReadDir(d.temp); err != nil || len(left) > 0 {
		t.Errorf("the temporary folder holds %v (%v), want nothing", left, err)
	}
}

type demoReply struct {
	status        int
	release, body string
}

// demoGet makes a request, with a header unless its name is empty.
func demoGet(t *testing.T, url, header, value string) demoReply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	if header != "" {
		request.Header.Set(header, value)
	}
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return demoReply{response.StatusCode, response.Header.Get("X-Release-Tag"), string(body)}
}

func (r demoReply) want(t *testing.T, status int, release, inBody string) {
	t.Helper()
	if r.status != status || r.release != release || !strings.Contains(r.body, inBody) {
		t.Errorf("got %+v, want status %d from release %q with %s", r, status, release, inBody)
	}
}

func TestDemoShowsEachDecisionAndCleansUpOnInterrupt(t *testing.T) {
	d := demoSpawn(t).await(t)
	kinds := []string{"passed", "limited", "shed", "stable", "v2"}
	for _, kind := range kinds {
		harness.Eventually(t, "the account counts "+kind, func() bool { return d.live()[kind] > 0 })
	}

	t.Run("the curl lines work amid the traffic", func(t *testing.T) {
		lines := demoCurl.FindAllStringSubmatch(d.Stdout.String(), -1)
		if len(lines) != 4 {
			t.Fatalf("found %q, want three curl lines for the shop and one for the admin API", lines)
		}
		normal, tagged, limited, admin := lines[0], lines[1], lines[2], lines[3]
		demoGet(t, normal[1], normal[2], normal[3]).want(t, http.StatusOK, "stable", `"release":"stable"`)
		demoGet(t, tagged[1], tagged[2], tagged[3]).want(t, http.StatusOK, "v2", `"release":"v2"`)

		url, ranged := strings.CutSuffix(limited[1], "[1-3]")
		if !ranged {
			t.Fatalf("%s does not make three requests", limited[0])
		}
		for _, try := range []string{"1", "2"} {
			if reply := demoGet(t, url+try, limited[2], limited[3]); reply.status != http.StatusOK {
				t.Errorf("try %s got %+v, want 200", try, reply)
			}
		}
		demoGet(t, url+"3", limited[2], limited[3]).want(t, http.StatusTooManyRequests, "", `"reason":"rate_limited"`)

		demoGet(t, admin[1], admin[2], admin[3]).want(t, http.StatusOK, "", `"ready":true`)
		demoGet(t, admin[1], "", "").want(t, http.StatusUnauthorized, "", `"reason":"unauthenticated"`)
	})

	t.Run("an edit goes live", func(t *testing.T) {
		settings, err := os.ReadFile(d.file)
		if err != nil {
			t.Fatal(err)
		}
		edited := strings.Replace(string(settings), "stable: 80, v2: 20", "stable: 0, v2: 100", 1)
		if err := os.WriteFile(d.file, []byte(edited), 0o600); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "the demo tells of the edit", func() bool { return strings.Contains(d.Stdout.String(), "the edit is live") })
		demoGet(t, "http://"+d.address+"/products", "X-User-Id", "2").want(t, http.StatusOK, "v2", `"release":"v2"`)
	})

	if !strings.HasPrefix(d.file, d.temp) {
		t.Errorf("the settings are at %s, want them under %s", d.file, d.temp)
	}
	d.Signal(os.Interrupt)
	d.wantCleanEnd(t)
	live, totals := d.live(), d.totals()
	for _, kind := range kinds {
		if totals[kind] < live[kind] {
			t.Errorf("the total of %s is %d, but the lines add up to %d", kind, totals[kind], live[kind])
		}
	}
}

// It runs alone: the sale takes most of a core under the race detector, and a starved demo overloads itself, not its database.
func TestDemoServesCheckoutWhileSearchIsShed(t *testing.T) {
	d := demoSpawn(t).await(t)
	harness.Eventually(t, "the sale is summed up", func() bool { return len(demoFate.FindAllString(d.Stdout.String(), -1)) >= 2 })
	d.Signal(os.Interrupt)
	d.wantCleanEnd(t)
	served, shed := map[string]int{}, map[string]int{}
	for _, match := range demoFate.FindAllStringSubmatch(d.Stdout.String(), 2) {
		served[match[1]], _ = strconv.Atoi(match[2])
		shed[match[1]], _ = strconv.Atoi(match[3])
	}
	// The margins are for a machine that is short of CPU.
	if served["checkout"] <= 10*shed["checkout"] || served["search"] == 0 || shed["search"] < served["search"]/4 {
		t.Errorf("served %v and shed %v", served, shed)
	}
}

func TestDemoPicksOtherPortsWhenItsOwnAreTaken(t *testing.T) {
	owners := map[string]string{}
	for _, preferred := range []string{"127.0.0.1:8080", "127.0.0.1:9901"} {
		// If this fails, something else has taken the port.
		if listener, err := net.Listen("tcp", preferred); err == nil {
			t.Cleanup(func() { _ = listener.Close() })
			owners[preferred] = "the test"
		}
	}
	demos := []*demoRun{demoSpawn(t), demoSpawn(t)}
	for _, d := range demos {
		d.await(t)
		settings, err := os.ReadFile(d.file)
		if err != nil {
			t.Fatal(err)
		}
		for _, address := range demoAddress.FindAllString(string(settings), -1) {
			if owner, taken := owners[address]; taken {
				t.Fatalf("%s uses %s, which belongs to %s", d.file, address, owner)
			}
			owners[address] = d.file
		}
		if owners[d.address] != d.file || owners[d.admin] != d.file {
			t.Fatalf("the demo printed %s and %s, but its settings are:\n%s", d.address, d.admin, settings)
		}
		demoGet(t, "http://"+d.address+"/products", "X-Release-Tag", "v2").want(t, http.StatusOK, "v2", `"release":"v2"`)
		demoGet(t, "http://"+d.admin+"/readyz", "", "").want(t, http.StatusOK, "", "ready")
	}
	for _, d := range demos {
		d.Signal(os.Interrupt)
		d.wantCleanEnd(t)
	}
}

func TestDemoEndsByItself(t *testing.T) {
	d := demoSpawn(t, "--for", "1s")
	d.wantCleanEnd(t)
	if out := d.Stdout.String(); !demoLine.MatchString(out) || !strings.Contains(out, "\nTotals after") {
		t.Errorf("want a line of the account and the totals, got:\n%s", out)
	}
}

func TestDemoEndsWhenNobodyReadsIt(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	_ = reader.Close()
	temp := t.TempDir()
	cmd := harness.Command(t, []string{"TMPDIR=" + temp}, "demo")
	cmd.Stdout = writer
	(&demoRun{Process: harness.Spawn(t, cmd), temp: temp}).wantCleanEnd(t)
}

func TestDemoRefusesABadLength(t *testing.T) {
	for _, length := range []string{"soon", "5", "-5s", "0s"} {
		d := demoSpawn(t, "--for", length)
		status, complaint := d.Wait(), d.Stderr.String()
		if status == 0 || !strings.Contains(complaint, strconv.Quote(length)) || !strings.Contains(complaint, "such as 5s") || d.Stdout.String() != "" {
			t.Errorf("--for %s: status %d, stderr %q, stdout %q; want only an error with the value and an example", length, status, complaint, d.Stdout.String())
		}
	}
}

func TestDemoPrintsSettingsThatPassCheck(t *testing.T) {
	d := demoSpawn(t, "--print-config")
	d.wantCleanEnd(t)
	file := filepath.Join(t.TempDir(), "tidegate.yaml")
	if err := os.WriteFile(file, []byte(d.Stdout.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := harness.Command(t, nil, "check", "-c", file)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	if check := harness.Spawn(t, cmd); check.Wait() != 0 || !strings.Contains(check.Stdout.String(), ": ok") {
		t.Errorf("check refused the printed settings:\n%s", d.Stdout.String())
	}
}

func TestDemoRollsBackABadReleaseAndPromotesAGoodOne(t *testing.T) {
	onlyInFull(t, "the story takes half a minute to get there")
	d := demoSpawn(t).await(t)
	for _, news := range []string{"the breaker opened", "rolled back v2 of reviews", "advanced v2 of basket", "promoted v2 of basket"} {
		harness.Eventually(t, "the demo says "+news, func() bool { return strings.Contains(d.Stdout.String(), news) })
	}
	d.Signal(os.Interrupt)
	d.wantCleanEnd(t)
}
