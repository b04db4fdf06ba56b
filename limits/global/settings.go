package global

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/internal/units"
)

// Settings is the `redis` section.
type Settings struct {
	URL       URL         `yaml:"url" doc:"The server, a node of the cluster, or a sentinel: redis://, rediss:// or unix://. Left out, global limits count in this process."`
	Addresses []Address   `yaml:"addresses" doc:"More nodes of the cluster, or more sentinels, as HOST:PORT."`
	Cluster   bool        `yaml:"cluster" doc:"Whether the servers are a Redis Cluster."`
	Sentinel  Sentinel    `yaml:"sentinel" doc:"Find the server through Redis Sentinel."`
	Username  string      `yaml:"username" doc:"The user, if it is not in the URL."`
	Password  secret.Text `yaml:"password" doc:"The password, if it is not in the URL."`
	TLS       TLSSettings `yaml:"tls" doc:"Certificates for TLS. Any of it turns TLS on, as rediss:// does."`
	// Timeout is zero for one that follows the round trip.
	Timeout units.Duration `yaml:"timeout" doc:"How long Redis may take before the node does without it. Left out, from 70ms to 250ms, by the round trip."`
}

// Sentinel is `redis.sentinel`.
type Sentinel struct {
	Master   string      `yaml:"master" doc:"The name under which the sentinels watch the server."`
	Username string      `yaml:"username" doc:"The user on the sentinels themselves."`
	Password secret.Text `yaml:"password" doc:"The password of the sentinels themselves."`
}

// TLSSettings is `redis.tls`.
type TLSSettings struct {
	CA string `yaml:"ca" doc:"A PEM file of the authorities to verify the servers against, instead of the system's."`
	files.KeyPair
	ServerName string `yaml:"server_name" doc:"The name that the servers' certificates must have. Left out, each one's own host."`
}

// Load reports what is wrong with the settings, and returns their TLS, which is nil without any.
func (s Settings) Load(at *check.Field, loader *files.Loader) *tls.Config {
	given := func(key string) bool { return at.Key(key).Present() }
	if slices.ContainsFunc([]string{"addresses", "cluster", "sentinel", "username", "password", "tls", "timeout"}, given) {
		at.Require("url", "redis://127.0.0.1:6379")
	}
	if given("sentinel") {
		at.Key("sentinel").Require("master", "mymaster")
	}
	server, err := redis.ParseURL(string(s.URL))
	switch several := s.Cluster || given("sentinel"); {
	case err != nil:
		return nil
	case s.Cluster && given("sentinel"):
		at.Key("sentinel").KeyErrorf(`"sentinel" cannot be used with ` + "`cluster`; keep one of them")
	case given("addresses") && !several && at.Known():
		at.Key("addresses").KeyErrorf(`"addresses" needs ` + "`cluster: true` or `sentinel`")
	case server.Network == "unix" && (several || given("tls")):
		at.Key("url").Errorf("a Unix socket cannot be used with `cluster`, `sentinel` or `tls`")
	case s.Cluster && server.DB != 0:
		at.Key("url").Errorf("a cluster has only database 0")
	case server.Password != "" && given("password"), server.Username != "" && given("username"):
		at.Key("url").Errorf("has credentials that are also given beside it; keep one of them")
	}
	if server.TLSConfig == nil && !given("tls") {
		return nil
	}
	at = at.Key("tls")
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: loader.Authorities(s.TLS.CA, at.Key("ca")), ServerName: s.TLS.ServerName}
	if at.Key("cert").Present() || at.Key("key").Present() {
		if certificate := loader.Certificate(s.TLS.KeyPair, at); certificate != nil {
			config.Certificates = []tls.Certificate{*certificate}
		}
	}
	return config
}

// Address is a server's host and port.
type Address string

// UnmarshalText insists on the port, since a sentinel's is not a server's.
func (a *Address) UnmarshalText(text []byte) error {
	host, port, err := net.SplitHostPort(string(text))
	if _, notPort := strconv.ParseUint(port, 10, 16); err != nil || notPort != nil || host == "" || strings.ContainsAny(host, "/@") {
		return errors.New("is not an address; write one like 10.0.0.2:6379, and put the scheme and any credentials in `url`")
	}
	*a = Address(text)
	return nil
}

// URL is a redis://, rediss:// or unix:// address.
type URL string

// Secret implements yamldoc.Secret.
func (URL) Secret(_ []string, typed string) bool { return secret.InURL(typed) }

// UnmarshalText takes host:port for redis://host:port, and Valkey's schemes for Redis's.
func (u *URL) UnmarshalText(raw []byte) error {
	text := string(raw)
	if rest, isValkey := strings.CutPrefix(text, "valkey"); !strings.Contains(text, "://") {
		text = "redis://" + text
	} else if isValkey {
		text = "redis" + rest
	}
	if _, query, _ := strings.Cut(text, "?"); query != "" && !strings.HasPrefix(query, "db=") || strings.Contains(query, "&") {
		return errors.New("has options after ?; only db is supported")
	}
	if strings.Contains(text[strings.LastIndex(text, "@")+1:], ",") {
		return errors.New("names several servers; keep one here, and list the others under `addresses`")
	}
	if _, err := redis.ParseURL(text); err != nil {
		return errors.New("is not a Redis URL; write one like redis://:PASSWORD@127.0.0.1:6379/0, with the password percent-encoded")
	}
	*u = URL(text)
	return nil
}

// newClient replaces each go-redis default that would make a call wait. The store makes its own retries.
func (s Settings) newClient(secure *tls.Config) (redis.UniversalClient, error) {
	server, err := redis.ParseURL(string(s.URL))
	if err != nil {
		return nil, errors.New("redis.url is not a Redis URL")
	}
	longest := s.callTimeout()
	options := &redis.UniversalOptions{
		Addrs: []string{server.Addr}, DB: server.DB, TLSConfig: secure,
		Username: cmp.Or(s.Username, server.Username), Password: cmp.Or(string(s.Password), server.Password),
		MasterName: s.Sentinel.Master, SentinelUsername: s.Sentinel.Username, SentinelPassword: string(s.Sentinel.Password),
		MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true,
		DialTimeout: longest, ReadTimeout: longest, WriteTimeout: longest, PoolTimeout: longest, PoolSize: 4,
		Protocol: 2, DisableIdentity: true, MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	for _, address := range s.Addresses {
		options.Addrs = append(options.Addrs, string(address))
	}
	switch {
	case s.Cluster:
		return redis.NewClusterClient(options.Cluster()), nil
	case s.Sentinel.Master != "":
		return redis.NewFailoverClient(options.Failover()), nil
	}
	single := options.Simple()
	single.Network = server.Network
	return redis.NewClient(single), nil
}
