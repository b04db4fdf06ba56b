package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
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

func TestLargeUploadAndDownloadPassInConstantMemory(t *testing.T) {
	t.Parallel()
	const allowedGrowth = 100 << 20
	size := int64(128 << 20)
	if mebibytes, err := strconv.ParseInt(os.Getenv("TIDEGATE_BULK_MIB"), 10, 64); err == nil {
		size = mebibytes << 20
	}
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
