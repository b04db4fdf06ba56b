package fidelity

// headers are about which fields pass. Every head in the table is compared whole, so every other exchange
// shows too that nothing is invented.
func headers() []exchange {
	const (
		html    = "<!DOCTYPE html><html><body>hello</body></html>"
		gzipped = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xcb\x48\xcd\xc9\xc9\x07\x00\x86\xa6\x10\x36\x05\x00\x00\x00"
		date    = "Date: Tue, 15 Nov 1994 08:12:31 GMT"
		expires = "Set-Cookie: b=2; Expires=Wed, 21 Oct 2065 07:28:00 GMT"
	)
	return []exchange{
		{name: "a bare request gains only the gateway's headers", steps: steps(asks("GET /"), answersOK(), logged(200, "upstream", ""))},
		{name: "the caller's headers pass as they are", steps: steps(
			asks("GET /", "User-Agent: probe/1", "Accept-Encoding: br", "Authorization: Bearer abc", "Range: bytes=0-1",
				"Cookie: a=1", "Cookie: b=2", "X-List: b", "X-List: a, c", "X-Empty:", "X_Under: é  \xff"),
			answersOK())},
		{name: "the upstream's Date is kept", steps: steps(
			asks("GET /"), upstream.sends(reply("200 OK", date, length(""))),
			caller.gets(reply("200 OK", date, length(""), "X-Request-Id: …")))},
		{name: "a reply gains no Content-Type", steps: steps(
			asks("GET /"), upstream.sends(reply("200 OK", length(html)), html), caller.gets(relayed("200 OK", length(html)), html))},
		{name: "a request gains no Content-Type", steps: steps(asks("POST /", length(html)), passes(caller, upstream, html), answersOK())},
		{name: "gzip is neither asked for nor undone", steps: steps(
			asks("GET /"), answers("200 OK", "Content-Encoding: gzip", `ETag: "z"`, length(gzipped)), passes(upstream, caller, gzipped))},
		{name: "Pragma brings no Cache-Control", steps: steps(
			asks("GET /", "Pragma: no-cache"),
			upstream.sends(reply("103 Early Hints", "Pragma: no-cache")), caller.gets(reply("103 Early Hints", "Pragma: no-cache")),
			answers("200 OK", "Pragma: no-cache", length("")))},
		{name: "Cache-Control beside Pragma is kept", steps: steps(
			asks("GET /", "Pragma: no-cache", "Cache-Control: no-cache"),
			answers("200 OK", "Pragma: no-cache", "Cache-Control: no-cache", length("")))},
		{name: "cookies stay apart and the gateway's headers come once", canary: true, steps: steps(
			caller.sends(request("GET /", "X-Request-Id: {host}")), upstream.gets(forwarded("GET /", "?X-Release-Tag: b", "?Baggage: release-tag=b")),
			upstream.sends(reply("200 OK", "Set-Cookie: a=1", expires, "Set-Cookie: c=3",
				"X-Request-Id: the-upstreams", "X-Release-Tag: the-upstreams", length(""))),
			caller.gets(reply("200 OK", "Set-Cookie: a=1", expires, "Set-Cookie: c=3", "Set-Cookie: tidegate_id=…",
				"X-Request-Id: {host}", "X-Release-Tag: …", "Date: …", length(""))))},
		{name: "hop-by-hop headers of a request are removed", steps: steps(
			caller.sends(request("GET /", "Connection: keep-alive, X-Hop", "Connection: x-other", "X-Hop: 1", "X-Other: 1",
				"Keep-Alive: timeout=5", "Proxy-Connection: keep-alive", "Proxy-Authorization: Basic eDp5", "TE: gzip",
				"Upgrade: websocket", "X-Kept: 1")),
			upstream.gets(forwarded("GET /", "X-Kept: 1")), answersOK())},
		{name: "hop-by-hop headers of a reply are removed", steps: steps(
			asks("GET /"),
			upstream.sends(reply("200 OK", "Connection: keep-alive, X-Hop", "X-Hop: 1", "Keep-Alive: timeout=5",
				"Proxy-Authenticate: Basic", "Upgrade: h2", "X-Kept: 1", length(""))),
			caller.gets(relayed("200 OK", "X-Kept: 1", length(""))))},
		{name: "hop-by-hop headers of an interim reply are removed", steps: steps(
			asks("GET /"),
			upstream.sends(reply("103 Early Hints", "Connection: X-Hop", "X-Hop: 1", "Keep-Alive: timeout=5", "X-Kept: 1")),
			caller.gets(reply("103 Early Hints", "X-Kept: 1")), answersOK())},
		{name: "TE passes only as trailers", steps: steps(
			caller.sends(request("GET /", "Connection: TE", "TE: gzip, trailers")),
			upstream.gets(forwarded("GET /", "TE: trailers", "?Connection: TE")), answersOK())},
		{name: "Connection cannot strip the gateway's headers", steps: steps(
			caller.sends(request("GET /", "Connection: X-Request-Id, X-Forwarded-For, X-Forwarded-Host, X-Forwarded-Proto, Host")),
			upstream.gets(forwarded("GET /")),
			upstream.sends(reply("200 OK", "Connection: X-Request-Id", length(""))), caller.gets(relayed("200 OK", length(""))))},
		{name: "a caller cannot write the gateway's headers", steps: steps(
			caller.sends(request("GET /", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: https", "X-Forwarded-Host: other.test",
				"X_Forwarded_For: 192.0.2.1", "X-Consumer: admin")),
			upstream.gets(forwarded("GET /")), answersOK())},
		{name: "a redirect is passed on and not followed", steps: steps(
			asks("GET /"), answers("302 Found", "Location: /elsewhere", length("")), nextIsServed())},
		{name: "an empty 404 stays empty", steps: steps(
			asks("GET /"), answers("404 Not Found", length("")), logged(404, "upstream", ""), nextReusesBothConnections())},
		{name: "an unknown status passes", steps: steps(
			asks("GET /"), upstream.sends(reply("299 Odd", length(""))), caller.gets(relayed("299 …", length(""))))},
	}
}
