package fidelity

import "slices"

// failures are about what the other side sees when one breaks off, and who is blamed.
func failures() []exchange { return slices.Concat(upstreamFailures(), callerFailures()) }

func upstreamFailures() []exchange {
	cut := logged(200, "upstream", "upstream_broke")
	blamed := steps(caller.getsProblem(502, "upstream_broke"), logged(502, "upstream", "upstream_broke"), nextFindsBreakerOpen())
	return []exchange{
		{name: "a cut chunked body has no last chunk", steps: steps(
			asks("GET /"), upstream.sends(reply("200 OK", chunked), chunk("half")), upstream.closes(),
			caller.gets(relayed("200 OK", chunked), "half"), caller.seesClose(), cut)},
		{name: "a body cut short of its length is not filled up", steps: steps(
			asks("GET /"), upstream.sends(reply("200 OK", "Content-Length: 8"), "half"), upstream.closes(),
			caller.gets(relayed("200 OK", "Content-Length: 8"), "half"), caller.seesClose(), cut)},
		{name: "a reply cut after its headers stays cut", steps: steps(
			asks("GET /"), upstream.sends(reply("200 OK", chunked)), upstream.closes(),
			caller.gets(relayed("200 OK", chunked)), caller.seesClose(), cut)},
		{name: "a malformed chunk cuts the reply", steps: steps(
			asks("GET /"), answers("200 OK", chunked), passesChunk(upstream, caller, "half"), upstream.sends("zz\r\n"),
			caller.seesClose(), upstream.seesClose(), cut)},
		{name: "a cut body resets an HTTP 1.0 caller", steps: steps(
			caller.sends(asHTTP10(request("GET /"))), upstream.gets(forwarded("GET /")),
			upstream.sends(reply("200 OK", chunked), chunk("half")), caller.gets(asHTTP10(relayed("200 OK", mayClose)), "half"),
			upstream.closes(), caller.drainsToReset(), cut)},
		{name: "a reply cut during an upload stays cut", steps: steps(
			asks("POST /", chunked), upstream.sends(reply("200 OK", chunked), chunk("half")),
			caller.gets(relayed("200 OK", chunked, mayClose), "half"), upstream.closes(), caller.seesClose(), cut)},
		{name: "a reply that is not HTTP is 502", breaker: true, steps: steps(asks("GET /"), upstream.sends("SSH-2.0-x\r\n"), blamed)},
		{name: "a status below 100 is 502", breaker: true, steps: steps(asks("GET /"), upstream.sends(reply("099 Low", length(""))), blamed)},
		{name: "a reply with two lengths is 502", breaker: true, steps: steps(
			asks("GET /"), upstream.sends(reply("200 OK", length("a"), length("ab")), "ab"), blamed)},
		{name: "cut headers are 502", breaker: true, steps: steps(
			asks("GET /"), upstream.sends("HTTP/1.1 200 OK\r\nX-Half: 1\r\n"), upstream.closes(), blamed)},
		{name: "an upstream that closes during an upload is 502 without more of the body", breaker: true, steps: steps(
			asks("POST /", length("ab")), passes(caller, upstream, "a"), upstream.closes(), blamed)},
		{name: "a refused connection is 502", breaker: true, unreachable: true, steps: steps(
			caller.sends(request("POST /", length("a")), "a"), caller.getsProblem(502, "upstream_unreachable"), nextFindsBreakerOpen())},
	}
}

func callerFailures() []exchange {
	malformed := func(rest string) script {
		return steps(
			asks("POST /", chunked), passesChunk(caller, upstream, "good"), caller.sends(rest),
			caller.getsProblem(400, "bad_request"), upstream.seesClose(), caller.seesClose(),
			logged(400, "client", "bad_request"), nextIsServed())
	}
	leaves := func(status int) script {
		return steps(caller.closes(), upstream.seesClose(), logged(status, "client", "client_left"), nextIsServed())
	}
	return []exchange{
		{name: "a malformed chunk size is 400", breaker: true, steps: malformed("zz\r\n")},
		{name: "a malformed trailer is 400", breaker: true, steps: malformed(lastChunk("no colon"))},
		{name: "a caller who leaves while waiting is not the upstream's failure", breaker: true, steps: steps(asks("GET /"), leaves(499))},
		{name: "a caller who leaves a used connection is not repeated for", breaker: true, steps: steps(
			asks("GET /warm"), answersOK(), asks("GET /"), leaves(499))},
		{name: "a caller who leaves short of a length is not the upstream's failure", breaker: true, steps: steps(
			asks("POST /", length("ab")), passes(caller, upstream, "a"), leaves(499))},
		{name: "a caller who leaves between chunks leaves the body cut", breaker: true, steps: steps(
			asks("POST /", chunked), passesChunk(caller, upstream, "a"), leaves(499))},
		{name: "a caller who leaves during the reply ends it upstream", breaker: true, steps: steps(
			asks("GET /"), answers("200 OK", chunked), passesChunk(upstream, caller, "a"), leaves(200))},
	}
}
