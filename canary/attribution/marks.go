package attribution

import "slices"

const markSets, markWays = 1 << 18, 4

// marks is a set of random numbers that forgets the oldest among those that collide. It takes 8 MiB from its first use.
type marks struct{ sets *[markSets][markWays]uint64 }

func (m marks) has(mark uint64) bool {
	return m.sets != nil && slices.Contains(m.sets[mark%markSets][:], mark)
}

func (m *marks) add(mark uint64) {
	if m.sets == nil {
		m.sets = new([markSets][markWays]uint64)
	}
	set := &m.sets[mark%markSets]
	copy(set[1:], set[:])
	set[0] = mark
}
