package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"

	"github.com/spf13/cobra"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Serve traffic",
		Long:  "Run serves traffic until SIGINT or SIGTERM. It applies edits to the file as they are saved, and on SIGHUP.",
	}
	path := configFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		ctx, stop := untilStopped()
		defer stop()
		n, err := startNode(*path, slog.LevelInfo)
		if err != nil {
			return err
		}
		if path := os.Getenv(profileVariable); path != "" {
			stopProfile, err := profileTo(path)
			if err != nil {
				slog.Warn("the CPU is not being profiled", "error", err)
			} else {
				defer stopProfile()
			}
		}
		return n.serve(ctx)
	}
	return cmd
}

// profileVariable names a file for a profile of the CPU, from start to exit.
const profileVariable = "TIDEGATE_CPU_PROFILE"

func profileTo(path string) (stop func(), err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() { pprof.StopCPUProfile(); _ = file.Close() }, pprof.StartCPUProfile(file)
}

// untilStopped returns a context that SIGINT or SIGTERM ends. A second signal ends the process at once.
func untilStopped() (context.Context, context.CancelFunc) {
	// Without this, a closed pipe on stdout would kill the gateway for the sake of a log line.
	signal.Ignore(syscall.SIGPIPE)
	signalled, stopCatching := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	// In this order, a signal sent once the drain has begun cannot be swallowed.
	stop := func() { stopCatching(); cancel() }
	context.AfterFunc(signalled, stop)
	return ctx, stop
}
