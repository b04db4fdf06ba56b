package listen

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

type leanSite struct{ http.HandlerFunc }

func (leanSite) Front() Front                                                { return Front{Lean: true} }
func (leanSite) RefuseConnection(http.ResponseWriter, string, record.Reason) {}

// askLean starts a server, and sends it one plain request.
func askLean(t *testing.T, handle func(*Server)) (*Server, net.Conn) {
	s, err := Open("listen", "127.0.0.1:0", NewBudget(Limits{}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	go func() { _ = s.Serve(leanSite{func(http.ResponseWriter, *http.Request) { handle(s) }}) }()
	conn, err := net.Dial("tcp", s.Address())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
	return s, conn
}

// replyCloses reads a reply without a body, and reports whether it says that it is the last.
func replyCloses(t *testing.T, conn net.Conn) bool {
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	_ = res.Body.Close()
	return res.Close
}

func TestAReplyThatOutlastsTheStartOfADrainSaysThatItIsTheLast(t *testing.T) {
	begun := make(chan struct{})
	s, conn := askLean(t, func(s *Server) {
		close(begun)
		<-s.shut.Done()
	})
	<-begun
	if s.Drain(t.Context()); !replyCloses(t, conn) {
		t.Error("the caller would send another request on a closed connection")
	}
}

func TestAConnectionCannotGoOverToHTTP2AfterARequest(t *testing.T) {
	_, conn := askLean(t, func(*Server) {})
	replyCloses(t, conn)
	_, _ = io.WriteString(conn, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
	if n, err := conn.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
		t.Errorf("read %d bytes, and %v", n, err)
	}
}
