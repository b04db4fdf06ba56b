package fidelity

import "time"

// noticing is time for the gateway to see something that gives no sign of having been seen.
const noticing = 300 * time.Millisecond

// connections are about the pool of connections to an upstream.
func connections() []exchange {
	warm := steps(asks("GET /warm"), answersOK())
	notModified := caller.gets(relayed("304 Not Modified"))
	droppedAndNotRepeated := func(method string, fields ...string) script {
		return steps(warm, asks(method+" /", fields...), upstream.closes(), caller.getsProblem(502, "upstream_broke"), nextIsServed())
	}
	repeatedOnNewConnection := steps(upstream.getsOnNewConnection(forwarded("GET /", mayClose)), answersOK())
	return []exchange{
		{name: "stray bytes with a reply drop the connection", steps: steps(
			asks("GET /"), upstream.sends(reply("304 Not Modified"), lastChunk()), notModified,
			pause(noticing), nextGetsNewConnection())},
		{name: "stray bytes after a reply drop the connection", steps: steps(
			asks("GET /"), upstream.sends(reply("304 Not Modified")), notModified,
			pause(50*time.Millisecond), upstream.sends(lastChunk()), pause(noticing), nextGetsNewConnection())},
		{name: "stray bytes that cross the next GET do not fail it", breaker: true, steps: steps(
			asks("GET /first"), upstream.sends(reply("304 Not Modified")), notModified,
			asks("GET /"), upstream.sends(lastChunk()), repeatedOnNewConnection)},
		{name: "a stray reply reaches no caller", steps: steps(
			asks("GET /"), upstream.sends(reply("304 Not Modified"), reply("200 OK", length("stray")), "stray"), notModified,
			pause(noticing), nextGetsNewConnection())},
		{name: "an upstream's Connection close is for its own hop", steps: steps(
			asks("GET /"), upstream.sends(reply("200 OK", "Connection: close", length(""))), caller.gets(relayed("200 OK", length(""))),
			nextGetsNewConnection())},
		{name: "a caller's Connection close is for its own hop", steps: steps(
			caller.sends(request("GET /", "Connection: close")), upstream.gets(forwarded("GET /")),
			upstream.sends(reply("204 No Content")), caller.gets(relayed("204 No Content", "Connection: close")), caller.seesClose(),
			nextReusesBothConnections())},
		{name: "a connection closed while idle is noticed before a POST", steps: steps(
			warm, pause(100*time.Millisecond), upstream.closes(), pause(noticing),
			caller.sends(request("POST /", length("a")), "a"),
			upstream.getsOnNewConnection(forwarded("POST /", length("a")), "a"), answersOK())},
		{name: "a GET dropped on a used connection is repeated", breaker: true, steps: steps(
			warm, asks("GET /"), upstream.closes(), repeatedOnNewConnection, logged(200, "upstream", ""), nextIsServed())},
		{name: "a dropped GET is repeated once however many connections are idle", steps: steps(
			asks("GET /warm"), secondCaller.sends(request("GET /warm")), secondUpstream.getsOnNewConnection(forwarded("GET /warm")),
			answersOK(), secondUpstream.sends(reply("204 No Content")), secondCaller.gets(relayed("204 No Content")),
			asks("GET /"), upstream.closes(), upstream.getsOnNewConnection(forwarded("GET /", mayClose)), upstream.closes(),
			caller.getsProblem(502, "upstream_broke"), nextIsServed())},
		{name: "a GET dropped on a new connection is not repeated", steps: steps(
			asks("GET /"), upstream.closes(), caller.getsProblem(502, "upstream_broke"), nextIsServed())},
		{name: "a GET dropped after an interim reply is not repeated", steps: steps(
			warm, asks("GET /"), upstream.sends(reply("103 Early Hints")), caller.gets(reply("103 Early Hints")),
			upstream.closes(), caller.getsProblem(502, "upstream_broke"), nextIsServed())},
		{name: "a dropped POST is seen once", steps: steps(
			warm, asks("POST /", length("a")), passes(caller, upstream, "a"), upstream.closes(),
			caller.getsProblem(502, "upstream_broke"), logged(502, "upstream", "upstream_broke"), nextIsServed())},
		{name: "a dropped empty POST is seen once", steps: droppedAndNotRepeated("POST", length(""))},
		{name: "a dropped POST with an idempotency key is seen once", steps: steps(
			droppedAndNotRepeated("POST", length(""), "Idempotency-Key: 1"),
			droppedAndNotRepeated("POST", length(""), "X-Idempotency-Key: 1"))},
	}
}
