package listen

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"
)

func TestAnExpiredCertificateIsTheLastResort(t *testing.T) {
	valid := func(name string, until time.Duration) *tls.Certificate {
		return &tls.Certificate{Leaf: &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(until)}}
	}
	expired, wildcard := valid("api.a.test", -time.Hour), valid("*.a.test", time.Hour)
	files := &TLS{byName: map[string][]*tls.Certificate{}}
	if files.add(expired); files.covers("api.a.test") || files.named("api.a.test")[0] != expired {
		t.Error("alone, an expired certificate should be served, and not keep ACME from the name")
	}
	if files.add(wildcard); !files.covers("api.a.test") || files.named("api.a.test")[0] != wildcard {
		t.Error("an expired certificate was preferred")
	}
}
