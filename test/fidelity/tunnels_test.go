package fidelity

const (
	upgrading   = "Connection: Upgrade"
	toWebSocket = "Upgrade: websocket"
	frame       = "\x81\x05hello"
)

func switching() string { return reply("101 Switching Protocols", upgrading, toWebSocket) }

func switched() string {
	return reply("101 Switching Protocols", upgrading, toWebSocket, "X-Request-Id: …", "?Date: …")
}

func opensTunnel() script {
	return steps(asks("GET /", upgrading, toWebSocket), upstream.sends(switching()), caller.gets(switched()))
}

// tunnels are about upgraded connections.
func tunnels() []exchange {
	const key = "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ=="
	large := filler(1 << 20)
	staysHTTP := func(protocols string) script {
		return steps(
			caller.sends(request("GET /", "Connection: Upgrade, HTTP2-Settings", "Upgrade: "+protocols, "HTTP2-Settings: AAMAAABk")),
			upstream.gets(forwarded("GET /")), answersOK())
	}
	return []exchange{
		{name: "an upgrade among other Connection tokens passes with the first frame", steps: steps(
			caller.sends(request("GET /", "Connection: keep-alive, Upgrade", toWebSocket, key)),
			upstream.gets(forwarded("GET /", upgrading, toWebSocket, key)),
			upstream.sends(switching(), frame), caller.gets(switched(), frame), passes(caller, upstream, frame))},
		{name: "bytes sent with the handshake arrive", steps: steps(
			caller.sends(request("GET /", upgrading, toWebSocket), "early"), upstream.gets(forwarded("GET /", upgrading, toWebSocket)),
			upstream.sends(switching()), caller.gets(switched()), upstream.getsBytes("early"), passes(caller, upstream, frame))},
		{name: "bytes sent ahead of the 101 arrive", steps: steps(
			asks("GET /", upgrading, toWebSocket), caller.startsSending(large),
			upstream.sends(switching()), caller.gets(switched()), upstream.getsBytes(large))},
		{name: "a handshake's body is complete before the tunnel opens", steps: steps(
			asks("GET /", upgrading, toWebSocket, length("ab")), passes(caller, upstream, "a"),
			upstream.sends(switching()), pause(noticing), passes(caller, upstream, "b"),
			caller.gets(switched()), passes(caller, upstream, frame), passes(upstream, caller, frame))},
		{name: "the upstream's bytes arrive after the caller half-closes", steps: steps(
			opensTunnel(), caller.halfCloses(), upstream.seesEnd(), passes(upstream, caller, frame),
			upstream.closes(), caller.seesEnd(), logged(101, "upstream", ""))},
		{name: "the caller's bytes arrive after the upstream half-closes", steps: steps(
			opensTunnel(), upstream.halfCloses(), caller.seesEnd(), passes(caller, upstream, frame),
			caller.closes(), upstream.seesEnd(), logged(101, "upstream", ""))},
		{name: "other hop-by-hop headers of a 101 are removed", steps: steps(
			asks("GET /", upgrading, toWebSocket),
			upstream.sends(reply("101 Switching Protocols", "Connection: X-Hop, upgrade", toWebSocket, "X-Hop: 1", "Keep-Alive: timeout=5")),
			caller.gets(switched()))},
		{name: "a refused upgrade is an ordinary reply", steps: steps(
			asks("GET /", upgrading, toWebSocket), answers("403 Forbidden", length("")), nextIsServed())},
		{name: "h2c is not tunnelled", steps: steps(staysHTTP("h2c"), staysHTTP("H2C"), staysHTTP("websocket, h2c"))},
		{name: "no other way to carry HTTP is tunnelled", steps: steps(staysHTTP("h2"), staysHTTP("HTTP/2.0"), staysHTTP("TLS/1.2"))},
		{name: "an HTTP 1.0 caller cannot upgrade", steps: steps(
			caller.sends(asHTTP10(request("GET /", upgrading, toWebSocket))), upstream.gets(forwarded("GET /")))},
		{name: "a 101 that nobody asked for is the upstream's failure", breaker: true, steps: steps(
			asks("GET /"), upstream.sends(switching()), caller.getsProblem(502, "upstream_broke"),
			upstream.seesClose(), nextFindsBreakerOpen())},
		{name: "a 101 to another protocol opens no tunnel", steps: steps(
			asks("GET /", upgrading, toWebSocket), upstream.sends(reply("101 Switching Protocols", upgrading, "Upgrade: h2c")),
			caller.getsProblem(502, "upstream_broke"), upstream.seesClose(), logged(502, "upstream", "upstream_broke"))},
	}
}
