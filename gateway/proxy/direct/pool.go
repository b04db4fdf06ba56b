// Package direct speaks HTTP/1.1 to a cleartext upstream on the goroutine of the request.
//
// It is for requests that can be written at once. A connection is checked before each use, and is used again only after a
// reply that ended exactly where its framing said. The commonest replies are parsed here, and all others by net/http.
package direct

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// sweepEvery bounds how long a connection stays open after its time is up, or after the upstream has closed it.
const sweepEvery = time.Second

// Pool is idle connections, by address.
type Pool struct {
	// Timeout is how long one may be idle. There are at most MaxEach for an address, and Max in all.
	Timeout      time.Duration
	MaxEach, Max int

	mu sync.Mutex // guards the fields below
	// idle has the longest idle first.
	idle     map[string]*[]*Conn
	count    int
	sweeping bool
}

// Take returns the connection that was last used, or nil.
func (p *Pool) Take(address string) (c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if conns := p.idle[address]; conns != nil && len(*conns) > 0 {
		last := len(*conns) - 1
		c, (*conns)[last] = (*conns)[last], nil
		*conns, p.count = (*conns)[:last], p.count-1
	}
	return c
}

func (p *Pool) put(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	conns := p.idle[c.address]
	if conns == nil {
		if p.idle == nil {
			p.idle = map[string]*[]*Conn{}
		}
		conns = new([]*Conn)
		p.idle[c.address] = conns
	}
	if !p.sweeping {
		p.sweeping = true
		time.AfterFunc(sweepEvery, p.sweep)
	}
	if len(*conns) >= p.MaxEach || p.count >= p.Max {
		c.Close()
		return
	}
	c.sweeps = 0
	*conns, p.count = append(*conns, c), p.count+1
}

func (p *Pool) sweep() {
	// To look at a connection takes a system call, so an address at a time holds the lock.
	for _, address := range p.addresses() {
		p.closeIf(address, func(c *Conn) bool {
			c.sweeps++
			return time.Duration(c.sweeps)*sweepEvery >= p.Timeout || c.sweeps > 1 && !c.quiet()
		})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sweeping = len(p.idle) > 0; p.sweeping {
		time.AfterFunc(sweepEvery, p.sweep)
	}
}

// CloseAll closes those that are idle now.
func (p *Pool) CloseAll() {
	for _, address := range p.addresses() {
		p.closeIf(address, func(*Conn) bool { return true })
	}
}

func (p *Pool) addresses() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.idle))
}

func (p *Pool) closeIf(address string, unwanted func(*Conn) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	conns := p.idle[address]
	if conns == nil {
		return
	}
	*conns = slices.DeleteFunc(*conns, func(c *Conn) bool {
		if !unwanted(c) {
			return false
		}
		c.Close()
		p.count--
		return true
	})
	if len(*conns) == 0 {
		delete(p.idle, address)
	}
}
