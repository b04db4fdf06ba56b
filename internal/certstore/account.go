package certstore

import (
	"context"
	"io/fs"
	"path"
	"slices"

	"github.com/tidegate/tidegate/internal/broker"
)

// accountFiles counts the registration and the private key.
const accountFiles = 2

func isAccount(key string) bool {
	matched, _ := path.Match("acme/*/users/*/*", key)
	return matched
}

func account(key string) entry { return entry{"account", path.Dir(key)} }

// loadAccount reads from the fleet's account. If there is none, the node's own becomes that.
func (s *store) loadAccount(ctx context.Context, key string) ([]byte, error) {
	files, err := s.shareAccount(ctx, key)
	if err == nil && files[key] == nil {
		err = fs.ErrNotExist
	}
	return files[key], err
}

// storeAccount shares a new account once it is whole. certmagic stores its private key last.
func (s *store) storeAccount(ctx context.Context, key string, value []byte) error {
	err := s.Storage.Store(ctx, key, value)
	if err == nil && path.Ext(key) == ".key" {
		_, err = s.shareAccount(ctx, key)
	}
	return err
}

func (s *store) shareAccount(ctx context.Context, key string) (folder, error) {
	for {
		theirs, sequence, err := s.fleetFolder(ctx, account(key))
		if err != nil || theirs != nil {
			return theirs, err
		}
		keys, _ := s.List(ctx, path.Dir(key), false) // a folder that cannot be listed has no account to offer
		keys = slices.DeleteFunc(keys, func(key string) bool { return path.Ext(key) != ".json" && path.Ext(key) != ".key" })
		ours, err := s.ownFolder(ctx, keys)
		if err != nil || len(ours) < accountFiles {
			return nil, err
		}
		if err := s.vault.swap(ctx, account(key), ours.encode(), sequence); !broker.IsConflict(err) {
			return ours, err
		}
	}
}
