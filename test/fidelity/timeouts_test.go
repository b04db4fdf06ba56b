package fidelity

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// timeouts are about transfers that stall and transfers that are only slow.
func timeouts() []exchange {
	const (
		timeout     = "timeout: 1s"
		idleTimeout = "idle_timeout: 1s"
		both        = timeout + ", " + idleTimeout
		// outlasting is longer than either timeout, and so are beats of a small pause.
		outlasting = 1500 * time.Millisecond
		beats      = 15
	)
	steadily := func(beat script) script { return slices.Repeat(steps(pause(outlasting/beats), beat), beats) }
	trickles := func(from, to side) script {
		return steps(from.sends(fmt.Sprintf("%x\r\n", beats)), steadily(from.sends("a")), from.sends("\r\n"), to.getsBytes(strings.Repeat("a", beats)))
	}
	huge := filler(30 << 20)
	timedOut := steps(caller.getsProblem(504, "upstream_timeout"), logged(504, "upstream", "upstream_timeout"))
	stalled := steps(
		caller.getsProblem(408, "body_stalled"), caller.seesClose(), logged(408, "client", "body_stalled"), nextIsServed())
	return []exchange{
		{name: "timeout bounds the wait for headers", route: timeout, breaker: true, steps: steps(
			asks("GET /"), timedOut, upstream.seesClose(), nextFindsBreakerOpen())},
		{name: "a request that timed out is not repeated", route: timeout, steps: steps(
			asks("GET /warm"), answersOK(), asks("GET /"), timedOut, nextIsServed())},
		{name: "timeout bounds the wait after an upload", route: timeout, steps: steps(
			asks("POST /", length("a")), passes(caller, upstream, "a"), timedOut, nextIsServed())},
		{name: "half a head does not satisfy timeout", route: timeout, steps: steps(
			asks("GET /"), upstream.sends("HTTP/1.1 200 OK\r\n"), timedOut)},
		{name: "an upstream that stops reading is 504", route: timeout, breaker: true, steps: steps(
			asks("POST /", length(huge)), caller.startsSending(huge), timedOut, nextFindsBreakerOpen())},
		{name: "a moving upload outlasts both timeouts", route: both, steps: steps(
			asks("POST /", length(filler(beats))), steadily(passes(caller, upstream, "a")), answersOK())},
		{name: "a moving reply outlasts both timeouts", route: both, steps: steps(
			asks("GET /"), answers("200 OK", chunked), steadily(passesChunk(upstream, caller, "a")), passesLastChunk(upstream, caller))},
		{name: "a reply that trickles inside one chunk outlasts both timeouts", route: both, steps: steps(
			asks("GET /"), answers("200 OK", chunked), trickles(upstream, caller), passesLastChunk(upstream, caller))},
		{name: "an upload that trickles inside one chunk outlasts both timeouts", route: both, steps: steps(
			asks("POST /", chunked), trickles(caller, upstream), passesLastChunk(caller, upstream), answersOK())},
		{name: "an upload that stalls inside a chunk is 408", route: timeout, breaker: true, steps: steps(
			asks("POST /", chunked), caller.sends("2\r\na"), upstream.drainsToClose(), stalled)},
		{name: "idle_timeout cuts a reply that stalls inside a chunk", route: idleTimeout, steps: steps(
			asks("GET /"), answers("200 OK", chunked), upstream.sends("2\r\na"),
			caller.drainsToClose(), logged(200, "upstream", "upstream_timeout"))},
		{name: "a moving upload keeps a silent reply alive", route: both, steps: steps(
			asks("POST /", chunked), upstream.sends(reply("200 OK", chunked)), caller.gets(relayed("200 OK", chunked, mayClose)),
			steadily(passesChunk(caller, upstream, "a")), passesLastChunk(caller, upstream), passesLastChunk(upstream, caller))},
		{name: "timeout does not bound a pause in the reply", route: timeout, steps: steps(
			asks("GET /"), answers("200 OK", length("a")), pause(outlasting), passes(upstream, caller, "a"))},
		{name: "idle_timeout does not bound the wait for headers", route: idleTimeout, steps: steps(
			asks("GET /"), pause(outlasting), answersOK())},
		{name: "a stalled upload is 408", route: timeout, breaker: true, steps: steps(
			asks("POST /", length("ab")), passes(caller, upstream, "a"), upstream.seesClose(), stalled)},
		{name: "a stalled chunked upload is 408 and stays cut", route: timeout, breaker: true, steps: steps(
			asks("POST /", chunked), passesChunk(caller, upstream, "a"), upstream.seesClose(), stalled)},
		{name: "a stalled upload is 408 when the upstream gives up first", breaker: true, steps: steps(
			asks("POST /", length("ab")), passes(caller, upstream, "a"), pause(2*time.Second), upstream.closes(), stalled)},
		{name: "a stalled handshake is 408", route: timeout, breaker: true, steps: steps(
			asks("GET /", upgrading, toWebSocket, length("a")), upstream.sends(switching()), upstream.seesClose(), stalled)},
		{name: "an ignored expectation does not use up a short timeout", route: "timeout: 500ms", breaker: true, steps: steps(
			asks("PUT /", expectContinue, length("a")), caller.gets(reply("100 Continue")),
			caller.getsProblem(408, "body_stalled"), logged(408, "client", "body_stalled"))},
		{name: "idle_timeout cuts a stalled reply", route: idleTimeout, steps: steps(
			asks("GET /"), answers("200 OK", chunked), passesChunk(upstream, caller, "a"),
			caller.seesClose(), upstream.seesClose(), logged(200, "upstream", "upstream_timeout"))},
		{name: "idle_timeout drops a caller who stops reading", route: idleTimeout, breaker: true, steps: steps(
			asks("GET /"), answers("200 OK", length(huge)), upstream.startsSending(huge),
			logged(200, "client", "client_left"), caller.drainsToClose(), upstream.drainsToClose(), nextIsServed())},
		{name: "idle_timeout closes a silent tunnel", route: idleTimeout, breaker: true, steps: steps(
			opensTunnel(), caller.seesClose(), upstream.seesClose(), logged(101, "upstream", "upstream_timeout"), nextIsServed())},
		{name: "idle_timeout closes a half-closed tunnel", route: idleTimeout, steps: steps(
			opensTunnel(), upstream.halfCloses(), caller.seesEnd(), upstream.seesClose(), logged(101, "upstream", "upstream_timeout"))},
		{name: "a tunnel that the caller keeps moving stays open", route: both, steps: steps(
			opensTunnel(), steadily(passes(caller, upstream, frame)), passes(upstream, caller, frame))},
		{name: "a tunnel that the upstream keeps moving stays open", route: both, steps: steps(
			opensTunnel(), steadily(passes(upstream, caller, frame)), passes(caller, upstream, frame))},
	}
}
