package e2e

import (
	"debug/buildinfo"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

type endlessBytes struct{}

func (endlessBytes) Read(p []byte) (int, error) { return len(p), nil }

// peakMemory returns the most that a process has had resident, in bytes.
func peakMemory(t *testing.T, pid int) int64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	match := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(status)
	if match == nil {
		t.Fatalf("no peak in:\n%s", status)
	}
	kilobytes, err := strconv.ParseInt(string(match[1]), 10, 64)
	must(t, err)
	return kilobytes << 10
}

func builtWithRaceDetector(t *testing.T) bool {
	t.Helper()
	info, err := buildinfo.ReadFile(harness.Command(t, nil).Path)
	must(t, err)
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestLargeUploadAndDownloadPassInConstantMemory(t *testing.T) {
	if builtWithRaceDetector(t) {
		t.Skip("the race detector's own memory grows with traffic; `make memory` runs this on a plain binary")
	}
	const allowedGrowth = 100 << 20
	size := int64(effort(256<<20, 2<<30))
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got, _ := io.Copy(io.Discard, r.Body)
		_, _ = io.CopyN(w, endlessBytes{}, got)
	}))
	defer mirror.Close()
	node := startOnEveryLink(t, allTo(mirror.URL))
	before := peakMemory(t, node.PID())
	for _, link := range []harness.Link{node.http1, node.h2} {
		client := link.Client(t)
		client.HTTP.Timeout = 20 * harness.Patience
		resp, err := client.HTTP.Post(client.URL, "application/octet-stream", io.LimitReader(endlessBytes{}, size))
		must(t, err)
		got, err := io.Copy(io.Discard, resp.Body)
		must(t, err)
		must(t, resp.Body.Close())
		expect(t, "bytes up and down again over "+resp.Proto, got, size)
	}
	after := peakMemory(t, node.PID())
	t.Logf("%d MiB each way: peak RSS %d MiB, from %d MiB", size>>20, after>>20, before>>20)
	if after-before > allowedGrowth {
		t.Errorf("peak RSS grew by over %d MiB", allowedGrowth>>20)
	}
}
