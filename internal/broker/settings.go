package broker

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/secret"
)

// Settings is the `nats` section.
type Settings struct {
	URL      URL         `yaml:"url"`
	User     string      `yaml:"user"`
	Password secret.Text `yaml:"password"`
	Token    secret.Text `yaml:"token"`
	// Credentials is a .creds file, and NKey a file with a user's seed.
	Credentials string      `yaml:"credentials"`
	NKey        string      `yaml:"nkey"`
	TLS         TLSSettings `yaml:"tls"`
	// Replicas is for the streams that the node creates. Left out, it is 3 in a cluster.
	Replicas int `yaml:"replicas"`
}

// TLSSettings is `nats.tls`. Any of it turns TLS on.
type TLSSettings struct {
	CA string `yaml:"ca"`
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
	loader.LoadKeys(s.Credentials, at.Key("credentials"))
	loader.LoadKeys(s.NKey, at.Key("nkey"))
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

// login names files and not their contents, so that each new connection picks up renewed ones.
func (s Settings) login() (options []nats.Option, err error) {
	switch {
	case s.User != "":
		options = append(options, nats.UserInfo(s.User, string(s.Password)))
	case s.Token != "":
		options = append(options, nats.Token(string(s.Token)))
	case s.Credentials != "":
		options = append(options, nats.UserCredentials(s.Credentials))
	case s.NKey != "":
		seed, err := nats.NkeyOptionFromSeed(s.NKey)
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
