package broker

import (
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/secret"
)

// Settings is the `nats` section.
type Settings struct {
	URL      URL         `yaml:"url" doc:"One NATS server's URL, or several separated by commas. Default: a server inside the process."`
	User     string      `yaml:"user" doc:"The user to log in as, with password."`
	Password secret.Text `yaml:"password" doc:"The password of the user."`
	Token    secret.Text `yaml:"token" doc:"A token to log in with."`
	// Credentials is a .creds file, and NKey a file with a user's seed.
	Credentials string      `yaml:"credentials" doc:"A .creds file to log in with."`
	NKey        string      `yaml:"nkey" doc:"A file with the seed of a user to log in as."`
	TLS         TLSSettings `yaml:"tls" doc:"TLS toward the server, which any of its keys turns on."`
	// Replicas is for the streams that the node creates. Left out, it is 3 in a cluster.
	Replicas int `yaml:"replicas" doc:"The replicas of each stream that the node creates, from 1 to 5. Default: 3 in a cluster, else 1."`
}

// TLSSettings is `nats.tls`. Any of it turns TLS on.
type TLSSettings struct {
	CA string `yaml:"ca" doc:"A PEM file of the authorities to verify the server against. Default: the system's."`
	files.KeyPair
}

const maxReplicas = 5

// Settle reports what is wrong with the settings, and resolves their paths.
func (s *Settings) Settle(at *check.Field, loader *files.Loader) {
	absent := func(key string) bool { return !at.Key(key).Present() }
	logins := slices.DeleteFunc([]string{"user", "token", "credentials", "nkey"}, absent)
	if len(logins) > 0 || !absent("tls") || !absent("replicas") {
		at.Require("url", "nats://127.0.0.1:4222")
	}
	switch {
	case len(logins) > 1:
		at.Key(logins[1]).KeyErrorf("%q cannot be used with `%s`; keep one of them", logins[1], logins[0])
	case len(logins) > 0 && secret.InURL(string(s.URL)):
		at.Key(logins[0]).KeyErrorf("%q cannot be used with credentials in `url`; keep one of them", logins[0])
	case !absent("user") || !absent("password"):
		at.Require("user", "tidegate")
		at.Require("password", "${NATS_PASSWORD}")
	}
	if field := at.Key("replicas"); field.Present() && (s.Replicas < 1 || s.Replicas > maxReplicas) {
		field.Errorf("%s is out of range: a stream has from 1 to %d replicas", field.Word(), maxReplicas)
	}
	for key, path := range map[string]string{"credentials": s.Credentials, "nkey": s.NKey} {
		if content, ok := loader.LoadKeys(path, at.Key(key)); ok {
			if _, err := nkeys.ParseDecoratedUserNKey(content); err != nil {
				at.Key(key).Errorf("%s has no seed of a NATS user, which starts with SU", at.Key(key).Word())
			}
		}
	}
	tls := at.Key("tls")
	loader.Authorities(s.TLS.CA, tls.Key("ca"))
	if tls.Key("cert").Present() || tls.Key("key").Present() {
		loader.Certificate(s.TLS.KeyPair, tls)
	}
	for _, path := range []*string{&s.Credentials, &s.NKey, &s.TLS.CA, &s.TLS.Cert, &s.TLS.Key} {
		if *path != "" {
			*path = loader.Resolve(*path)
		}
	}
}

// login names files and not their contents, so that each new connection picks up renewed ones. The nkey is the
// exception.
func (s Settings) login() (options []nats.Option, err error) {
	switch {
	case s.User != "":
		options = append(options, nats.UserInfo(s.User, string(s.Password)))
	case s.Token != "":
		options = append(options, nats.Token(string(s.Token)))
	case s.Credentials != "":
		options = append(options, nats.UserCredentials(s.Credentials))
	case s.NKey != "":
		seed, err := nkeyLogin(s.NKey)
		if err != nil {
			return nil, err
		}
		options = append(options, seed)
	}
	if s.TLS.CA != "" {
		options = append(options, nats.RootCAs(s.TLS.CA))
	}
	if s.TLS.Cert != "" {
		options = append(options, nats.ClientCert(s.TLS.Cert, s.TLS.Key))
	}
	return options, nil
}

// nkeyLogin reads its file once. A connection names one user for good, so signing with a seed that has replaced
// that user's would only be refused.
func nkeyLogin(path string) (nats.Option, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pair, err := nkeys.ParseDecoratedUserNKey(content)
	if err != nil {
		return nil, err
	}
	user, err := pair.PublicKey()
	return nats.Nkey(user, pair.Sign), err
}

// URL is one NATS server's address, or several separated by commas.
type URL string

// Secret implements yamldoc.Secret.
func (URL) Secret(_ []string, typed string) bool { return secret.InURL(typed) }

// UnmarshalText takes host:port for nats://host:port.
func (u *URL) UnmarshalText(raw []byte) error {
	var servers []string
	for text := range strings.SplitSeq(string(raw), ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		parsed, err := url.Parse(text)
		if err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) {
			return errors.New("is not a NATS URL; write one like nats://127.0.0.1:4222")
		}
		servers = append(servers, text)
	}
	*u = URL(strings.Join(servers, ","))
	return nil
}
