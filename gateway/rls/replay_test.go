package rls

import (
	"fmt"
	"testing"
)

// These are the behaviours that envoyproxy/ratelimit documents, and tests for itself.
func TestTheAnswersAreThoseOfEnvoysOwnService(t *testing.T) {
	pair := "{ key: key2, " + limit(20, "minute") + " }, { key: key3, " + limit(10, "hour") + " }"
	replacing := func(count int) string {
		return "{ key: A, " + limit(count, "minute", "name: n") + " }, { key: B, " + limit(2, "minute", "replaces: [{ name: n }]") + " }"
	}
	quotas := "{ key: s, value: 1, quota_mode: true, " + limit(1, "minute") + " }, { key: s, value: 2, quota_mode: true, " + limit(2, "minute") + " }"
	for name, c := range map[string]struct {
		settings, rules string
		play            func(m *mesh)
	}{
		"an unknown domain has no limit": {usual, pair, func(m *mesh) {
			if got := brief(m.ask("other", "key2=x|key2=x@1/MINUTE", 0)); got != "OK - -" {
				m.t.Error(got)
			}
		}},
		"a key alone":   {usual, "{ key: key1, " + limit(50, "second") + " }", func(m *mesh) { m.expect("key1=foo", "OK 49") }},
		"counting down": {usual, pair, func(m *mesh) { m.expect("key2=x", countdown(20, 5)...) }},
		"the other descriptors of a refused call are charged": {usual, pair, func(m *mesh) {
			for n := 1; n <= 10; n++ {
				m.expect("key2=x|key3=x", fmt.Sprintf("OK %d %d", 20-n, 10-n))
			}
			m.expect("key2=x|key3=x", "OVER 9 !0", "OVER 8 !0", "OVER 7 !0", "OVER 6 !0", "OVER 5 !0")
		}},
		"unless increments stop": {"rls: { rules: rules.yaml, stop_increment: true }", pair, func(m *mesh) {
			m.expect("key2=x#10|key3=x#10", "OK 10 0")
			m.expect("key2=x|key3=x", "OVER 10 !0", "OVER 10 !0")
		}},
		"a value comes before its key": {usual, "{ key: remote_address, " + limit(10, "second") + " }, { key: remote_address, value: 50.0.0.5, " + limit(0, "second") + " }", func(m *mesh) {
			m.expect("remote_address=50.0.0.1", countdown(10, 1)...)
			m.expect("remote_address=50.0.0.5", countdown(0, 2)...)
		}},
		"a deeper descriptor matches nothing": {usual, "{ key: key, value: value, " + limit(300, "second") + " }", func(m *mesh) { m.expect("key=value,subkey=x", "OK -") }},
		"nested and flat together": {usual, "{ key: message_type, value: marketing, descriptors: [{ key: to_number, " + limit(5, "day") + " }] }, { key: to_number, " + limit(100, "day") + " }", func(m *mesh) {
			m.expect("message_type=marketing,to_number=1|to_number=1", "OK 4 99", "OK 3 98", "OK 2 97", "OK 1 96", "OK 0 95", "OVER !0 94")
			m.expect("message_type=marketing,to_number=2|to_number=2", "OK 4 99")
		}},
		"unlimited": {usual, "{ key: ldap, rate_limit: { unlimited: true } }", func(m *mesh) { m.expect("ldap=x", "OK 4294967295") }},
		"a nested value": {usual, "{ key: foo, descriptors: [{ key: baz, value: not-so-shady, " + limit(3, "minute") + " }] }", func(m *mesh) {
			m.expect("foo=x,baz=not-so-shady", countdown(3, 1)...)
		}},
		"a shadow": {usual, "{ key: foo, descriptors: [{ key: baz, value: shady, shadow_mode: true, " + limit(3, "minute") + " }] }", func(m *mesh) {
			m.expect("foo=x,baz=shady", "OK 2", "OK 1", "OK 0", "OK 0", "OK 0")
		}},
		"replacing a closed limit": {usual, replacing(0), func(m *mesh) {
			m.expect("A=x", "OVER !0")
			m.expect("A=x|B=x", "OK - 1", "OK - 0", "OVER - !0")
		}},
		"what is replaced is not charged": {usual, replacing(1), func(m *mesh) {
			m.expect("A=x|B=x", "OK - 1", "OK - 0", "OVER - !0")
			m.expect("A=x", "OK 0", "OVER !0")
		}},
		"a wildcard": {usual, "{ key: path, value: /api/*/action, " + limit(9, "minute") + " }", func(m *mesh) { m.expect("path=/api/123/action|path=/api/123/other", "OK 8 -") }},
		"a shared threshold": {usual, "{ key: files, value: files/*, share_threshold: true, " + limit(10, "hour") + " }, { key: each, value: files/*, " + limit(10, "hour") + " }", func(m *mesh) {
			m.expect("files=files/a.pdf", countdown(10, 0)[:5]...)
			m.expect("files=files/b.csv", countdown(5, 0)...)
			m.expect("files=files/c.txt", "OVER !0")
			m.expect("each=files/a.pdf", countdown(10, 1)...)
			m.expect("each=files/b.csv", countdown(10, 1)...)
		}},
		"quotas are over only together": {usual, quotas, func(m *mesh) { m.expect("s=1|s=2", "OK 0 1", "OK !0 0", "OVER !0 !0") }},
		"a check exactly at the limit passes": {usual, quotas, func(m *mesh) {
			m.expect("s=1", "OK 0", "OVER !0")
			for _, turn := range [][2]string{{"OK !0 2", "OK 1"}, {"OK !0 1", "OK 0"}, {"OK !0 0", "OVER !0"}} {
				m.expect("s=1#0|s=2#0", turn[0])
				m.expect("s=2#1", turn[1])
			}
			m.expect("s=1#0|s=2#0", "OVER !0 !0")
		}},
	} {
		t.Run(name, func(t *testing.T) { c.play(start(t, c.settings, c.rules)) })
	}
}
