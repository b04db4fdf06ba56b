package fidelity

import "slices"

const expectContinue = "Expect: 100-continue"

// uploads are about replies that come before the request's body is complete.
func uploads() []exchange { return slices.Concat(expectations(), earlyReplies()) }

func expectations() []exchange {
	body := filler(2 << 20)
	offers := asks("PUT /", expectContinue, length(body))
	continues := caller.gets(reply("100 Continue"))
	delivers := steps(caller.startsSending(body), upstream.getsBytes(body))
	return []exchange{
		{name: "the upstream's 100 arrives once", steps: steps(
			offers, upstream.sends(reply("100 Continue")), continues, delivers, answersOK(),
			// Only another upload draws on the same pool, whichever paths are on.
			caller.sends(request("POST /next", chunked)), upstream.getsOnSameConnection(forwarded("POST /next", chunked)),
			passesLastChunk(caller, upstream), answersOK())},
		{name: "a repeated 100 arrives once", steps: steps(
			offers, upstream.sends(reply("100 Continue"), reply("100 Continue")), continues, delivers, answersOK())},
		{name: "a refusal of an expectation needs no body", steps: steps(
			offers, upstream.sends(reply("401 Unauthorized", length("no")), "no"),
			caller.gets(relayed("401 Unauthorized", length("no"), "Connection: close"), "no"),
			upstream.seesClose(), logged(401, "upstream", ""), caller.seesClose())},
		{name: "an ignored expectation goes ahead", steps: steps(offers, continues, delivers, answersOK())},
		{name: "a late 100 is not passed on as a second", steps: steps(
			offers, continues, upstream.sends(reply("100 Continue")), delivers, answersOK())},
		{name: "a limit refuses an expectation without the body", limited: true, steps: steps(
			asks("GET /"), answersOK(),
			caller.sends(request("PUT /", expectContinue, length(body))), caller.getsProblem(429, "rate_limited"),
			logged(429, "gateway", "rate_limited"), caller.seesClose())},
		{name: "an upstream that closes on an expectation gets no body", steps: steps(
			offers, upstream.closes(), caller.getsProblem(502, "upstream_broke"))},
	}
}

func earlyReplies() []exchange {
	const tooLarge = "413 Request Entity Too Large"
	huge, large := filler(30<<20), filler(1<<20)
	uploading := steps(asks("POST /", length(huge)), caller.startsSending(huge))
	refusal := upstream.sends(reply(tooLarge, length("too large")), "too large")
	refused := steps(
		caller.gets(relayed("413 …", length("too large"), "Connection: close"), "too large"),
		logged(413, "upstream", ""), caller.seesClose())
	duplex := steps(upstream.sends(reply("200 OK", chunked)), caller.gets(relayed("200 OK", chunked, mayClose)))
	return []exchange{
		{name: "413 arrives from an upstream that closes", breaker: true, steps: steps(
			uploading, upstream.getsBytes(large), refusal, upstream.closes(), refused, nextGetsNewConnection())},
		{name: "413 arrives from an upstream that closes on the headers", breaker: true, steps: steps(
			uploading, refusal, upstream.closes(), refused, nextGetsNewConnection())},
		{name: "413 arrives from an upstream that stops reading", breaker: true, steps: steps(
			uploading, refusal, refused, upstream.drainsToClose(), nextGetsNewConnection())},
		{name: "413 arrives while the caller is silent", breaker: true, steps: steps(
			asks("POST /", length("ab")), passes(caller, upstream, "a"), refusal, refused,
			upstream.seesClose(), nextGetsNewConnection())},
		{name: "a reply streams while a chunked body arrives", steps: steps(
			asks("POST /", chunked), duplex,
			slices.Repeat(steps(passesChunk(caller, upstream, "ping"), passesChunk(upstream, caller, "pong")), 20),
			passesLastChunk(caller, upstream), passesLastChunk(upstream, caller), logged(200, "upstream", ""))},
		{name: "a reply streams while a body with a length arrives", steps: steps(
			asks("POST /", length("ab")), duplex, passes(caller, upstream, "a"), passesChunk(upstream, caller, "1"),
			passes(caller, upstream, "b"), passesChunk(upstream, caller, "2"), passesLastChunk(upstream, caller))},
		{name: "large bodies cross and both are complete", steps: steps(
			asks("POST /", length(large)), duplex, caller.startsSending(large), upstream.startsSending(chunk(large)),
			upstream.getsBytes(large), caller.getsBytes(large), passesLastChunk(upstream, caller), logged(200, "upstream", ""))},
	}
}
