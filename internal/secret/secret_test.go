package secret

import (
	"strings"
	"testing"
)

func checkBothWays(t *testing.T, isSecret func(string) bool, secret, harmless []string) {
	t.Helper()
	for _, text := range secret {
		if !isSecret(text) {
			t.Errorf("%s is shown", text)
		}
	}
	for _, text := range harmless {
		if isSecret(text) {
			t.Errorf("%s is taken for a secret", text)
		}
	}
}

func TestHeadersAreSecretByTheirNameOrLook(t *testing.T) {
	checkBothWays(t, func(line string) bool {
		name, value, _ := strings.Cut(line, ": ")
		return InHeader(name, value)
	}, []string{
		"Authorization: Bearer abc", "Authorization: hunter2", "Proxy-Authorization: Basic dTpw", "X-Api-Key: abc", "apikey: abc",
		"Ocp-Apim-Subscription-Key: abc", "X-Origin-Verify: open sesame", "PRIVATE-TOKEN: abc", "X-Auth: abc", "Authentication: abc",
		"CF-Access-Client-Secret: abc", "Cookie: session=abcdef", "X-Session-Id: abcdef", "Cookie: a=${A}; sid=hunter2",
		"Authorization: Bearer $${TOKEN}", "Authorization: Bearer hunter2${REST}", "X-Upstream: Bearer abc", "X-Upstream: Basic dXNlcjpwYXNz",
		"X-Gate: 9f86d081884c7d659a2feaa0c55ad015", "X-Gate: 7c9e6679-7425-40de-944b-e07fc1f90ae7", "X-Gate: q7Rk2/xB9mTz+4LwPd/8Vn3cYh6G",
		"X-Gate: internationalizationlayer 9f86d081884c7d659a2feaa0c55ad015",
	}, []string{
		"X-Env: prod", "Idempotency-Key: order-1", "X-Cache-Key: v2", "X-Monkey: yes please", "X-Plan: basic", "X-Plan: Basic plan",
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
		"X-Tenant-Id: 7c9e6679-7425-40de-944b-e07fc1f90ae7", "X-Git-Sha: 2fd4e1c67a2d28fced849ee1bb76e7391b93eb12",
		"X-Feature: enable_new_checkout_flow_v2", "X-Cluster: k8s-us-east1-b2c-prod-v2", "X-Auth-Type: oauth2", "X-Max-Tokens: 4096",
		"X-SSL-Client-Verify: SUCCESS", "X-Auth-Request-User: gateway", "Cookie: beta=1", "Content-Type: application/vnd.api.v2+json",
		"Authorization: Bearer ${TOKEN}", "Authorization: Bot ${TOKEN}", `Authorization: Token token="${TOKEN}"`, "Cookie: session=${S}; b=${B}",
		"X-Api-Key: ${ID}:${KEY}", "X-Api-Key: sk-${KEY}", "X-Api-Key: ${KEY}",
	})
}

func TestURLsAreSecretByTheirCredentials(t *testing.T) {
	checkBothWays(t, InURL, []string{
		"redis://:pw@cache", "redis://u:p,w,@cache", "redis://u:p/w?@cache", "u:pw@cache:6379", "nats://token@n", "nats://token:@n",
		"nats://a:4222, nats://u:pw@b:4222", "a:4222,u:pw@b:4222", "unix:///run/redis.sock?password=pw", "https://a/keys?abcdef", "https://a/keys?p=1&code=2",
	}, []string{
		"redis://cache:6379/2", "redis://cache?db=2", "redis://:${PW}@cache", "redis://app:${PW}@cache", "nats://${TOKEN}@n:4222", "${URL}",
		"nats://u:${PW}@a:4222, nats://u:${PW}@b:4222", "u:${PW}@a:4222,u:${PW}@b:4222", "https://a/keys?p=b2c_1_signin", "https://a/keys?key=${KEY}",
	})
}

func TestCommentsAreSecretIfTheyKeepOrRepeatOne(t *testing.T) {
	known := Known{}
	for _, typed := range []string{"Bearer opensesame", "redis://default:swordfish@cache.internal:6379", "p@ss:w0rd"} {
		known.Add(typed)
	}
	checkBothWays(t, known.InComment, []string{
		"# it is opensesame.", "# curl -H X-Gate:opensesame", "# AUTH swordfish", "# try p@ss:w0rd here", "# token: hunter22", `#password: "change:me"`,
		"# keys: [abcdef12, ghijkl34]", "# set: { Authorization: Bearer abcdef }", "# X-Origin-Verify: abcdef # old", "# export ADMIN_TOKEN=abcdef",
		"# url: redis://:pw@old", "# nats://t0ken@old", "#   - tg_9f86d081884c7d659a2feaa0c55ad015", "# the old key was 9f86d081884c7d659a2feaa0c55ad015 until May",
	}, []string{
		"# key: ip", "# key: consumer", "# key: header:X-Api-Key", "# token: generated once", "# token: generated", "# password: required", "# token: ${TOKEN}",
		"# Authorization: Bearer ${TOKEN}", "# auth: api_key", "# key: tls/key.pem", "# secret: /run/secrets/token", "# key_header: X-Partner-Key",
		"# keys: [sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08]", "# Bearer tokens go to cache.internal by default",
		"# see https://example.com/keys/commit/2fd4e1c67a2d28fced849ee1bb76e7391b93eb12?tab=files", "# since 2fd4e1c67a2d28fced849ee1bb76e7391b93eb12",
		"# url: redis://:${PW}@old", "# ask ops@example.com", "# yaml-language-server: $schema=tidegate.schema.json", "# token: <your token>",
	})
}
