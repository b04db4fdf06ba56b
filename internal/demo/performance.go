package demo

import (
	"context"
	"errors"
	"syscall"
	"time"
)

// performance plays the story, and prints a line of the account each second.
type performance struct {
	screen  *screen
	shop    *shop
	traffic *traffic
	// observer is nil if the gateway is elsewhere.
	observer *observer
	start    time.Time
	// length is zero for no end.
	length time.Duration
}

// run ends with the totals. No request outlives it.
func (p *performance) run(ctx context.Context) error {
	p.start = time.Now()
	dismiss := p.traffic.send(regulars)
	for n := 0; p.play(ctx, story[n%len(story)]); n++ {
	}
	dismiss()
	elapsed := time.Since(p.start)
	p.traffic.stop()
	p.screen.printf("\n%s", p.traffic.account.totals(elapsed))
	if errors.Is(p.screen.err, syscall.EPIPE) {
		return nil
	}
	return p.screen.err
}

// play reports whether the performance goes on after the scene.
func (p *performance) play(ctx context.Context, s scene) bool {
	if p.observer.hasEnded(s.rollout) {
		return true
	}
	if p.observer == nil && s.rollout != "" {
		s.caption = "Visitors for the rollout of " + s.rollout + ": see `tidegate rollout status`."
	}
	p.screen.printf("\n%s\n", s.caption)
	p.shop.paymentsDown.Store(s.paymentsDown)
	defer p.traffic.send(s.visitors)()
	for range s.seconds {
		next := time.Since(p.start).Truncate(time.Second) + time.Second
		last := p.length > 0 && next >= p.length
		if last {
			next = p.length
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(time.Until(p.start.Add(next))):
		}
		p.screen.printf("%4.0fs  %s\n", (next + time.Second - 1).Truncate(time.Second).Seconds(), p.traffic.account.line())
		for _, news := range p.observer.news() {
			p.screen.tell(news)
		}
		if last || p.screen.err != nil {
			return false
		}
		if p.observer.hasEnded(s.rollout) {
			break
		}
	}
	for _, line := range p.traffic.account.compare(s.compared) {
		p.screen.tell(line)
	}
	return true
}
