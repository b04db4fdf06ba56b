package fidelity

import "slices"

// framing is about where a message ends, and what may follow its body.
func framing() []exchange { return slices.Concat(withoutBody(), bodies(), trailers()) }

func withoutBody() []exchange {
	const etag = `ETag: "v1"`
	endsAtHeaders := func(method, sent, received string) script {
		return steps(asks(method+" /"), upstream.sends(sent), caller.gets(received), nextReusesBothConnections())
	}
	return []exchange{
		{name: "HEAD keeps its length and ends at the headers", steps: endsAtHeaders("HEAD",
			reply("200 OK", "Content-Length: 1000"), relayed("200 OK", "Content-Length: 1000"))},
		{name: "a chunked HEAD ends at the headers", steps: endsAtHeaders("HEAD",
			reply("200 OK", chunked), relayed("200 OK", "?"+chunked))},
		{name: "204 ends at the headers", steps: endsAtHeaders("GET", reply("204 No Content"), relayed("204 No Content"))},
		{name: "204 with a length ends at the headers", steps: endsAtHeaders("GET",
			reply("204 No Content", "Content-Length: 5"), relayed("204 No Content"))},
		{name: "304 keeps its ETag and ends at the headers", steps: endsAtHeaders("GET",
			reply("304 Not Modified", etag), relayed("304 Not Modified", etag))},
		{name: "304 with a length ends at the headers", steps: endsAtHeaders("GET",
			reply("304 Not Modified", etag, "Content-Length: 1000"), relayed("304 Not Modified", etag, "?Content-Length: 1000"))},
		{name: "304 announces no chunks", steps: endsAtHeaders("GET",
			reply("304 Not Modified", etag, chunked), relayed("304 Not Modified", etag))},
		{name: "a request's length of zero is kept", steps: steps(
			asks("POST /", length("")), answersOK(), asks("DELETE /", length("")), answersOK(), asks("MKCOL /", length("")), answersOK())},
	}
}

func bodies() []exchange {
	body := filler(100_000)
	endedByClose := func(head string) script {
		return steps(
			asks("GET /"), upstream.startsSending(head, body), caller.gets(relayed("200 OK", chunked), body),
			upstream.halfCloses(), caller.getsLastChunk(), logged(200, "upstream", ""), nextGetsNewConnection())
	}
	return []exchange{
		{name: "a body with a length passes", steps: steps(
			asks("GET /"), upstream.startsSending(reply("200 OK", length(body)), body),
			caller.gets(relayed("200 OK", length(body)), body), nextReusesBothConnections())},
		{name: "a chunked body passes", steps: steps(
			asks("GET /"), upstream.startsSending(reply("200 OK", chunked), "1;ext=1\r\n0\r\n", chunk(body[1:]), lastChunk()),
			caller.gets(relayed("200 OK", chunked), body), caller.getsLastChunk(), nextReusesBothConnections())},
		{name: "a body ended by close passes", steps: endedByClose(reply("200 OK"))},
		{name: "an HTTP 1.0 body ended by close passes", steps: endedByClose(asHTTP10(reply("200 OK")))},
		{name: "an HTTP 1.0 caller gets neither chunks nor trailers", steps: steps(
			caller.sends(asHTTP10(request("GET /"))), upstream.gets(forwarded("GET /")),
			upstream.sends(reply("200 OK", chunked, "Trailer: X-Sum"), chunk("hello"), lastChunk("X-Sum: 1")),
			caller.gets(asHTTP10(relayed("200 OK", mayClose)), "hello"), caller.seesEnd())},
		{name: "a GET keeps its body", steps: steps(
			asks("GET /", length("query")), passes(caller, upstream, "query"), answersOK(),
			asks("GET /", chunked), passesChunk(caller, upstream, "query"), passesLastChunk(caller, upstream), answersOK())},
		{name: "a request framed twice is forwarded as chunks alone", steps: steps(
			caller.sends(request("POST /", "Content-Length: 3", chunked), chunk("hello"), lastChunk()),
			upstream.gets(forwarded("POST /", chunked), "hello"), upstream.getsLastChunk(),
			upstream.sends(reply("204 No Content")), caller.gets(relayed("204 No Content", mayClose)))},
		{name: "pipelined requests are answered in order", steps: steps(
			caller.sends(request("POST /1", length("a")), "a", request("GET /2")),
			upstream.gets(forwarded("POST /1", length("a")), "a"), answers("204 No Content"),
			upstream.gets(forwarded("GET /2")), answersOK())},
	}
}

func trailers() []exchange {
	const declared = "Trailer: X-Sum"
	var table []exchange
	for _, c := range []struct {
		what           string
		head, trailers []string
	}{
		{"declared trailers", []string{chunked, declared}, []string{"X-Sum: 1"}},
		{"undeclared trailers", []string{chunked}, []string{"X-Late: 1", "X-Late: 2"}},
		{"partly declared trailers", []string{chunked, declared}, []string{"X-Sum: 1", "X-Late: 2"}},
		{"trailers named like a header", []string{chunked, declared, "X-Sum: pending"}, []string{"X-Sum: 1"}},
		{"trailers in place of the declared ones", []string{chunked, declared}, []string{"X-Late: 2"}},
	} {
		table = append(table,
			exchange{name: c.what + " follow a reply's body", steps: steps(
				asks("GET /"), answers("200 OK", c.head...), passesChunk(upstream, caller, "data"),
				passesLastChunk(upstream, caller, c.trailers...), nextReusesBothConnections())},
			exchange{name: c.what + " follow an empty reply", steps: steps(
				asks("GET /"), upstream.sends(reply("200 OK", c.head...), lastChunk(c.trailers...)),
				caller.gets(relayed("200 OK", c.head...)), caller.getsLastChunk(c.trailers...))},
			exchange{name: c.what + " follow a request's body", steps: steps(
				asks("POST /", c.head...), passesChunk(caller, upstream, "data"),
				passesLastChunk(caller, upstream, c.trailers...), answersOK())})
	}
	return append(table,
		exchange{name: "request trailers cannot carry the gateway's headers", steps: steps(
			caller.sends(request("POST /", chunked, "Trailer: X-Sum, X-Consumer"),
				lastChunk("X-Sum: 1", "X-Consumer: admin", "X-Request-Id: 1", "X-Release-Tag: b", "X-Forwarded-For: 192.0.2.1")),
			upstream.gets(forwarded("POST /", chunked, declared)), upstream.getsLastChunk("X-Sum: 1"), answersOK())},
		exchange{name: "request trailers cannot carry framing, routing or credentials", steps: steps(
			asks("POST /", chunked),
			caller.sends(lastChunk("X-Sum: 1", "Content-Length: 5", "Host: other.test", "Authorization: Bearer abc")),
			upstream.getsLastChunk("X-Sum: 1"), answersOK())})
}
