package edit

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/net/http/httpguts"
)

const (
	// minCompressed is the size under which gzip saves less than it costs.
	minCompressed = 1024
	// maxCompressing bounds memory: each open stream takes about half a megabyte. Further replies go as they are.
	maxCompressing = 256
)

var (
	compressible = regexp.MustCompile(`(?i)^(text/|application/([^;]+\+)?(json|x-ndjson|xml|javascript|yaml|wasm)\b|image/svg\+xml)`)
	// framed types are read message by message, by clients that do not expect a coding around them.
	framed      = regexp.MustCompile(`(?i)^(text/event-stream|application/(grpc|connect\+))`)
	compressing = make(chan struct{}, maxCompressing)
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
)

// Compressor gzips a reply if the caller takes that and it is worth it. A flush still reaches the caller.
type Compressor struct {
	http.ResponseWriter
	request *http.Request
	gzip    *gzip.Writer
}

// Compress returns the writer to which a request's reply should go.
func Compress(w http.ResponseWriter, r *http.Request) *Compressor {
	return &Compressor{ResponseWriter: w, request: r}
}

// WriteHeader decides, from the reply's headers.
func (c *Compressor) WriteHeader(status int) {
	switch header := c.Header(); {
	case worthCompressing(status, header):
		if addVary(header, "Accept-Encoding"); acceptsGzip(c.request) && c.begin() {
			describeCompressed(header)
		}
	case status == http.StatusNotModified && strings.Contains(c.request.Header.Get("If-None-Match"), "W/"+header.Get("Etag")):
		// The caller's copy is a compressed one, and this reply updates its headers.
		addVary(header, "Accept-Encoding")
		weakenTag(header)
	}
	c.ResponseWriter.WriteHeader(status)
}

// begin reports whether there is room to compress.
func (c *Compressor) begin() bool {
	if c.request.Method == http.MethodHead {
		return true
	}
	select {
	case compressing <- struct{}{}:
		c.gzip = gzipWriters.Get().(*gzip.Writer)
		c.gzip.Reset(c.ResponseWriter)
		return true
	default:
		return false
	}
}

func describeCompressed(header http.Header) {
	header.Set("Content-Encoding", "gzip")
	// These describe the bytes that the upstream sent.
	for _, name := range []string{"Content-Length", "Accept-Ranges", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5"} {
		delete(header, name)
	}
	weakenTag(header)
}

func weakenTag(header http.Header) {
	if tag := header.Get("Etag"); tag != "" && !strings.HasPrefix(tag, "W/") {
		header.Set("Etag", "W/"+tag)
	}
}

func worthCompressing(status int, header http.Header) bool {
	contentType := header.Get("Content-Type")
	length, err := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	return status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusPartialContent && status != http.StatusNotModified &&
		(err != nil || length >= minCompressed) && header.Get("Content-Encoding") == "" &&
		!httpguts.HeaderValuesContainsToken(header["Cache-Control"], "no-transform") &&
		compressible.MatchString(contentType) && !framed.MatchString(contentType)
}

func acceptsGzip(r *http.Request) bool {
	accepted := false
	for offer := range strings.SplitSeq(strings.ToLower(strings.Join(r.Header["Accept-Encoding"], ",")), ",") {
		coding, weight, weighted := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";q=")
		wanted := !weighted || strings.Trim(weight, "0.") != ""
		switch coding {
		case "gzip":
			return wanted
		case "*":
			accepted = wanted
		}
	}
	return accepted
}

func (c *Compressor) Write(p []byte) (int, error) {
	if c.gzip != nil {
		return c.gzip.Write(p)
	}
	return c.ResponseWriter.Write(p)
}

// FlushError is what http.ResponseController calls to flush.
func (c *Compressor) FlushError() error {
	if c.gzip != nil {
		if err := c.gzip.Flush(); err != nil {
			return err
		}
	}
	return http.NewResponseController(c.ResponseWriter).Flush()
}

// Unwrap returns the writer below.
func (c *Compressor) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// Finish must be called last. It ends the compressed stream only if the reply is whole: one that was cut short
// must not look it.
func (c *Compressor) Finish(whole bool) {
	if c.gzip == nil {
		return
	}
	if whole {
		_ = c.gzip.Close()
	}
	c.gzip.Reset(nil)
	gzipWriters.Put(c.gzip)
	c.gzip = nil
	<-compressing
}
