package proxy

import (
	"net/http"
	"strings"
)

func isHopByHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return false
}

// dropHopByHop does what ReverseProxy does, for the messages that it does not see.
func dropHopByHop(header http.Header) {
	dropNamedIn(header["Connection"], header)
	for name := range header {
		if isHopByHop(name) {
			delete(header, name)
		}
	}
}

// dropNamedIn removes the fields that another field lists.
func dropNamedIn(list []string, header http.Header) {
	for _, names := range list {
		if names == "keep-alive" {
			delete(header, "Keep-Alive")
			continue
		}
		for name := range strings.SplitSeq(names, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
}
