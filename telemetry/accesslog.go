package telemetry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/tidegate/tidegate/internal/queue"
	"github.com/tidegate/tidegate/internal/record"
)

// LogTarget is the `access_log` setting: stdout (also when empty), stderr, off, or a path.
type LogTarget string

const (
	logStdout LogTarget = "stdout"
	logStderr LogTarget = "stderr"
	logOff    LogTarget = "off"

	accessLogQueue = 8192
)

// UnmarshalText does not take a word that plainly means on or off for the name of a file.
func (t *LogTarget) UnmarshalText(text []byte) error {
	switch word := strings.ToLower(string(text)); word {
	case "off", "false", "no", "none":
		*t = logOff
	case "stdout", "-", "/dev/stdout":
		*t = logStdout
	case "stderr", "/dev/stderr":
		*t = logStderr
	case "on", "true", "yes":
		return errors.New("does not say where; write stdout, stderr, off or a path")
	default:
		*t = LogTarget(text)
	}
	return nil
}

// IsPath reports whether the target is a file.
func (t LogTarget) IsPath() bool { return t != "" && t != logStdout && t != logStderr && t != logOff }

// open returns nil if the log is off.
func (t LogTarget) open() (*os.File, error) {
	switch t {
	case "", logStdout:
		return os.Stdout, nil
	case logStderr:
		return os.Stderr, nil
	case logOff:
		return nil, nil
	}
	// Without O_NONBLOCK, a named pipe that has no reader would hang this reload, every later one and the exit.
	file, err := os.OpenFile(string(t), os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o640)
	if err != nil {
		return nil, fmt.Errorf("access_log: %w", err)
	}
	return file, nil
}

// accessLog writes each record as a line of JSON.
type accessLog struct {
	out   atomic.Pointer[os.File]
	queue *queue.Queue[*record.Record]
	// lines is used by the queue's goroutine alone.
	lines bytes.Buffer
}

func newAccessLog() *accessLog {
	l := &accessLog{}
	l.queue = queue.New(accessLogQueue, l.write)
	return l
}

func (l *accessLog) use(out *os.File) { release(l.out.Swap(out)) }

func release(out *os.File) {
	if out != nil && out != os.Stdout && out != os.Stderr {
		_ = out.Close()
	}
}

func (l *accessLog) offer(rec *record.Record) {
	if l.out.Load() != nil {
		l.queue.Offer(rec)
	}
}

func (l *accessLog) write(batch []*record.Record) {
	l.lines.Reset()
	encoder := json.NewEncoder(&l.lines)
	for _, rec := range batch {
		if encoder.Encode(rec) != nil {
			l.queue.Lost(1)
		}
	}
	for out := l.out.Load(); out != nil; out = l.out.Load() {
		_, err := l.lines.WriteTo(out)
		// A reload may have closed this file and opened the next.
		if !errors.Is(err, os.ErrClosed) || out == l.out.Load() {
			break
		}
	}
	l.queue.Lost(bytes.Count(l.lines.Bytes(), []byte("\n")))
}

func (l *accessLog) close(ctx context.Context) {
	l.queue.Close(ctx)
	l.use(nil)
}
