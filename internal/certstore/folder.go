package certstore

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
)

// folder is files that are of use only together, by their keys. It is shared as one value, so that no node sees
// a certificate with another's key.
type folder map[string][]byte

func (f folder) encode() []byte {
	encoded, _ := json.Marshal(f) // cannot fail for this type
	return encoded
}

// fleetFolder returns nil if the fleet has none.
func (s *store) fleetFolder(ctx context.Context, e entry) (files folder, sequence uint64, err error) {
	value, sequence, err := s.vault.get(ctx, e)
	if len(value) > 0 {
		err = json.Unmarshal(value, &files)
	}
	return files, sequence, err
}

// ownFolder returns nil unless the node has all of those files.
func (s *store) ownFolder(ctx context.Context, keys []string) (folder, error) {
	files := folder{}
	for _, key := range keys {
		content, err := s.Storage.Load(ctx, key)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		files[key] = content
	}
	return files, nil
}

// keep writes those of the keys that the folder has to the node's disk.
func (s *store) keep(ctx context.Context, files folder, keys []string) error {
	for _, key := range keys {
		if content, found := files[key]; found {
			if err := s.Storage.Store(ctx, key, content); err != nil {
				return err
			}
		}
	}
	return nil
}
