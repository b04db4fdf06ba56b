package sockets

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
)

// begunBatch writes to a pipe, which takes nothing until the peer reads, and gives it one write at a time.
func begunBatch(t *testing.T) (b *Batch, peer net.Conn) {
	conn, peer := net.Pipe()
	t.Cleanup(func() { _ = conn.Close() })
	b = NewBatch(conn)
	b.Begin()
	return b, peer
}

func write(t *testing.T, b *Batch, p []byte) {
	t.Helper()
	if n, err := b.Write(p); n != len(p) || err != nil {
		t.Fatalf("wrote %d of %d: %v", n, len(p), err)
	}
}

func TestWritesThatComeDuringAnotherGoAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, peer := begunBatch(t)
		for _, text := range []string{"a", "b", "c"} {
			write(t, b, []byte(text))
			synctest.Wait()
		}
		for _, want := range []string{"a", "bc"} {
			got := make([]byte, 8)
			if n, _ := peer.Read(got); string(got[:n]) != want {
				t.Errorf("read %q, want %q", got[:n], want)
			}
		}
	})
}

func TestAllThatWasTakenArrivesInOrderByTheFinish(t *testing.T) {
	for seed, r := range testkit.Random(20, 200) {
		conn, peer := net.Pipe()
		b, got := NewBatch(conn), make(chan []byte)
		go func() {
			all, _ := io.ReadAll(peer)
			got <- all
		}()
		var want []byte
		for i := range 50 {
			if r.IntN(10) == 0 {
				b.Begin()
			}
			part := bytes.Repeat([]byte{byte(i)}, 1+r.IntN(1<<r.IntN(17)))
			write(t, b, part)
			want = append(want, part...)
			clear(part)
		}
		if written := b.Finish(); written != nil {
			<-written
		}
		if _ = conn.Close(); !bytes.Equal(<-got, want) {
			t.Fatalf("seed %d: the bytes differ", seed)
		}
	}
}

func TestAFullBatchHoldsWritesUntilTheirDeadlineAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, peer := begunBatch(t)
		// This one is from before the batch began.
		_ = b.SetWriteDeadline(time.Now().Add(time.Second))
		for range 2 {
			write(t, b, make([]byte, batchFull))
			synctest.Wait()
		}
		start := time.Now()
		_ = b.SetWriteDeadline(start.Add(time.Minute))
		if _, err := b.Write([]byte("x")); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != time.Minute {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		written := b.Finish()
		if _, err := io.CopyN(io.Discard, peer, 2*batchFull); err != nil {
			t.Fatal(err)
		}
		if <-written; b.busy {
			t.Error("it is still busy")
		}
		if _, err := b.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
			t.Errorf("a write after the finish got %v", err)
		}
	})
}

func TestAFailureReachesTheWriteThatIsWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, peer := begunBatch(t)
		for range 2 {
			write(t, b, make([]byte, batchFull))
			synctest.Wait()
		}
		time.AfterFunc(time.Second, func() { _ = peer.Close() })
		if _, err := b.Write([]byte("x")); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
		if synctest.Wait(); b.Finish() != nil {
			t.Error("something is left to write")
		}
	})
}
