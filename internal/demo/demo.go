// Package demo is everything around the gateway in `tidegate demo`: a shop of real HTTP services, traffic that
// follows a story, and an account of the replies.
//
// To show something new, add its service in shop.go, its settings in tidegate.yaml and a scene in story.go.
package demo

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/internal/status"
)

// startAttempts bounds the retries when another process takes a chosen port before the gateway opens it.
const startAttempts = 5

// Gateway is what the demo needs of the node that it shows.
type Gateway interface {
	Status() status.Node
}

// Demo is a running shop, and a temporary folder for the gateway's settings and data.
type Demo struct {
	dir       string
	addresses addresses
	shop      *shop
}

// Open starts the shop. The caller must Close the demo.
func Open() (*Demo, error) {
	dir, err := os.MkdirTemp("", "tidegate-demo-")
	if err != nil {
		return nil, err
	}
	d := &Demo{dir: dir, addresses: addresses{}}
	if d.shop, err = openShop(d.addresses.listen, ""); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return d, nil
}

func (d *Demo) file() string { return filepath.Join(d.dir, "tidegate.yaml") }

// StartGateway writes the settings file with ports that are free, and calls start with its path. It does both
// again if start finds a port taken.
func (d *Demo) StartGateway(start func(file string) error) (err error) {
	for range startAttempts {
		if err = d.addresses.choose(publicAddress, adminAddress); err != nil {
			return err
		}
		if err = os.WriteFile(d.file(), d.addresses.settings(), 0o600); err != nil {
			return err
		}
		if err = start(d.file()); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return err
}

// Play introduces the demo, then sends traffic and gives an account of it. It ends when ctx is done, when
// length has passed unless that is zero, or when nobody reads out any more. No request outlives it.
func (d *Demo) Play(ctx context.Context, gateway Gateway, token string, out io.Writer, length time.Duration) error {
	s := &screen{out: out}
	d.introduce(s, token, length)
	traffic := newTraffic(ctx, []string{"http://" + d.addresses[publicAddress]}, "")
	return (&performance{screen: s, shop: d.shop, traffic: traffic, observer: newObserver(gateway), length: length}).run(ctx)
}

// Close stops the shop and removes the folder. The gateway must have stopped.
func (d *Demo) Close() error {
	d.shop.close()
	return os.RemoveAll(d.dir)
}
