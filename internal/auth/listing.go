package auth

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/record"
)

// Listed is a consumer without its credentials. Even a key's hash stays out, since the key may be a ${NAME}.
type Listed struct {
	Name     string          `json:"name"`
	Groups   []string        `json:"groups,omitempty"`
	Tier     string          `json:"tier,omitempty"`
	Priority record.Priority `json:"priority,omitempty"`
	Keys     int             `json:"keys" doc:"How many API keys it has"`
}

// Listing returns the consumers, by name.
func (d *Directory) Listing() []Listed {
	keys := map[string]int{}
	for _, owner := range d.byKey {
		keys[owner.Consumer]++
	}
	listing := make([]Listed, 0, len(d.byName))
	for _, name := range slices.Sorted(maps.Keys(d.byName)) {
		who := d.byName[name]
		listing = append(listing, Listed{Name: name, Groups: who.Groups, Tier: who.Tier, Priority: who.CallerPriority, Keys: keys[name]})
	}
	return listing
}
