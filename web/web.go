// Package web is the console as it was built from src. The build is committed, so that `go install` needs no Node;
// `make console` renews it.
package web

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
)

var (
	//go:embed dist/assets dist/licenses.txt
	built embed.FS
	//go:embed dist/index.html
	page string
)

// Sections are the first segments of the console's addresses, besides the root.
var Sections = []string{"/routes", "/requests", "/explain", "/limits", "/upstreams", "/models", "/releases", "/consumers", "/config"}

// nonceMark stands for the nonce in the page and the policy. Only the editor uses one, for its style sheet.
const nonceMark = "{nonce}"

// policy lets nothing load from elsewhere, and with Trusted Types lets no script turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-" + nonceMark + "'; img-src 'self'; font-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// ServePage sends the one page, whose script shows whichever view the address names.
func ServePage(w http.ResponseWriter, _ *http.Request) {
	nonce, header := rand.Text(), w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", strings.ReplaceAll(policy, nonceMark, nonce))
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	_, _ = w.Write([]byte(strings.ReplaceAll(page, nonceMark, nonce))) // the caller has left
}

// types does not ask package mime, whose answers depend on the machine.
var types = map[string]string{
	".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml", ".woff2": "font/woff2", ".txt": "text/plain; charset=utf-8",
}

// Files returns the handler of each file that the page refers to, by its path.
func Files() map[string]http.Handler {
	names, _ := fs.Glob(built, "dist/assets/*") // the pattern is valid
	files := map[string]http.Handler{"/licenses.txt": serveFile("dist/licenses.txt", "no-cache")}
	for _, name := range names {
		// An asset's name has the hash of its content.
		files[strings.TrimPrefix(name, "dist")] = serveFile(name, "max-age=31536000, immutable")
	}
	return files
}

// serveFile reads and compresses a file when it is first asked for. What is embedded can always be read.
func serveFile(name, caching string) http.HandlerFunc {
	plain := func() []byte {
		content, _ := built.ReadFile(name)
		return content
	}
	compressed := sync.OnceValue(func() []byte {
		var out bytes.Buffer
		writer := gzip.NewWriter(&out)
		_, _ = writer.Write(plain())
		_ = writer.Close()
		return out.Bytes()
	})
	return func(w http.ResponseWriter, r *http.Request) {
		header, content := w.Header(), plain
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") && path.Ext(name) != ".woff2" {
			header.Set("Content-Encoding", "gzip")
			content = compressed
		}
		body := content()
		header.Set("Content-Type", types[path.Ext(name)])
		header.Set("Content-Length", strconv.Itoa(len(body)))
		header.Set("Cache-Control", caching)
		header.Set("Vary", "Accept-Encoding")
		_, _ = w.Write(body) // the caller has left
	}
}
