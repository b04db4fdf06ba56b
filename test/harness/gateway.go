package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// AdminToken is the token of every gateway that Start configures.
const AdminToken = "test-admin-token"

// NodeSettings go ahead of a test's own settings, unless those have their own `listen`.
const NodeSettings = "listen: 127.0.0.1:0\nadmin: { listen: 127.0.0.1:0, token: " + AdminToken + " }\n"

// StandardPaths is the setting that leaves all of HTTP to net/http.
const StandardPaths = "fast_paths: { callers: false, upstreams: false }\n"

// Command returns a command that runs the binary under test, with env added to an environment that has no
// OTEL_* or TIDEGATE_* variables.
func Command(t testing.TB, env []string, args ...string) *exec.Cmd {
	t.Helper()
	binary := os.Getenv("TIDEGATE_BIN")
	if binary == "" {
		t.Fatal("TIDEGATE_BIN does not name the binary to test; run `make e2e`")
	}
	cmd := exec.Command(binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OTEL_") || strings.HasPrefix(v, "TIDEGATE_") })
	cmd.Env = append(append(cmd.Env, "GORACE=atexit_sleep_ms=0"), env...)
	return cmd
}

// Gateway is a running `tidegate run`.
type Gateway struct {
	*Process
	// Address and AdminAddress are host:port.
	Address, AdminAddress string
	// Addresses has each listener's address, in the order of the settings. Address is the first.
	Addresses []string
	// File is the settings file.
	File string
}

var (
	ownListen = regexp.MustCompile(`(?m)^listen:`)
	started   = regexp.MustCompile(`msg=node\.started admin=(\S+) listen=(\S+)`)
)

// Settings returns a test's settings as a whole file.
func Settings(settings string) []byte {
	if !ownListen.MatchString(settings) {
		settings = NodeSettings + settings
	}
	return []byte(settings)
}

// Start runs a gateway on the settings, in a folder of its own, and waits until it serves.
func Start(t testing.TB, settings string, env ...string) *Gateway {
	t.Helper()
	file := filepath.Join(t.TempDir(), "tidegate.yaml")
	if err := os.WriteFile(file, Settings(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return StartFile(t, file, env...)
}

// StartFile runs a gateway on a file and waits until it serves.
func StartFile(t testing.TB, file string, env ...string) *Gateway {
	t.Helper()
	return Await(t, Spawn(t, Command(t, env, "run", "-c", file)), file)
}

// Await waits until a process that runs a gateway on the file serves.
func Await(t testing.TB, p *Process, file string) *Gateway {
	t.Helper()
	var match []string
	Eventually(t, "the gateway starts", func() bool {
		match = started.FindStringSubmatch(p.Stderr.String())
		return match != nil || p.Exited()
	})
	if match == nil {
		t.Fatal("the gateway exited")
	}
	addresses := strings.Split(match[2], ",")
	return &Gateway{Process: p, AdminAddress: match[1], Address: addresses[0], Addresses: addresses, File: file}
}

// RLSAddress returns that of the rate limit service, which the settings must have.
func (g *Gateway) RLSAddress() string {
	return regexp.MustCompile(`msg=node\.started .* rls=(\S+)`).FindStringSubmatch(g.Stderr.String())[1]
}

// Logged waits for the access log's line about a request, and returns it.
func (g *Gateway) Logged(t testing.TB, requestID string) (line map[string]any) {
	t.Helper()
	Eventually(t, "request "+requestID+" is logged", func() bool {
		for text := range strings.Lines(g.Stdout.String()) {
			if strings.Contains(text, `"request_id":"`+requestID+`"`) && json.Unmarshal([]byte(text), &line) == nil {
				return true
			}
		}
		return false
	})
	return line
}
