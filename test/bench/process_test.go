package bench

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// server is a process that listens.
type server struct {
	*harness.Process
	address string
}

func startRival(b *testing.B, address string, cmd *exec.Cmd) server {
	process := harness.Spawn(b, cmd)
	harness.Eventually(b, "the proxy listens", func() bool {
		if process.Exited() {
			b.Fatal("the proxy exited")
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return server{process, address}
}

// onProxyCore moves a command to BENCH_PROXY_CORE, if that is set. All other processes inherit the benchmark's own core.
func onProxyCore(cmd *exec.Cmd) *exec.Cmd {
	core := os.Getenv("BENCH_PROXY_CORE")
	if core == "" {
		return cmd
	}
	pinned := exec.Command("taskset", append([]string{"-c", core}, cmd.Args...)...)
	pinned.Env = cmd.Env
	return pinned
}

// cpuTime returns the user and system time of all of a process's threads, in steps of 10 ms.
func cpuTime(b *testing.B, p *harness.Process) time.Duration {
	const tick, user, system = 10 * time.Millisecond, 11, 12
	stat := readFile(b, fmt.Sprintf("/proc/%d/stat", p.PID()))
	afterName := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return time.Duration(number(b, afterName[user])+number(b, afterName[system])) * tick
}

func residentMB(b *testing.B, p *harness.Process) float64 {
	return float64(numberIn(b, readFile(b, fmt.Sprintf("/proc/%d/status", p.PID())), `VmRSS:\s+(\d+) kB`)) * 1024 / 1e6
}

// mostConnections returns how many callers, each with a connection upstream, a process has files for, up to the crowd
// and a few more. It raises the limit on files for the processes started from then on.
func mostConnections(b *testing.B) int {
	const otherFiles = 200
	var files syscall.Rlimit
	check(b, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	files.Cur = files.Max
	check(b, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &files))
	return int(min((files.Max-otherFiles)/2, crowd+crowd/4))
}

// output runs a command to its end.
func output(b *testing.B, program string, args ...string) string {
	text, err := exec.CommandContext(b.Context(), program, args...).CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", program, err, text)
	}
	return string(text)
}

// writeFile returns the path of a new file, in a temporary folder of its own.
func writeFile(b *testing.B, name, content string) string {
	file := filepath.Join(b.TempDir(), name)
	check(b, os.WriteFile(file, []byte(content), 0o600))
	return file
}

func readFile(b *testing.B, file string) string {
	content, err := os.ReadFile(file)
	check(b, err)
	return string(content)
}

// numberIn returns the first group of a pattern that the text must match.
func numberIn(b *testing.B, text, pattern string) int {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		b.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return number(b, match[1])
}

func number(b *testing.B, text string) int {
	n, err := strconv.Atoi(text)
	check(b, err)
	return n
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}
