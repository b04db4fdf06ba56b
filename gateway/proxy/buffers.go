package proxy

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	copyBufferSize = 32 << 10
	// A wide buffer takes a large reply in fewer system calls. maxWide bounds what slow callers can hold of them.
	wideBufferSize, maxWide = 128 << 10, 256
	// wideIdleTimeout is the shortest for a wide buffer, since only a whole write counts as movement.
	wideIdleTimeout = 5 * time.Minute
)

type bufferPool struct {
	pool, wide sync.Pool
	wideInUse  atomic.Int32
}

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[copyBufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, copyBufferSize)
}

// getWide returns a usual buffer if too many wide ones are in use.
func (p *bufferPool) getWide() []byte {
	if p.wideInUse.Add(1) > maxWide {
		p.wideInUse.Add(-1)
		return p.Get()
	}
	if buffer, ok := p.wide.Get().(*[wideBufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, wideBufferSize)
}

func (p *bufferPool) Put(buffer []byte) {
	if len(buffer) == wideBufferSize {
		p.wideInUse.Add(-1)
		p.wide.Put((*[wideBufferSize]byte)(buffer))
	} else {
		p.pool.Put((*[copyBufferSize]byte)(buffer))
	}
}

// replyBuffers is ReverseProxy's pool. It is asked once the reply's length is known.
type replyBuffers struct{ x *exchange }

func (b replyBuffers) Get() []byte {
	if x := b.x; x.length >= wideBufferSize && x.in.ProtoMajor == 1 && x.call.IdleTimeout >= wideIdleTimeout {
		return x.proxy.buffers.getWide()
	}
	return b.x.proxy.buffers.Get()
}

func (b replyBuffers) Put(buffer []byte) { b.x.proxy.buffers.Put(buffer) }
