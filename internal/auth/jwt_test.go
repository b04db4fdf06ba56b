package auth

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type signer struct {
	id     string
	method jwt.SigningMethod
	key    any
}

func edSigner(id string) signer {
	return signer{id, jwt.SigningMethodEdDSA, ed25519.NewKeyFromSeed([]byte(rand.Text() + "filler"))}
}

// keysOf returns a key set that also has a key of an unknown kind.
func keysOf(signers ...signer) string {
	keys := []any{map[string]string{"kty": "future"}}
	for _, s := range signers {
		_, shared := s.key.([]byte)
		options := jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: s.id}, Marshal: jwkset.JWKMarshalOptions{Private: shared}}
		keys = append(keys, must(jwkset.NewJWKFromKey(s.key, options)).Marshal())
	}
	return string(must(json.Marshal(map[string]any{"keys": keys})))
}

// bearer returns the header line of a token that is valid for a day, but for the changes. nil removes a claim.
func (s signer) bearer(changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": "login", "aud": "api", "sub": "ada", "exp": fromStart(24 * time.Hour)}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(s.method, claims)
	if s.id != "" {
		token.Header["kid"] = s.id
	}
	return "Authorization: Bearer " + must(token.SignedString(s.key))
}

func fromStart(d time.Duration) int64 { return new(testkit.Clock).Now().Add(d).Unix() }

func TestATokenPassesOnlyIfEverythingAboutItHolds(t *testing.T) {
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	rs, ed := signer{"rsa", jwt.SigningMethodRS256, rsaKey}, edSigner("ed")
	ec := signer{"ec", jwt.SigningMethodES256, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	hs := signer{"hs", jwt.SigningMethodHS256, []byte(strings.Repeat("secret", 6))}
	public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(rsaKey.Public()))})
	critical := jwt.NewWithClaims(ed.method, jwt.MapClaims{"iss": "login", "aud": "api", "sub": "ada", "exp": fromStart(time.Hour)})
	critical.Header["crit"] = []string{"x"}
	g := newGate(t, new(testkit.Clock), consumers+"jwt: { issuer: login, audience: [api, web], algorithms: [RS256, es256, EdDSA, HS256], jwks_file: keys.json }",
		keysOf(rs, ec, ed, hs), JWT, APIKey)

	for name, c := range map[string][2]string{
		"RSA": {rs.bearer(nil), "ada"}, "EC": {ec.bearer(nil), "ada"}, "Ed25519": {ed.bearer(nil), "ada"}, "HMAC": {hs.bearer(nil), "ada"},
		"a key instead":           {"Authorization: Bearer plain-key", "acme"},
		"no key id":               {signer{"", ec.method, ec.key}.bearer(nil), "ada"},
		"one audience of several": {ed.bearer(jwt.MapClaims{"aud": []string{"x", "web"}}), "ada"},
		"within the leeway":       {ed.bearer(jwt.MapClaims{"exp": fromStart(-20 * time.Second), "nbf": fromStart(20 * time.Second)}), "ada"},
		"a number as subject":     {ed.bearer(jwt.MapClaims{"sub": int64(9007199254740993)}), "9007199254740993"},
		"expired":                 {ed.bearer(jwt.MapClaims{"exp": fromStart(-time.Minute)}), "has expired"},
		"expired at 0":            {ed.bearer(jwt.MapClaims{"exp": 0}), "has expired"},
		"early":                   {ed.bearer(jwt.MapClaims{"nbf": fromStart(time.Minute)}), "not valid yet"},
		"no exp":                  {ed.bearer(jwt.MapClaims{"exp": nil}), "lacks exp or aud"},
		"no audience":             {ed.bearer(jwt.MapClaims{"aud": nil}), "lacks exp or aud"},
		"another audience":        {ed.bearer(jwt.MapClaims{"aud": "other"}), "another audience"},
		"another issuer":          {ed.bearer(jwt.MapClaims{"iss": "login/"}), "issuer is unknown"},
		"no issuer":               {ed.bearer(jwt.MapClaims{"iss": nil}), "issuer is unknown"},
		"no subject":              {ed.bearer(jwt.MapClaims{"sub": nil}), "no usable consumer"},
		"a subject of two lines":  {ed.bearer(jwt.MapClaims{"sub": "a\nb"}), "no usable consumer"},
		"a padded subject":        {ed.bearer(jwt.MapClaims{"sub": "acme "}), "no usable consumer"},
		"another algorithm":       {signer{"rsa", jwt.SigningMethodPS256, rsaKey}.bearer(nil), "algorithm is not accepted"},
		"none":                    {signer{"", jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType}.bearer(nil), "algorithm is not accepted"},
		"HMAC by the public key":  {signer{"rsa", hs.method, public}.bearer(nil), "signature is wrong"},
		"HMAC by the Ed25519 key": {signer{"ed", hs.method, []byte(ed.key.(ed25519.PrivateKey)[32:])}.bearer(nil), "key is unknown"},
		"another key":             {edSigner("ed").bearer(nil), "signature is wrong"},
		"an unknown key":          {edSigner("new").bearer(nil), "key is unknown"},
		"a critical extension":    {"Authorization: Bearer " + must(critical.SignedString(ed.key)), "malformed"},
		"no token at all":         {"Authorization: Bearer a.b.c", "malformed"},
		"a second, unchecked one": {ed.bearer(nil) + "|" + edSigner("ed").bearer(nil), "more than one Authorization header"},
	} {
		if got := outcome(t, g, testkit.Request(strings.Split(c[0], "|")...)); !strings.HasSuffix(got, c[1]) {
			t.Errorf("%s: got %q, want %q", name, got, c[1])
		}
	}
}

func TestOneIssuersKeyDoesNotSignForAnother(t *testing.T) {
	key := edSigner("k")
	other := startIssuer(t, edSigner("k"))
	g := newGate(t, new(testkit.Clock), `jwt:
- { issuer: staging, audience: api, algorithms: EdDSA, jwks_file: keys.json }
- { issuer: login, audience: api, algorithms: EdDSA, jwks_url: "`+other.URL+`" }`, keysOf(key), JWT)
	for issuer, want := range map[string]string{"staging": "ada", "login": "the token's signature is wrong"} {
		if got := outcome(t, g, testkit.Request(key.bearer(jwt.MapClaims{"iss": issuer}))); got != want {
			t.Errorf("%s: got %q", issuer, got)
		}
	}
}

func TestClaimsGiveTheIdentityAndTheListedConsumerFillsTheRest(t *testing.T) {
	key := edSigner("k")
	g := newGate(t, new(testkit.Clock), consumers+`jwt: { issuer: login, audience: api, algorithms: EdDSA, jwks_file: keys.json,
  claims: { consumer: azp, group: realm.roles, tier: "https://example.com/app.plan" } }`, keysOf(key), JWT)
	for _, c := range []struct {
		claims jwt.MapClaims
		want   record.Identity
	}{
		{jwt.MapClaims{"azp": "new"}, record.Identity{Consumer: "new"}},
		{jwt.MapClaims{"azp": "acme"}, record.Identity{Consumer: "acme", Groups: []string{"ml"}, Tier: "gold"}},
		{
			jwt.MapClaims{"azp": "acme", "realm": map[string]any{"roles": []any{"a", "bad\n", "b"}}, "https://example.com/app": map[string]any{"plan": "free"}},
			record.Identity{Consumer: "acme", Groups: []string{"a", "b"}, Tier: "free"},
		},
		{jwt.MapClaims{"azp": "new", "realm.roles": "a", "https://example.com/app.plan": 2}, record.Identity{Consumer: "new", Groups: []string{"a"}, Tier: "2"}},
	} {
		req := testkit.Request(key.bearer(c.claims))
		outcome(t, g, req)
		if c.want.Auth = "jwt"; !reflect.DeepEqual(req.Record.Identity, c.want) {
			t.Errorf("%v: got %+v", c.claims, req.Record.Identity)
		}
	}
}
