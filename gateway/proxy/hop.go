package proxy

import (
	"net/http"
	"strings"
)

var hopByHop = []string{
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// dropHopByHop does for a 1xx reply what ReverseProxy does for all other messages.
func dropHopByHop(header http.Header) {
	dropNamedBy("Connection", header)
	for _, name := range hopByHop {
		delete(header, name)
	}
}

// dropNamedBy removes the fields that another field lists.
func dropNamedBy(list string, header http.Header) {
	for _, names := range header[list] {
		for name := range strings.SplitSeq(names, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
}
