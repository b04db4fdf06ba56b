package config

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Fields returns the value at a path as JSON, with its aliases and merge keys written out.
func Fields(content []byte, path ...string) (json.RawMessage, error) {
	if text := parsed(content); text != nil {
		if value, found := text.JSON(path...); found {
			return json.RawMessage(value), nil
		}
	}
	return nil, fmt.Errorf("%s: %w", strings.Join(path, "."), ErrNoEntry)
}
