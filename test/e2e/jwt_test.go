package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

var base64URL = base64.RawURLEncoding.EncodeToString

// tokenKey signs tokens without the library that the gateway checks them with.
type tokenKey struct {
	id, algorithm string
	// members are those of its JSON Web Key, but for the id.
	members string
	sign    func(message []byte) []byte
}

func rsaTokenKey(t *testing.T) tokenKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	return tokenKey{"rsa", "RS256", fmt.Sprintf(`"kty":"RSA","use":"sig","e":"AQAB","n":%q`, base64URL(key.N.Bytes())), func(message []byte) []byte {
		digest := sha256.Sum256(message)
		signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
		must(t, err)
		return signature
	}}
}

func ecTokenKey(t *testing.T) tokenKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	point, err := key.PublicKey.Bytes()
	must(t, err)
	return tokenKey{"ec", "ES256", fmt.Sprintf(`"kty":"EC","crv":"P-256","x":%q,"y":%q`, base64URL(point[1:33]), base64URL(point[33:])), func(message []byte) []byte {
		digest := sha256.Sum256(message)
		r, s, err := ecdsa.Sign(rand.Reader, key, digest[:])
		must(t, err)
		return append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
	}}
}

func edTokenKey(t *testing.T, id string) tokenKey {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	return tokenKey{id, "EdDSA", fmt.Sprintf(`"kty":"OKP","crv":"Ed25519","x":%q`, base64URL(public)), func(message []byte) []byte { return ed25519.Sign(private, message) }}
}

func sharedTokenKey(id, secret string) tokenKey {
	return tokenKey{id, "HS256", fmt.Sprintf(`"kty":"oct","k":%q`, base64URL([]byte(secret))), func(message []byte) []byte {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(message)
		return mac.Sum(nil)
	}}
}

func keySetOf(keys ...tokenKey) string {
	var items []string
	for _, key := range keys {
		items = append(items, fmt.Sprintf(`{"kid":%q,%s}`, key.id, key.members))
	}
	return `{"keys":[` + strings.Join(items, ",") + `]}`
}

// bearer returns the header of a valid token for ada, with each pair of texts replaced in its claims.
func (k tokenKey) bearer(pairs ...string) string {
	claims := strings.NewReplacer(pairs...).Replace(`{"iss":"login","aud":"api","exp":9999999999,"sub":"ada"}`)
	message := base64URL(fmt.Appendf(nil, `{"alg":%q,"kid":%q}`, k.algorithm, k.id)) + "." + base64URL([]byte(claims))
	return "Authorization: Bearer " + message + "." + base64URL(k.sign([]byte(message)))
}

func TestATokenIsCheckedAgainstAFileThatRotates(t *testing.T) {
	t.Parallel()
	rs, ec, ed, hs := rsaTokenKey(t), ecTokenKey(t), edTokenKey(t, "ed"), sharedTokenKey("hs", strings.Repeat("secret", 6))
	path, write := fileWriter(t, "keys.json", keySetOf(rs, ec, ed, hs))
	node := harness.StartNode(t, threeConsumers+echoAsApp(t)+`jwt: { issuer: login, audience: api, algorithms: [RS256, ES256, EdDSA, HS256], jwks_file: `+path+` }
routes: { all: { match: { prefix: / }, upstream: app, auth: [api_key, jwt] } }
`)
	for _, key := range []tokenKey{rs, ec, ed, hs} {
		token := key.bearer()
		reply := node.Get("/", token)
		expect(t, key.algorithm, consumerSeen(t, reply), "ada")
		expect(t, "the token that the upstream got", "Authorization: "+reply.Echo(t).Header.Get("Authorization"), token)
	}
	expect(t, "a key instead", consumerSeen(t, node.Get("/", "Authorization: Bearer "+acmeSecret)), "acme")

	unsigned, unlisted := tokenKey{algorithm: "none", sign: func([]byte) []byte { return nil }}, rs
	unlisted.algorithm = "RS512"
	for token, cause := range map[string]string{
		ed.bearer("login", "other"): "issuer is unknown", ed.bearer("api", "other"): "another audience",
		ed.bearer("9999999999", "1000"): "has expired", ed.bearer(`"exp"`, `"iat"`): "lacks exp",
		unsigned.bearer(): "algorithm is not accepted", unlisted.bearer(): "algorithm is not accepted",
		sharedTokenKey("rsa", rs.members).bearer(): "signature is wrong", edTokenKey(t, "ed").bearer(): "signature is wrong",
	} {
		reply := node.Get("/", token)
		expectRefusal(t, reply, 401, "unauthenticated", "all")
		expectContains(t, "the logged verdicts", fmt.Sprint(node.Logged(t, reply.RequestID())["verdicts"]), cause)
	}
	expectLacks(t, "the log", node.Stdout.String()+node.Stderr.String(), "eyJ")

	next := edTokenKey(t, "next")
	write(keySetOf(next))
	node.AwaitRevision(2)
	expect(t, "the new key and the old", node.Statuses(1, "/", next.bearer())+" "+node.Statuses(1, "/", ed.bearer()), "200 401")
}

func TestKeysFromAURLRotateAndOutlastAFloodAnOutageAndAReload(t *testing.T) {
	t.Parallel()
	old, next, ca := edTokenKey(t, "old"), edTokenKey(t, "next"), harness.NewCA(t)
	var published atomic.Value
	var fetches atomic.Int64
	published.Store(keySetOf(old))
	issuer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		_, _ = io.WriteString(w, published.Load().(string))
	}))
	issuer.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue("127.0.0.1").TLS}}
	issuer.StartTLS()
	defer issuer.Close()
	settings := echoAsApp(t) + fmt.Sprintf(`jwt:
- { issuer: login, audience: api, algorithms: EdDSA, jwks_url: %s, ca: %s }
- { issuer: down, audience: api, algorithms: EdDSA, jwks_url: "http://%s/keys?token=s3cret" }
auth_failures: { burst: 1000 }
routes: { all: { match: { prefix: / }, upstream: app, auth: jwt } }
`, issuer.URL, ca.File, harness.ReserveAddress(t))
	node := harness.StartNode(t, settings)

	expectRefusal(t, node.Get("/", old.bearer("login", "down")), 503, "auth_unavailable", "all")
	node.AwaitStderr("issuer.changed")
	expectLacks(t, "stderr", node.Stderr.String(), "s3cret")

	start := time.Now()
	expect(t, "the first key", node.Statuses(1, "/", old.bearer()), "200")
	published.Store(keySetOf(next))
	expect(t, "the new key and the old", node.Statuses(1, "/", next.bearer())+" "+node.Statuses(1, "/", old.bearer()), "200 401")
	for i := range 50 {
		expect(t, "an unknown key", node.Statuses(1, "/", edTokenKey(t, fmt.Sprint(i)).bearer()), "401")
	}
	if most := 2 + int64(time.Since(start)/(5*time.Second)); fetches.Load() > most {
		t.Errorf("%d fetches, want at most %d", fetches.Load(), most)
	}

	issuer.Close()
	node.Reload(settings + "# edited\n")
	expect(t, "with the issuer down, after a reload", node.Statuses(1, "/", next.bearer()), "200")
}

func TestClaimsGiveTheIdentityAndDriveAllowAndLimits(t *testing.T) {
	t.Parallel()
	key := edTokenKey(t, "k")
	path, _ := fileWriter(t, "keys.json", keySetOf(key))
	node := harness.StartNode(t, echoAsApp(t)+`jwt:
  { issuer: login, audience: api, algorithms: EdDSA, jwks_file: `+path+`, claims: { consumer: azp, group: realm.roles, tier: plan } }
limits: { org: { key: "claim:org", rate: 1/h } }
routes:
  write: { match: { prefix: /write }, upstream: app, auth: jwt, allow: { groups: ops, claims: { scope: write } } }
  org: { match: { prefix: /org }, upstream: app, auth: jwt, limits: org }
`)
	with := func(claims string) string { return key.bearer("}", ","+claims+"}") }
	reply := node.Get("/write", with(`"azp":"cli","realm":{"roles":["dev","ops"]},"plan":"gold","scope":"read write"`))
	expect(t, "the consumer", consumerSeen(t, reply), "cli")
	expectFields(t, "log", node.Logged(t, reply.RequestID()), map[string]any{"consumer": "cli", "groups": "[dev ops]", "tier": "gold", "auth": "jwt"})
	expectRefusal(t, node.Get("/write", with(`"azp":"cli","realm":{"roles":["ops"]},"scope":"read"`)), 403, "forbidden", "write")
	expectRefusal(t, node.Get("/write", with(`"azp":"cli","realm":{"roles":["dev"]},"scope":"write"`)), 403, "forbidden", "write")
	for _, c := range [][2]string{{`"azp":"a","org":1`, "200"}, {`"azp":"b","org":1`, "429"}, {`"azp":"a","org":2`, "200"}} {
		expect(t, c[0], node.Statuses(1, "/org", with(c[0])), c[1])
	}
}
