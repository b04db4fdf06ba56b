package demo

import (
	_ "embed"
	"net"
	"strings"
)

// Settings is the demo's settings file, with the addresses that it prefers.
//
//go:embed tidegate.yaml
var Settings string

// The addresses in Settings.
const (
	publicAddress     = "127.0.0.1:8080"
	adminAddress      = "127.0.0.1:9901"
	stableAddress     = "127.0.0.1:9911"
	candidateAddress  = "127.0.0.1:9912"
	searchAddress     = "127.0.0.1:9913"
	checkoutAddress   = "127.0.0.1:9915"
	reviewsAddress    = "127.0.0.1:9916"
	badReviewsAddress = "127.0.0.1:9917"
	basketAddress     = "127.0.0.1:9918"
	newBasketAddress  = "127.0.0.1:9919"
	paymentsAddress   = "127.0.0.1:9914"
	providerAddress   = "127.0.0.1:9920"
)

// addresses maps an address in Settings to the one in use.
type addresses map[string]string

// listen opens the preferred address or, failing that, any free port on loopback.
func (a addresses) listen(preferred string) (net.Listener, error) {
	listener, err := net.Listen("tcp", preferred)
	if err != nil {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, err
		}
	}
	a[preferred] = listener.Addr().String()
	return listener, nil
}

// choose finds distinct addresses that are free for now, for someone else to listen on.
func (a addresses) choose(preferred ...string) error {
	var held []net.Listener
	defer func() {
		for _, listener := range held {
			_ = listener.Close()
		}
	}()
	for _, address := range preferred {
		listener, err := a.listen(address)
		if err != nil {
			return err
		}
		held = append(held, listener)
	}
	return nil
}

// settings returns Settings with the addresses in use.
func (a addresses) settings() []byte {
	var pairs []string
	for preferred, actual := range a {
		pairs = append(pairs, preferred, actual)
	}
	return []byte(strings.NewReplacer(pairs...).Replace(Settings))
}
