package demo

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
)

// outcome is what became of a request, as its caller saw it.
type outcome int

const (
	passed outcome = iota
	limited
	shed
	blocked
	failed
	outcomeCount
)

// columns describes each outcome. The widths fit the story's rates into 80 columns.
var columns = [outcomeCount]struct {
	label, meaning string
	width          int
}{
	passed:  {"passed", "answered by a service", 3},
	limited: {"limited", "429 rate_limited: a caller was over its limit", 2},
	shed:    {"shed", "503 overloaded: refused early, to keep the rest fast", 3},
	blocked: {"blocked", "503 breaker_open: kept away from a failing service", 2},
	failed:  {"failed", "a service's own error, or any other", 2},
}

var refusals = map[record.Reason]outcome{record.RateLimited: limited, record.Overloaded: shed, record.BreakerOpen: blocked}

// entry is one request in the account. release is empty unless one of the catalog's served it.
type entry struct {
	outcome       outcome
	release, path string
}

func entryFor(response *http.Response) entry {
	e := entry{outcome: passed, path: response.Request.URL.Path}
	if e.path == "/products" {
		e.release = response.Header.Get(canary.TagHeader)
	}
	if refusal, known := refusals[record.Reason(response.Header.Get(problem.ReasonHeader))]; known {
		e.outcome = refusal
	} else if response.StatusCode >= http.StatusBadRequest {
		e.outcome = failed
	}
	return e
}

type tally struct {
	outcomes [outcomeCount]int
	releases map[string]int
}

func (t *tally) add(e entry) {
	t.outcomes[e.outcome]++
	if e.release == "" {
		return
	}
	if t.releases == nil {
		t.releases = map[string]int{}
	}
	t.releases[e.release]++
}

// account counts replies. It is safe for concurrent use.
type account struct {
	mu            sync.Mutex
	recent, total tally
	// scene has those since the last comparison, by the story's paths.
	scene map[string][outcomeCount]int
}

func (a *account) enter(e entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recent.add(e)
	a.total.add(e)
	counts := a.scene[e.path]
	counts[e.outcome]++
	a.scene[e.path] = counts
}

// compare describes how the paths have fared since the last call.
func (a *account) compare(paths []string) (lines []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, path := range paths {
		lines = append(lines, fmt.Sprintf("%s in that time: %d served, %d shed", strings.TrimPrefix(path, "/"), a.scene[path][passed], a.scene[path][shed]))
	}
	clear(a.scene)
	return lines
}

// line describes the replies since the last line.
func (a *account) line() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var cells []string
	for o, column := range columns {
		cells = append(cells, fmt.Sprintf("%s %*d", column.label, column.width, a.recent.outcomes[o]))
	}
	for _, release := range a.releases() {
		cells = append(cells, fmt.Sprintf("%s %2d", release, a.recent.releases[release]))
	}
	a.recent = tally{}
	return strings.Join(cells, "  ")
}

// totals describes all replies, in several lines.
func (a *account) totals(elapsed time.Duration) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var text strings.Builder
	fmt.Fprintf(&text, "Totals after %s:\n", elapsed.Round(100*time.Millisecond))
	row := func(label string, count int, meaning string) {
		fmt.Fprintf(&text, "  %-8s %6d  %s\n", label, count, meaning)
	}
	for o, column := range columns {
		row(column.label, a.total.outcomes[o], column.meaning)
	}
	routed := 0
	for _, count := range a.total.releases {
		routed += count
	}
	for _, release := range a.releases() {
		count := a.total.releases[release]
		row(release, count, fmt.Sprintf("routed to this release: %.0f%%", 100*float64(count)/float64(routed)))
	}
	return text.String()
}

// releases returns the name of each release that has ever replied, so that a column stays once it has appeared.
func (a *account) releases() []string { return slices.Sorted(maps.Keys(a.total.releases)) }
