package harness

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// DNS is a name server, over UDP and TCP, that knows only what it is told.
type DNS struct {
	Address string
	// Failing makes every answer SERVFAIL.
	Failing atomic.Bool
	// Queries counts what has arrived.
	Queries atomic.Int64

	mu      sync.Mutex // guards records
	records map[string][]record
}

type record struct {
	kind dnsmessage.Type
	body dnsmessage.ResourceBody
}

// StartDNS returns a running server.
func StartDNS(t testing.TB) *DNS {
	t.Helper()
	d := &DNS{Address: ReserveAddress(t), records: map[string][]record{}}
	udp, err := net.ListenPacket("udp", d.Address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = udp.Close() })
	tcp, err := net.Listen("tcp", d.Address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tcp.Close() })
	go d.serveUDP(udp)
	go func() {
		for conn, err := tcp.Accept(); err == nil; conn, err = tcp.Accept() {
			go d.serveTCP(conn)
		}
	}()
	return d
}

// Set gives a name those addresses. With none, the name does not exist.
func (d *DNS) Set(name string, addresses ...string) {
	var records []record
	for _, address := range addresses {
		if addr := netip.MustParseAddr(address); addr.Is4() {
			records = append(records, record{dnsmessage.TypeA, &dnsmessage.AResource{A: addr.As4()}})
		} else {
			records = append(records, record{dnsmessage.TypeAAAA, &dnsmessage.AAAAResource{AAAA: addr.As16()}})
		}
	}
	d.set(name, records)
}

// SetSRV gives a name those records.
func (d *DNS) SetSRV(name string, services ...net.SRV) {
	var records []record
	for _, s := range services {
		records = append(records, record{dnsmessage.TypeSRV, &dnsmessage.SRVResource{
			Priority: s.Priority, Weight: s.Weight, Port: s.Port, Target: dnsmessage.MustNewName(s.Target + "."),
		}})
	}
	d.set(name, records)
}

func (d *DNS) set(name string, records []record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records[name+"."] = records
}

func (d *DNS) serveUDP(conn net.PacketConn) {
	for query := make([]byte, 4096); ; {
		n, from, err := conn.ReadFrom(query)
		if err != nil {
			return
		}
		_, _ = conn.WriteTo(d.answer(query[:n]), from)
	}
}

func (d *DNS) serveTCP(conn net.Conn) {
	defer conn.Close()
	var size uint16
	for binary.Read(conn, binary.BigEndian, &size) == nil {
		query, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
		answer := d.answer(query)
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
	}
}

func (d *DNS) answer(packed []byte) []byte {
	var query dnsmessage.Message
	if query.Unpack(packed) != nil || len(query.Questions) != 1 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.Queries.Add(1)
	question := query.Questions[0]
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RecursionAvailable: true}, Questions: query.Questions,
	}
	records := d.records[strings.ToLower(question.Name.String())]
	if d.Failing.Load() {
		reply.RCode, records = dnsmessage.RCodeServerFailure, nil
	} else if len(records) == 0 {
		reply.RCode = dnsmessage.RCodeNameError
	}
	for _, r := range records {
		if r.kind == question.Type {
			reply.Answers = append(reply.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: r.body})
		}
	}
	packed, _ = reply.Pack()
	return packed
}
