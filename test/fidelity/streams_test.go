package fidelity

// streams are about what must reach the caller early. The upstream sends nothing more until it has.
func streams() []exchange {
	const link = "Link: </style.css>; rel=preload"
	pieceByPiece := func(contentType, first, second string) script {
		return steps(
			asks("GET /"), answers("200 OK", "Content-Type: "+contentType, chunked),
			passesChunk(upstream, caller, first), passesChunk(upstream, caller, second), passesLastChunk(upstream, caller))
	}
	return []exchange{
		{name: "103 arrives early and the final status is logged", steps: steps(
			asks("GET /"), upstream.sends(reply("103 Early Hints", link)), caller.gets(reply("103 Early Hints", link)),
			answers("404 Not Found", length("")), logged(404, "upstream", ""))},
		{name: "the status after 103 is the one that the breaker counts", breaker: true, steps: steps(
			asks("GET /"), upstream.sends(reply("103 Early Hints", link)), caller.gets(reply("103 Early Hints", link)),
			answers("500 Internal Server Error", length("")), nextFindsBreakerOpen())},
		{name: "interim replies keep their own headers", steps: steps(
			asks("GET /"), upstream.sends(reply("103 Early Hints", link), reply("102 Processing", "X-Step: 2")),
			caller.gets(reply("103 Early Hints", link)), caller.gets(reply("102 Processing", "X-Step: 2")), answersOK())},
		{name: "an error after 103 has none of its headers", steps: steps(
			asks("GET /"), upstream.sends(reply("103 Early Hints", link)), caller.gets(reply("103 Early Hints", link)),
			upstream.closes(), caller.getsProblem(502, "upstream_broke"))},
		{name: "an HTTP 1.0 caller gets no interim reply", steps: steps(
			caller.sends(asHTTP10(request("GET /"))), upstream.gets(forwarded("GET /")),
			upstream.sends(reply("100 Continue"), reply("103 Early Hints", link), reply("404 Not Found", length(""))),
			caller.gets(asHTTP10(relayed("404 Not Found", length(""), mayClose))), caller.seesEnd())},
		{name: "server-sent events are not held back", steps: pieceByPiece("text/event-stream; charset=utf-8", "data: 1\n\n", "data: 2\n\n")},
		{name: "NDJSON is not held back", steps: pieceByPiece("application/x-ndjson", "{\"n\":1}\n", "{\"n\":2}\n")},
		{name: "a reply with a length is not held back", steps: steps(
			asks("GET /"), answers("200 OK", length("abc")),
			passes(upstream, caller, "a"), passes(upstream, caller, "b"), passes(upstream, caller, "c"))},
		{name: "a stream ended by close is not held back", steps: steps(
			asks("GET /"), upstream.sends(reply("200 OK")), caller.gets(relayed("200 OK", chunked)),
			passes(upstream, caller, "a"), passes(upstream, caller, "b"), upstream.closes(), caller.getsLastChunk())},
	}
}
