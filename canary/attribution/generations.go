package attribution

// generations is a map that keeps at least its latest `size` keys, and at most twice that. The zero value is empty.
type generations[V any] struct{ Young, Old map[hash]V }

func (g *generations[V]) get(key hash) (V, bool) {
	if value, found := g.Young[key]; found {
		return value, true
	}
	value, found := g.Old[key]
	return value, found
}

func (g *generations[V]) put(key hash, value V, size int) {
	if len(g.Young) >= size {
		clear(g.Old)
		g.Young, g.Old = g.Old, g.Young
	}
	if g.Young == nil {
		g.Young = map[hash]V{}
	}
	g.Young[key] = value
}
