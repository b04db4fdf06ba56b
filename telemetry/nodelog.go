package telemetry

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/queue"
)

const (
	nodeLogQueue = 2048
	repeatAfter  = time.Minute
)

// NodeLog is the log of a node's own messages. Breakers and shedders write to it from a request, so it never
// waits for its output.
type NodeLog struct {
	*slog.Logger
	lines *queue.Queue[[]byte]
}

// NewNodeLog returns a log that writes messages of at least that level to out.
func NewNodeLog(out io.Writer, level slog.Level) *NodeLog {
	l := &NodeLog{}
	l.lines = queue.New(nodeLogQueue, func(lines [][]byte) { _, _ = out.Write(bytes.Join(lines, nil)) })
	l.Logger = slog.New(slog.NewTextHandler(lineWriter{l.lines}, &slog.HandlerOptions{Level: level}))
	return l
}

// Print writes lines as they are, whatever the level. They must already be safe for a terminal.
func (l *NodeLog) Print(lines string) { l.lines.Offer([]byte(lines + "\n")) }

// Dropped returns how many messages were lost to a slow output.
func (l *NodeLog) Dropped() uint64 { return l.lines.Dropped() }

// Close writes what is queued, until ctx is done.
func (l *NodeLog) Close(ctx context.Context) { l.lines.Close(ctx) }

type lineWriter struct{ lines *queue.Queue[[]byte] }

func (w lineWriter) Write(line []byte) (int, error) {
	w.lines.Offer(bytes.Clone(line))
	return len(line), nil
}

// Throttled returns a function that logs an error at most once a minute.
func (l *NodeLog) Throttled(what string, now func() time.Time) func(error) {
	var quietUntil atomic.Int64
	return func(err error) {
		at, until := now(), quietUntil.Load()
		if at.UnixNano() >= until && quietUntil.CompareAndSwap(until, at.Add(repeatAfter).UnixNano()) {
			l.Warn(what, "error", err)
		}
	}
}
