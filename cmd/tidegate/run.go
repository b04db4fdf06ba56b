package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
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
		return n.serve(ctx)
	}
	return cmd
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
