package descriptor

import (
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/internal/selector"
)

// NamePrefix starts the name of every domain and rule. No name in the settings can have it.
const NamePrefix = "rls/"

// nameOf returns one level of a rule's name, which goes into logs and Redis keys. So a value that may be a secret, or is long, gives
// way to its digest.
func nameOf(key, value string) string {
	const longest = 80
	name := escape(key, "")
	switch {
	case value == "":
		return name
	case len(value) > longest || secret.InHeader(strings.ReplaceAll(key, "_", "-"), value):
		digest := selector.NewKey(key, value)
		return fmt.Sprintf("%s=~~%x", name, digest[:6])
	}
	return name + "=" + escape(value, "/*")
}

// escape writes each byte that a name cannot have as ~ and its number, so that no two texts get one name.
func escape(text, allowed string) string {
	var name strings.Builder
	for _, b := range []byte(text) {
		if 'a' <= b|0x20 && b|0x20 <= 'z' || '0' <= b && b <= '9' || strings.IndexByte("._+-@"+allowed, b) >= 0 {
			name.WriteByte(b)
		} else {
			fmt.Fprintf(&name, "~%02X", b)
		}
	}
	return name.String()
}
