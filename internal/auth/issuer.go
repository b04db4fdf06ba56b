package auth

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/secret"
)

// IssuerSettings is one entry of `jwt`.
type IssuerSettings struct {
	Issuer     string      `yaml:"issuer" doc:"What a token's iss must be. Required."`
	Audience   []string    `yaml:"audience" doc:"What a token's aud must include one of. Required."`
	Algorithms []Algorithm `yaml:"algorithms" doc:"The signatures accepted, such as RS256. Required."`
	JWKSURL    KeysURL     `yaml:"jwks_url" doc:"Where the issuer publishes its keys."`
	JWKSFile   string      `yaml:"jwks_file" doc:"A key set in a watched file, instead of jwks_url."`
	AllowHTTP  bool        `yaml:"allow_http" doc:"Permit an http:// URL on another machine. Default: false."`
	// CA is the authorities that JWKSURL is verified against, instead of the system's.
	CA     string     `yaml:"ca" doc:"A PEM file of authorities to verify jwks_url against. Default: the system's."`
	Claims ClaimNames `yaml:"claims" doc:"The claims that say who the caller is."`
}

// ClaimNames says which claims identify the caller.
type ClaimNames struct {
	Consumer string `yaml:"consumer" doc:"The claim that names the consumer. Default: sub."`
	Group    string `yaml:"group" doc:"The claim that gives the groups. Default: none."`
	Tier     string `yaml:"tier" doc:"The claim that gives the tier. Default: none."`
}

// Algorithm is a signing algorithm. "none" is not one.
type Algorithm string

// Spellings returns the algorithms.
func (*Algorithm) Spellings(string) []string {
	return slices.DeleteFunc(jwt.GetAlgorithms(), func(name string) bool { return name == "none" })
}

// UnmarshalText accepts any letter case.
func (a *Algorithm) UnmarshalText(text []byte) error {
	for _, name := range a.Spellings("") {
		if strings.EqualFold(name, string(text)) {
			*a = Algorithm(name)
			return nil
		}
	}
	return errors.New("is not a signing algorithm; use one such as RS256, ES256 or EdDSA")
}

// KeysURL is where an issuer publishes its keys.
type KeysURL string

// Secret implements yamldoc.Secret.
func (KeysURL) Secret(_ []string, typed string) bool { return secret.InURL(typed) }

// UnmarshalText insists on a scheme: these keys decide who gets in, so it is not guessed.
func (k *KeysURL) UnmarshalText(text []byte) error {
	u, err := url.Parse(string(text))
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("is not a URL; write one like https://login.example.com/.well-known/jwks.json")
	}
	*k = KeysURL(text)
	return nil
}

// exposed reports whether the keys would cross a network in the clear.
func (k KeysURL) exposed() bool {
	u, err := url.Parse(string(k))
	return err == nil && u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()
}

// Issuer checks the tokens of one issuer.
type Issuer struct {
	IssuerSettings
	algorithms []string
	roots      *x509.CertPool
	// keys is a fixed set from a file, or, after Bind, a remote one.
	keys interface {
		// use returns what verify says of the keys.
		use(ctx context.Context, verify func(keySet) error) error
	}
}

// NewIssuers reports what is wrong with the `jwt` section and returns its issuers.
func NewIssuers(list []IssuerSettings, at *check.Field, loader *files.Loader) Issuers {
	issuers := Issuers{}
	for i, settings := range list {
		if issuers[settings.Issuer] != nil && settings.Issuer != "" {
			field := at.Index(i).Key("issuer")
			field.Errorf("%s is listed twice", field.Word())
		}
		issuers[settings.Issuer] = newIssuer(settings, at.Index(i), loader)
	}
	return issuers
}

func newIssuer(s IssuerSettings, at *check.Field, loader *files.Loader) *Issuer {
	issuer := &Issuer{IssuerSettings: s, roots: loader.Authorities(s.CA, at.Key("ca"))}
	at.Require("issuer", "https://login.example.com/")
	if at.Require("audience", "my-api") && len(s.Audience) == 0 {
		at.Key("audience").Errorf("is empty, so tokens for any service would pass; name this one")
	}
	if at.Require("algorithms", "[RS256]") && len(s.Algorithms) == 0 {
		at.Key("algorithms").Errorf("is empty; list the issuer's, such as RS256")
	}
	file := at.Key("jwks_file")
	for i, algorithm := range s.Algorithms {
		issuer.algorithms = append(issuer.algorithms, string(algorithm))
		if field := at.Key("algorithms").Index(i); strings.HasPrefix(string(algorithm), "HS") && !file.Present() {
			field.Errorf("%s uses a shared secret, which must come from `jwks_file`", field.Word())
		}
	}
	switch {
	case !file.Present():
		at.Require("jwks_url", "https://login.example.com/.well-known/jwks.json")
	case at.Key("jwks_url").Present() || at.Key("ca").Present():
		file.Errorf("%s cannot be used with `jwks_url` or `ca`", file.Word())
	}
	switch url := at.Key("jwks_url"); {
	case s.JWKSURL.exposed() && !s.AllowHTTP:
		url.Errorf("%s is not protected, so anyone on the path could supply keys; use https, or set `allow_http: true` on a network that you trust", url.Word())
	case s.AllowHTTP && url.Known() && !strings.HasPrefix(string(s.JWKSURL), "http:"):
		at.Key("allow_http").Errorf("has no effect without an http:// `jwks_url`")
	}
	if content, ok := loader.LoadKeys(s.JWKSFile, file); ok {
		keys, err := parseKeys(content)
		if err != nil {
			file.Errorf("%s %v", file.Word(), err)
		} else if len(keys) == 0 {
			file.Errorf("%s has no signing key", file.Word())
		}
		if keys.hasShortSecret() {
			file.Errorf("%s has a shared secret of under %d bytes, which could be guessed from any token", file.Word(), minSecret)
		}
		issuer.keys = keys
	}
	return issuer
}

// Bind gives each issuer with a URL its fetched keys, carrying them over from the previous issuers so that a
// reload neither fetches again nor fails while the issuer is down. onChange is told when fetching starts to
// fail and when it works again, and must not block.
func (issuers Issuers) Bind(previous Issuers, now func() time.Time, onChange func(issuer string, cause error)) {
	for name, issuer := range issuers {
		if issuer.JWKSURL == "" {
			continue
		}
		remote := &remoteKeys{url: string(issuer.JWKSURL), now: now, onChange: func(cause error) { onChange(name, cause) }}
		if old := previous[name]; old != nil && old.JWKSURL == issuer.JWKSURL {
			remote = old.keys.(*remoteKeys)
		}
		remote.trust(issuer.roots)
		issuer.keys = remote
	}
}
