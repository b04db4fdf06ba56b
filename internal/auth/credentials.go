package auth

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
)

// KeyHeaders returns where an API key arrives, besides a header that the route names.
func KeyHeaders() []string { return []string{"X-Api-Key", "Authorization"} }

// Bearer returns the token of an Authorization header's value, or "".
func Bearer(value string) string {
	if scheme, token, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// owner returns the consumer whose key a header's value is, bare or as a Bearer token, or nil. Looking up the
// hash tells a caller who times it nothing about any key.
func (d *Directory) owner(value string) *record.Identity {
	if value == "" || len(d.byKey) == 0 {
		return nil
	}
	return d.byKey[HashKey(cmp.Or(Bearer(value), value))]
}

// HasKey reports whether one of the named headers holds a consumer's key.
func (d *Directory) HasKey(header http.Header, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return d.owner(header.Get(name)) != nil })
}

// RemoveKeys deletes the lines of the named headers that hold a consumer's key. It applies to every route,
// since callers send their key to open ones too. Any other value may be the upstream's own business.
func (d *Directory) RemoveKeys(header http.Header, names []string) {
	if len(d.byKey) == 0 {
		return
	}
	for name, values := range header {
		if slices.ContainsFunc(names, func(known string) bool {
			return len(known) == len(name) && strings.EqualFold(selector.Dashed(known), selector.Dashed(name))
		}) {
			var kept []string
			for _, value := range values {
				if d.owner(value) == nil {
					kept = append(kept, value)
				}
			}
			header[name] = kept
		}
	}
}

// byClientCertificate identifies a caller whose certificate the listener has verified.
func (d *Directory) byClientCertificate(state *tls.ConnectionState, now time.Time) (record.Identity, failure) {
	if state == nil || len(state.VerifiedChains) == 0 {
		return record.Identity{}, absent
	}
	leaf := state.VerifiedChains[0][0]
	if now.After(leaf.NotAfter) {
		return record.Identity{}, "the certificate has expired"
	}
	var names []string
	for _, uri := range leaf.URIs {
		names = append(names, uri.String())
	}
	names = slices.Concat([]string{leaf.Subject.CommonName}, names, leaf.DNSNames, leaf.EmailAddresses)
	for _, name := range names {
		if known := d.byCertificate[name]; known != nil {
			return *known, ""
		}
	}
	if name := cmp.Or(names...); usableName(name) {
		return d.named(name), ""
	}
	return record.Identity{}, "the certificate has no usable name"
}
