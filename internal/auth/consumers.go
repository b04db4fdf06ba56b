// Package auth works out who a caller is, and whether a route lets them in.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"strings"
	"unicode"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/secret"
)

// Consumer is one entry under `consumers`.
type Consumer struct {
	Keys []KeyHash `yaml:"keys" doc:"API keys, as sha256:HEX or as they are."`
	// Certificates are the names by which client certificates map to the consumer, besides its own.
	Certificates []string        `yaml:"certificates" doc:"Names in client certificates that stand for this consumer."`
	Groups       []string        `yaml:"group" doc:"The groups that it is in. Default: none."`
	Tier         string          `yaml:"tier" doc:"A label, recorded with each request. Default: none."`
	Priority     record.Priority `yaml:"priority" doc:"Breaks ties between requests whose routes have one priority. Default: normal."`
}

// KeyHash is the SHA-256 of an API key. No key is kept in any other form.
type KeyHash [sha256.Size]byte

const hashPrefix = "sha256:"

var bareVariable = regexp.MustCompile(`^\$[A-Za-z_]\w*$`)

// HashKey returns the hash of a key.
func HashKey(key string) KeyHash { return sha256.Sum256([]byte(key)) }

// NewKey returns a new API key. Its prefix lets secret scanners recognise it.
func NewKey() string { return "tg_" + strings.ToLower(rand.Text()) }

func (h KeyHash) String() string { return hashPrefix + hex.EncodeToString(h[:]) }

// Secret implements yamldoc.Secret.
func (KeyHash) Secret(_ []string, typed string) bool {
	return secret.Literal(typed) != "" && !isHash(typed)
}

func isHash(text string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), hashPrefix)
}

// UnmarshalText reads sha256:HEX, or hashes a key.
func (h *KeyHash) UnmarshalText(raw []byte) error {
	text := string(raw)
	if strings.HasPrefix(hashPrefix, text) {
		return errors.New("is a hash that has been cut short")
	}
	if !isHash(text) {
		if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return errors.New("has a space or a character outside ASCII, which a key cannot have")
		}
		if bareVariable.MatchString(text) {
			return errors.New("looks like an environment variable without its braces; write ${NAME}")
		}
		*h = HashKey(text)
		return nil
	}
	sum, err := hex.DecodeString(strings.TrimSpace(text[len(hashPrefix):]))
	if err != nil || len(sum) != sha256.Size {
		return errors.New("is not a hash: sha256: takes 64 hexadecimal digits")
	}
	if *h = KeyHash(sum); *h == HashKey("") {
		return errors.New("is the hash of an empty key")
	}
	return nil
}

// Directory is all consumers, by each thing that can identify one. It is read-only once built.
type Directory struct {
	// Unsure is set if any of the keys may have been revoked, so that none can be accepted or called unknown.
	Unsure bool

	byName        map[string]*record.Identity
	byKey         map[KeyHash]*record.Identity
	byCertificate map[string]*record.Identity
	groups        map[string]bool
}

// NewDirectory returns a directory with no consumers yet.
func NewDirectory() *Directory {
	return &Directory{
		byName: map[string]*record.Identity{}, byKey: map[KeyHash]*record.Identity{},
		byCertificate: map[string]*record.Identity{}, groups: map[string]bool{},
	}
}

// Add enters a consumer, and reports what it shares with another.
func (d *Directory) Add(name string, consumer Consumer, at *check.Field) {
	if d.byName[name] != nil {
		at.KeyErrorf("%s is also defined in the main file", check.Quote(name))
		return
	}
	identity := &record.Identity{Consumer: name, Groups: consumer.Groups, Tier: consumer.Tier, CallerPriority: consumer.Priority}
	d.byName[name] = identity
	for _, group := range consumer.Groups {
		d.groups[group] = true
	}
	for i, key := range consumer.Keys {
		if owner := d.byKey[key]; owner != nil && owner != identity && key != (KeyHash{}) {
			at.Key("keys").Index(i).Errorf("consumer %q has the same key", owner.Consumer)
		}
		d.byKey[key] = identity
	}
	for i, subject := range consumer.Certificates {
		if owner := d.byCertificate[subject]; owner != nil && owner != identity {
			field := at.Key("certificates").Index(i)
			field.Errorf("consumer %q also has the certificate name %s", owner.Consumer, field.Word())
		}
		d.byCertificate[subject] = identity
	}
}

// Knows reports whether a consumer has that name.
func (d *Directory) Knows(name string) bool { return d.byName[name] != nil }

// HasGroup reports whether any consumer is in that group.
func (d *Directory) HasGroup(name string) bool { return d.groups[name] }

// TierOf returns that of a consumer, or "".
func (d *Directory) TierOf(name string) string { return d.named(name).Tier }

// Omits reports whether there are consumers, and none has that name.
func (d *Directory) Omits(name string) bool { return len(d.byName) > 0 && d.byName[name] == nil }

// OwnerOf returns the name of the consumer who has that API key, or "".
func (d *Directory) OwnerOf(key string) string {
	if owner := d.byKey[HashKey(key)]; owner != nil {
		return owner.Consumer
	}
	return ""
}

// named returns the identity of a name that an issuer or a certificate vouches for. It need not be listed.
func (d *Directory) named(name string) record.Identity {
	if known := d.byName[name]; known != nil {
		return *known
	}
	return record.Identity{Consumer: name}
}

// Vouched returns the identity of a name that another proxy has checked, or none if it is not a usable one.
func (d *Directory) Vouched(name string) record.Identity {
	if !usableName(name) {
		return record.Identity{}
	}
	return d.named(name)
}

// usableName reports whether a name from a token or a certificate can go in a header as it is. It is never
// shortened or cleaned, since two names might then become one.
func usableName(name string) bool {
	const longest = 256
	return name != "" && len(name) <= longest && name == strings.TrimSpace(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
}
