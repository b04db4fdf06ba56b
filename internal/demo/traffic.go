package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// crowdInFlight bounds a crowd's open requests. Beyond it, a request that falls due is not sent.
	crowdInFlight  = 200
	requestTimeout = 10 * time.Second
	// maxCatchUp is how far a crowd makes up for lost time, so that a busy machine keeps the rate and a
	// suspended one does not wake to a flood.
	maxCatchUp = 250 * time.Millisecond
)

// crowd is users who take turns to make one request, at a rate that does not depend on the replies.
type crowd struct {
	name             string
	users, perSecond int
	method, target   string
	// key and body are for a call to a language model.
	key, body string
}

// traffic sends crowds to the gateways in turn, and enters each reply in the account.
type traffic struct {
	gatewayURLs []string
	sent        atomic.Uint64
	// secret follows each crowd's key.
	secret  string
	client  *http.Client
	account *account
	// ctx spans all requests, so that those of a crowd that has been dismissed still get their replies.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newTraffic(ctx context.Context, gatewayURLs []string, secret string) *traffic {
	t := &traffic{gatewayURLs: gatewayURLs, secret: secret, account: &account{scene: map[string][outcomeCount]int{}}, client: &http.Client{
		Timeout:       requestTimeout,
		Transport:     &http.Transport{MaxIdleConnsPerHost: crowdInFlight},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	t.ctx, t.cancel = context.WithCancel(ctx)
	return t
}

// send starts the crowds, and returns the function that dismisses them.
func (t *traffic) send(crowds []crowd) context.CancelFunc {
	ctx, dismiss := context.WithCancel(t.ctx)
	for _, c := range crowds {
		t.running.Go(func() { t.pace(ctx, c) })
	}
	return dismiss
}

func (t *traffic) pace(ctx context.Context, c crowd) {
	inFlight := make(chan struct{}, crowdInFlight)
	due := time.Now()
	for user := 0; ; user = (user + 1) % c.users {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(due)):
		}
		if time.Since(due) > maxCatchUp {
			due = time.Now().Add(-maxCatchUp)
		}
		due = due.Add(time.Second / time.Duration(c.perSecond))
		select {
		case inFlight <- struct{}{}:
			t.running.Go(func() {
				defer func() { <-inFlight }()
				t.call(c, user)
			})
		default:
		}
	}
}

func (t *traffic) call(c crowd, user int) {
	reply, err := t.exchange(c, user)
	switch {
	case err == nil:
		t.account.enter(reply)
	case t.ctx.Err() == nil:
		t.account.enter(entry{outcome: failed})
	}
}

func (t *traffic) exchange(c crowd, user int) (entry, error) {
	gateway := t.gatewayURLs[t.sent.Add(1)%uint64(len(t.gatewayURLs))]
	request, err := http.NewRequestWithContext(t.ctx, c.method, gateway+c.target, strings.NewReader(c.body))
	if err != nil {
		return entry{}, err
	}
	request.Header.Set("X-User-Id", fmt.Sprintf("%s-%d", c.name, user))
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key+t.secret)
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := t.client.Do(request)
	if err != nil {
		return entry{}, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return entryFor(response), err
}

// stop abandons the open requests, uncounted. It closes the connections too, since the gateway's drain would
// wait for any that has yet to carry a request.
func (t *traffic) stop() {
	t.cancel()
	t.running.Wait()
	t.client.CloseIdleConnections()
}
