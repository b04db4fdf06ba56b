// Package format versions all that Tidegate stores: `data_dir`, the JetStream streams and the Redis keys.
package format

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Current is the format that this release writes.
const Current = "1"

// ErrNewer marks stored data that this release must neither read nor change.
var ErrNewer = errors.New("it has been left untouched; run the newer release, or restore a backup")

// Check returns an error unless this release can use data that is marked with that version. Data without a
// mark has the first format.
func Check(what, version string) error {
	if version = strings.TrimSpace(version); version == "" || version == Current {
		return nil
	}
	const longest = 20
	return fmt.Errorf("%s has format %s, which is newer than this release's format %s: %w", what, strconv.Quote(version[:min(len(version), longest)]), Current, ErrNewer)
}
