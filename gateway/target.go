package gateway

import (
	"strings"

	"github.com/tidegate/tidegate/routes"
)

// target is a request's path and query as they were sent. The query keeps its "?".
type target struct{ path, query string }

// splitTarget takes the origin form, or the absolute form less its scheme and authority.
func splitTarget(uri string) target {
	var t target
	if t.path = uri; strings.Contains(uri, "?") {
		mark := strings.IndexByte(uri, '?')
		t.path, t.query = uri[:mark], uri[mark:]
	}
	if _, rest, absolute := strings.Cut(t.path, "://"); absolute && !strings.HasPrefix(t.path, "/") {
		_, path, _ := strings.Cut(rest, "/")
		t.path = "/" + path
	}
	return t
}

// maxLogged bounds each piece of a caller's text in a record, and with it the memory of the queues.
const maxLogged = 1024

// loggable makes a caller's text short and all printable ASCII.
func loggable(text string) string {
	printable := routes.Printable(text[:min(len(text), maxLogged)])
	return printable[:min(len(printable), maxLogged)]
}
