package direct

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/fields"
)

var headEnd = []byte(fields.End)

// Body is that of a whole reply.
type Body struct {
	Bytes  []byte
	buffer *[bufferSize]byte
}

// Release ends the use of the bytes.
func (b Body) Release() { buffers.Put(b.buffer) }

// Whole takes the reply if Send has read all of it and nothing more, and it is of the plainest kind. It then fills in the
// header, and the connection goes back to the pool. Otherwise it returns a status of 0, and the header is to be ignored.
func (c *Conn) Whole(method string, header http.Header) (status int, body Body) {
	if c.failure != nil {
		return 0, body
	}
	if status, body.Bytes = parse(c.got, method, header); status != 0 {
		body.buffer, c.buffer, c.got, c.unsent = c.buffer, nil, nil, nil
		c.pool.put(c)
	}
	return status, body
}

// parse returns a status of 0 unless data is exactly one final reply, after which the connection stays open. The header
// shares no memory with data.
func parse(data []byte, method string, header http.Header) (status int, body []byte) {
	end := bytes.Index(data, headEnd)
	if end < 0 {
		return 0, nil
	}
	line, lines, ok := fields.Line(string(data[:end+len("\r\n")]))
	line, versioned := strings.CutPrefix(line, "HTTP/1.1 ")
	digits, _, _ := strings.Cut(line, " ")
	code, err := strconv.ParseUint(digits, 10, 16)
	if !ok || !versioned || err != nil || len(digits) != len("200") || code < http.StatusOK || !fields.Parse(lines, header) {
		return 0, nil
	}
	length, framed := fields.Length(header)
	switch connection := header["Connection"]; {
	case !framed || connection != nil && !fields.Says(connection, "keep-alive"):
		return 0, nil
	case code == http.StatusNoContent || code == http.StatusNotModified:
		framed, length = length < 0, 0
	case method == http.MethodHead:
		length = 0
	}
	if body = data[end+len(headEnd):]; !framed || len(body) != length {
		return 0, nil
	}
	return int(code), body
}
