package proxy

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/upstream"
)

type noEdits struct{ Hooks }

func (noEdits) EditRequest(http.Header) {}

func TestRunningOutOfFilesIsTheGatewaysOwnFailure(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: files.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &files) }()

	// With a cap of one, the second try shows that a failed dial gives its place back.
	forwarder := NewStandard(1)
	for range 2 {
		got := forwarder.Forward(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil), &Call{
			Target: upstream.Target{Endpoint: upstream.Endpoint{Protocol: upstream.HTTP}, Dial: server.Listener.Addr().String()},
			Path:   "/", Host: "app", Timeout: time.Minute, IdleTimeout: time.Minute, Hooks: noEdits{},
		})
		if got.Reason != record.TooManyConnections || got.EndedBy != record.Gateway || got.Sent || got.Cause != "too many open files" {
			t.Fatalf("got %+v", got)
		}
	}
}

func TestNoLocalAddressIsAShortageOnlyWhereTheMachineHasARoute(t *testing.T) {
	listener, err := net.Listen("tcp", "[::1]:0")
	if err == nil {
		defer listener.Close()
	}
	for address, want := range map[string]bool{"127.0.0.1:80": true, "[::1]:80": err == nil} {
		if _, got := errors.AsType[shortageError](asShortage(syscall.EADDRNOTAVAIL, address)); got != want {
			t.Errorf("%s: shortage is %t, want %t", address, got, want)
		}
	}
}
