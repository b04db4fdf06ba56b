package proxy

import (
	"bufio"
	"net/http"
	"strings"
	"unsafe"
)

// inventedNoCache is the very string that net/http adds as Cache-Control when it parses a message that has
// only "Pragma: no-cache". A value that was really sent is equal to it but lies elsewhere in memory, which is
// the only trace that the parser leaves.
var inventedNoCache = func() *byte {
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET / HTTP/1.0\r\nPragma: no-cache\r\n\r\n")))
	if err != nil {
		panic(err)
	}
	return unsafe.StringData(r.Header.Get("Cache-Control"))
}()

func dropInventedCacheControl(header http.Header) {
	if values := header["Cache-Control"]; len(values) == 1 && values[0] != "" && unsafe.StringData(values[0]) == inventedNoCache {
		delete(header, "Cache-Control")
	}
}
