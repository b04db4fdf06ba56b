package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// expectFields compares the named entries of a map as text. It leaves the others alone.
func expectFields[V any](t *testing.T, what string, got map[string]V, want map[string]any) {
	t.Helper()
	for name, wanted := range want {
		if value, found := got[name]; !found || fmt.Sprint(value) != fmt.Sprint(wanted) {
			t.Errorf("%s: %s is %v (present: %t), want %v", what, name, value, found, wanted)
		}
	}
}

func expectContains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func expectLacks(t *testing.T, what, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%s holds %q:\n%s", what, part, text)
	}
}

// expectRefusal holds a reply to all that the gateway promises of its own errors, and returns its Retry-After.
func expectRefusal(t *testing.T, reply harness.Reply, status int, reason, rule string) time.Duration {
	t.Helper()
	if reply.Status != status {
		t.Fatalf("status %d, want %d: %s", reply.Status, status, reply.Body)
	}
	expect(t, "Content-Type", reply.Header.Get("Content-Type"), "application/problem+json")
	expect(t, "X-Tidegate-Reason", reply.Header.Get("X-Tidegate-Reason"), reason)
	expect(t, "there is a request id", reply.RequestID() != "", true)
	var problem map[string]any
	reply.Decode(t, &problem)
	expectFields(t, "problem", problem, map[string]any{"status": status, "reason": reason, "rule": rule, "request_id": reply.RequestID()})
	seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After"))
	expect(t, "Retry-After is a whole number from 1", seconds >= 1, status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable)
	return time.Duration(seconds) * time.Second
}
