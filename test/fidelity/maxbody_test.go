package fidelity

// maxBodies are about a route's max_body.
func maxBodies() []exchange {
	const limit = "max_body: 64KiB"
	most := filler(64 << 10)
	over := most + "x"
	refused := steps(caller.getsProblem(413, "body_too_large"), logged(413, "gateway", "body_too_large"), caller.closes())
	return []exchange{
		{name: "a declared body of exactly max_body passes", route: limit, steps: steps(
			asks("POST /", length(most)), passes(caller, upstream, most), answersOK())},
		{name: "a chunked body of exactly max_body passes", route: limit, steps: steps(
			asks("POST /", chunked), passesChunk(caller, upstream, most), passesLastChunk(caller, upstream), answersOK())},
		{name: "a declared body over max_body is never sent", route: limit, breaker: true, steps: steps(
			caller.sends(request("POST /", length(over)), over), refused, nextIsServed())},
		{name: "an expectation over max_body is refused without the body", route: limit, steps: steps(
			caller.sends(request("PUT /", expectContinue, length(over))), refused, nextIsServed())},
		{name: "a declared body over max_body spends no quota", route: limit, limited: true, steps: steps(
			caller.sends(request("POST /", length(over)), over), refused, nextIsServed())},
		{name: "a chunked body over max_body stays cut", route: limit, breaker: true, steps: steps(
			asks("POST /", chunked), passesChunk(caller, upstream, most), caller.sends(chunk("x"), lastChunk()),
			upstream.seesClose(), refused, nextIsServed())},
		{name: "a body that passes max_body during the reply cuts both", route: limit, breaker: true, steps: steps(
			asks("POST /", chunked), upstream.sends(reply("200 OK", chunked)), caller.gets(relayed("200 OK", chunked, mayClose)),
			passesChunk(caller, upstream, most), caller.sends(chunk("x"), lastChunk()),
			upstream.seesClose(), caller.seesClose(), logged(200, "gateway", "body_too_large"), nextIsServed())},
		{name: "max_body does not bound the reply", route: limit, steps: steps(
			asks("GET /"), answers("200 OK", length(over)), passes(upstream, caller, over))},
	}
}
