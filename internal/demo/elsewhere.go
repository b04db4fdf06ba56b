package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"
)

// Elsewhere is the shop and its traffic, for gateways that someone else runs.
type Elsewhere struct {
	// Gateways has one URL or more.
	Gateways []string
	// ShopHost is the IP address to listen on. The ports are those in Settings, since the gateways must know them.
	ShopHost string
	// Secret follows each API key in Settings, so that the keys need not be ones that everybody knows.
	Secret string
}

// Play ends as Demo's does.
func (e Elsewhere) Play(ctx context.Context, out io.Writer, length time.Duration) error {
	var gateways []string
	for _, gateway := range e.Gateways {
		u, err := url.Parse(gateway)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.TrimSuffix(gateway, "/") != u.Scheme+"://"+u.Host {
			return fmt.Errorf("the gateway %q is not an address like http://127.0.0.1:8080", gateway)
		}
		gateways = append(gateways, u.Scheme+"://"+u.Host)
	}
	if net.ParseIP(e.ShopHost) == nil {
		return fmt.Errorf("the shop's host %q is not an IP address; 0.0.0.0 is every interface", e.ShopHost)
	}
	shop, err := openShop(func(address string) (net.Listener, error) {
		_, port, _ := net.SplitHostPort(address)
		return net.Listen("tcp", net.JoinHostPort(e.ShopHost, port))
	}, e.Secret)
	if err != nil {
		return fmt.Errorf("starting the shop: %w", err)
	}
	defer shop.close()
	s := &screen{out: out}
	s.printf("Tidegate demo: the shop is on %s, and its traffic goes to %s.\n", e.ShopHost, strings.Join(gateways, " and "))
	return (&performance{screen: s, shop: shop, traffic: newTraffic(ctx, gateways, e.Secret), length: length}).run(ctx)
}
