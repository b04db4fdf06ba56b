package fidelity

// targets are about the request line.
func targets() []exchange {
	table := []exchange{
		{name: "a stripped prefix alone leaves a slash", strip: "/api", steps: steps(
			stripped("/api", "/"), stripped("/api/", "/"), stripped("/api?a=1", "/?a=1"), stripped("/api?", "/?"))},
		{name: "a prefix is stripped however it is spelled", strip: "/api", steps: steps(
			stripped("/%61pi/%61", "/%61"), stripped("//api/a", "/a"), stripped("/x/../api/a", "/a"))},
		{name: "the absolute form becomes the origin form", steps: steps(
			becomes("http://{host}/a%2fb|c?d;e", "/a%2fb|c?d;e"), becomes("http://{host}//a", "//a"),
			becomes("http://{host}", "/"), becomes("http://{host}?a=/b", "/?a=/b"))},
		{name: "the absolute form is stripped", strip: "/api", steps: stripped("http://{host}/api/%2F?a", "/%2F?a")},
		{name: "the absolute form overrides Host", steps: steps(
			caller.sends(lines("GET http://{host}/a HTTP/1.1", "Host: other.test")),
			upstream.gets(forwarded("GET /a")), answersOK())},
		// The absolute form is allowed here: net/http has no other way to write these bytes.
		{name: "unescaped bytes after two leading slashes are kept", steps: becomes("//a|b/é?c", "…//a|b/é?c")},
		{name: "extension methods pass", steps: steps(
			asks("PROPFIND /"), answersOK(), asks("PURGE /"), answersOK(), asks("M-SEARCH /"), answersOK(),
			asks("get /"), answersOK(), asks("OPTIONS /"), answersOK(),
			asks("QUERY /", length("q")), passes(caller, upstream, "q"), answersOK())},
	}
	for _, kept := range []struct{ what, target string }{
		{"an encoded slash", "/q/%2F/x%20y"},
		{"a lower-case escape", "/a%2fb%c3%a9?c=%2f%c3%a9"},
		{"a needless escape", "/%41%7E%2525?%41"},
		{"a pair of leading slashes", "//a"},
		{"an escape after leading slashes", "///a%2fb?c"},
		{"a URL in the path", "/p/http://x/y"},
		{"an empty segment", "/a//b/"},
		{"a dot segment", "/a/./b/../c/%2e%2E/d/."},
		{"a semicolon", "/a;v=1/b?c=1;d=2"},
		{"a broken escape in the query", "/a?b=%zz&c=%&d=%2"},
		{"unescaped punctuation", `/a|b"c{d}^[e]\?f|g="h"{}`},
		{"raw UTF-8", "/café/日本?q=é"},
		{"a byte that is not UTF-8", "/caf\xe9?q=\xff"},
		{"a bare question mark", "/a?"},
		{"the order and form of the query", "/a?z=1&a=2&z=&&b&c=+%20??"},
	} {
		table = append(table,
			exchange{name: kept.what + " is kept", steps: becomes(kept.target, kept.target)},
			exchange{name: kept.what + " is kept after a stripped prefix", strip: "/api", steps: stripped("/api"+kept.target, kept.target)})
	}
	return table
}

func becomes(sent, received string) script {
	return steps(caller.sends(request("GET "+sent)), upstream.gets(forwarded("GET "+received)), answersOK())
}

// stripped is becomes on a route that strips /api, which the upstream is told.
func stripped(sent, received string) script {
	return steps(caller.sends(request("GET "+sent)), upstream.gets(forwarded("GET "+received, "X-Forwarded-Prefix: /api")), answersOK())
}
