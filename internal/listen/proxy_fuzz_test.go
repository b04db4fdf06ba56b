package listen

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/units"
)

const binarySignature = "\r\n\r\n\x00\r\nQUIT\n"

// proxyHeaderIn is the reference. It returns the length of the header that bytes start with, or 0, and any source over TCP.
func proxyHeaderIn(sent []byte) (length int, source netip.Addr) {
	if rest, ok := bytes.CutPrefix(sent, []byte(binarySignature)); ok && len(rest) >= 4 {
		body := rest[4:]
		size := map[[2]byte]int{{0x21, 0x11}: 4, {0x21, 0x21}: 16}[[2]byte(rest)]
		source, _ = netip.AddrFromSlice(body[:min(size, len(body))])
		return len(sent) - len(body) + int(binary.BigEndian.Uint16(rest[2:])), source
	}
	line, _, whole := strings.Cut(string(sent), "\r\n")
	words := strings.Split(line, " ")
	if !whole || !strings.HasPrefix(line, "PROXY") {
		return 0, source
	}
	if len(words) > 2 && strings.HasPrefix(words[1], "TCP") {
		source, _ = netip.ParseAddr(words[2])
	}
	return len(line) + len("\r\n"), source
}

// arrival returns a connection on which the bytes have been sent, and nothing more will be.
func arrival(t *testing.T, listener *net.TCPListener, sent []byte) *socket {
	t.Helper()
	peer, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.AcceptTCP()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// A reset leaves no port waiting, of which fuzzing would run out.
		_, _, _ = accepted.SetLinger(0), accepted.Close(), peer.Close()
	})
	go func() {
		_, _ = peer.Write(sent)
		_ = peer.CloseWrite()
	}()
	return &socket{TCPConn: accepted, remote: accepted.RemoteAddr()}
}

func FuzzAProxyHeaderNamesItsSourceAndTakesNoOtherBytes(f *testing.F) {
	const request = "GET / HTTP/1.1\r\n\r\n"
	wellFormed := map[string]bool{}
	for _, header := range []string{
		"PROXY TCP4 203.0.113.7 10.0.0.1 4711 443\r\n", "PROXY TCP6 2001:db8::7 fd00::1 4711 443\r\n", "PROXY UNKNOWN\r\n",
		binarySignature + "\x21\x11\x00\x0c\xcb\x00\x71\x07\x0a\x00\x00\x01\x12\x67\x01\xbb", binarySignature + "\x20\x00\x00\x00",
		binarySignature + "\x21\x21\x00\x28" + strings.Repeat("\x20", 36) + "\x04\x00\x01x",
	} {
		wellFormed[header] = true
		f.Add([]byte(header + request))
		f.Add([]byte(header + header))
	}
	f.Add([]byte(request))
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		f.Fatal(err)
	}
	defer listener.Close()
	expectPassed := func(t *testing.T, sock *socket, from netip.Addr, rest []byte) {
		t.Helper()
		got, _ := io.ReadAll(struct{ io.Reader }{sock})
		if remote := sock.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(); remote != from || !bytes.Equal(got, rest) {
			t.Fatalf("got %q from %v, want %q from %v", got, remote, rest, from)
		}
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		peer := netip.MustParseAddr("127.0.0.1")
		stranger := arrival(t, listener, sent)
		if _, err := new(Server).passFront(stranger, Front{ProxyFrom: units.Networks{{Prefix: netip.MustParsePrefix("10.0.0.0/8")}}}); err != nil {
			t.Fatal(err)
		}
		expectPassed(t, stranger, peer, sent)

		proxy := arrival(t, listener, sent)
		length, source := proxyHeaderIn(sent)
		switch err := proxy.readProxyHeader(); {
		case err != nil && wellFormed[string(sent[:min(length, len(sent))])]:
			t.Fatalf("%q is refused: %v", sent, err)
		case err != nil:
		case length == 0 || length > len(sent):
			t.Fatalf("%q passes without a whole header", sent)
		case source.IsValid():
			expectPassed(t, proxy, source.Unmap().WithZone(""), sent[length:])
		default:
			expectPassed(t, proxy, peer, sent[length:])
		}
	})
}
