package control

import (
	"bytes"
	"slices"

	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/telemetry/events"
)

// maxSuspects bounds the tries at finding the one changed file that is to blame.
const maxSuspects = 8

// reload applies the files as they now are. If anything about them fails, the old settings go on serving.
func (k *Keeper) reload(read config.Reader) {
	tried := map[string][]byte{}
	err := k.source.reload(func(path string) (content []byte, err error) {
		content, err = read(path)
		tried[path] = content
		return content, err
	})
	if err != nil {
		k.applyAllButOne(read)
		k.Node.Announce(events.ConfigRejected{Revision: k.serving.Load().revision.Number, Problems: err.Error()})
	}
	k.tried = tried
	k.update(func(s *serving) { s.refused = err })
}

// applyAllButOne keeps one broken file from holding back the others: a mistake in the settings must not stop
// a certificate from being renewed, or a key from being revoked.
func (k *Keeper) applyAllButOne(read config.Reader) {
	serving := k.serving.Load().files
	var changed []string
	for path, old := range serving {
		if content, err := read(path); err != nil || !bytes.Equal(content, old) {
			changed = append(changed, path)
		}
	}
	if len(changed) < 2 {
		return
	}
	if i := slices.Index(changed, k.Path); i >= 0 {
		changed[0], changed[i] = changed[i], changed[0] // the likeliest to be wrong
	}
	for _, suspect := range changed[:min(len(changed), maxSuspects)] {
		if k.source.reload(replacing(read, suspect, serving[suspect])) == nil {
			return
		}
	}
}

// replacing returns a reader for which one path has that content.
func replacing(read config.Reader, replaced string, content []byte) config.Reader {
	return func(path string) ([]byte, error) {
		if path == replaced {
			return content, nil
		}
		return read(path)
	}
}
