package protect

import (
	"context"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const readEvery, collectEvery = 200 * time.Millisecond, 5 * time.Second

// Watch gives the protector this process's load until ctx is done.
func (p *Protector) Watch(ctx context.Context) error {
	in, out, err := os.Pipe()
	if err != nil {
		return err
	}
	defer in.Close()
	defer out.Close()
	defer context.AfterFunc(ctx, func() { _ = out.Close() })()
	defer p.standDown()
	meter := newMeter(os.DirFS("/"))
	var collected time.Time
	for {
		lag, err := probe(in, out)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		load := meter.read(lag)
		// Garbage is no reason to refuse anyone, and a node that refuses makes too little of it to be collected soon.
		if p.shortOfMemory(load) && time.Since(collected) >= collectEvery {
			debug.FreeOSMemory()
			collected = time.Now()
			load.Memory, load.MemoryLimit = meter.memory()
		}
		p.Observe(load)
	}
}

// probe pauses, and then times a byte through a pipe. That waits in the same two queues as a request: the kernel's
// of readable sockets and the runtime's of goroutines. Timers and the scheduler's own figures miss the first, where
// most of a swamped server's backlog is.
func probe(in, out *os.File) (time.Duration, error) {
	var sent atomic.Pointer[time.Time]
	timer := time.AfterFunc(readEvery, func() {
		sent.Store(new(time.Now()))
		if _, err := out.Write([]byte{0}); err != nil {
			_ = out.Close() // which ends the read
		}
	})
	defer timer.Stop()
	if _, err := in.Read(make([]byte, 1)); err != nil {
		return 0, err
	}
	return time.Since(*sent.Load()), nil
}

func (p *Protector) shortOfMemory(load Load) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	ceiling := p.settings.memoryCeiling(load.MemoryLimit, p.ranks[0])
	return !p.settings.off && ceiling > 0 && load.Memory >= ceiling
}

// standDown forgets the readings, which nothing will correct any more.
func (p *Protector) standDown() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state, p.last = state{}, reading{}
	p.issue()
}
