package gateway

import (
	"encoding"
	"reflect"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/config"
)

// everyPlace returns a document for each setting and each name that an operator chooses, with HERE typed there.
func everyPlace(typ reflect.Type) (documents []string) {
	documents = []string{"HERE", "{ HERE }", "{ password: HERE }"}
	within := func(before string, inner reflect.Type, after string) {
		for _, document := range everyPlace(inner) {
			documents = append(documents, before+document+after)
		}
	}
	switch kind := typ.Kind(); {
	case reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
	case kind == reflect.Pointer:
		return everyPlace(typ.Elem())
	case kind == reflect.Slice:
		within("[", typ.Elem(), "]")
	case kind == reflect.Map:
		documents = append(documents, "{ HERE: [[]] }")
		within("{ a: ", typ.Elem(), " }")
	case kind == reflect.Struct:
		for field := range typ.Fields() {
			if key := field.Tag.Get("yaml"); key != "" {
				within("{ "+key+": ", field.Type, " }")
			} else if field.Anonymous {
				within("", field.Type, "")
			}
		}
	}
	return documents
}

func TestNoMessageRepeatsACredentialWhereverItIsTyped(t *testing.T) {
	const core = "k7fq2m9xw4hz8r3vb6nc5t"
	places := everyPlace(reflect.TypeFor[config.Settings]())
	if len(places) < 600 {
		t.Fatalf("only %d places were found", len(places))
	}
	for _, credential := range []string{"tg_" + core, `"redis://:` + core + `@cache:6379"`, `"Authorization: Bearer ` + core + `"`} {
		for _, place := range places {
			text := strings.Replace(place, "HERE", credential, 1)
			if _, err := load(text, env); err != nil && strings.Contains(strings.ToLower(err.Error()), core) {
				t.Errorf("%s:\n%v", text, err)
			}
		}
	}
}

func TestNoMessageRepeatsAPasswordUnderAWrongKey(t *testing.T) {
	for password, lines := range map[string][]string{
		"swordfish": {
			"admin: { tokn: X }", "admin: X", "admin: { X }", "admin: { token X }", "admin: { token=X }", "admin: { listen: X }", "admin: { tokens: X }",
			"admin: { tokens: { ci: { role: X } } }", "admin: { tls: { cert: X, key: X } }", "admin: { hosts: [token: X] }",
			"redis: X", "redis: 'redis://:X@cache'", "redis: { url: cache, timeout: X }", "redis: { url: cache, cluster: X }", "redis: { url: cache, addresses: [default: X] }",
			"nats: { url: bus, replicas: X }", "nats: { url: bus, credentials: X }", "nats: { url: bus, nkey: X }",
			"consumers: { a: { priority: X } }", "connections: { max: X }", "drain: { delay: X }", "dns: { servers: [password: X] }", "trusted_proxies: [password=X]",
		},
		"hunter2":     {"trusted_proxies: [X]", "source: X", "limits: { l: { rate: X } }", "limits: { l: { rate: 1/s, key: [X] } }", "limits: { l: { rate: 1/s, X } }"},
		"Pa55-w0rd!x": {"trusted_proxies: X", "fleet: X", "limits: { l: { rate: 1/s, burst: X } }", "protect: X"},
	} {
		for _, line := range lines {
			line = strings.ReplaceAll(line, "X", password)
			if _, err := load(file(line, "", ""), env); err == nil || strings.Contains(err.Error(), password) {
				t.Errorf("%s: got %v", line, err)
			}
		}
	}
}

func TestAnOrdinarySlipIsStillRepeated(t *testing.T) {
	for line, word := range map[string]string{
		"admin: { tokn: a }": "tokn", "admin: { tokens: { ci: { token: a, role: viewr } } }": "viewr", "admin: { listen: 'localhost:99999' }": "localhost:99999",
		"redis: { url: cache, timeout: 30 }": "30", "nats: { url: bus, credentials: absent.creds }": "absent.creds", "source: database": "database",
		"limits: { l: { rate: 5/fortnight } }": "5/fortnight", "limits: { l: { rate: 1/s, burst: many } }": "many", "drain: { delay: 10parsecs }": "10parsecs",
		"consumers_file: /etc/0123456789abcdef01234567/absent": "/etc/0123456789abcdef01234567/absent",
	} {
		if _, err := load(file(line, "", ""), env); err == nil || !strings.Contains(err.Error(), `"`+word+`"`) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
