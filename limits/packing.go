package limits

// A crowded table keeps a window in one word: a count for each eighth of its period, the latest lowest. Requests are then
// dated by the end of their eighth, which holds places for longer and never admits more.
const (
	crowdedSlots = 8
	// A period touches one more cell than it is long.
	packedCells, packedBits = crowdedSlots + 1, 7
	mostPacked              = 1<<packedBits - 1
	// packedFlag is the sign of a float, which a window's use never has.
	packedFlag = 1 << 63
)

func (p *Policy) crowdedCell() int64 { return p.Period/crowdedSlots + 1 }

// pack fails for a counter with warmth, with a slot in the future, or with too many in one cell.
func pack(c counter, p *Policy) (packed uint64, fits bool) {
	if len(c.slots) == 0 || p.WarmUp > 0 || c.slots[len(c.slots)-1].at > c.at {
		return 0, false
	}
	cell := p.crowdedCell()
	latest := c.slots[len(c.slots)-1].at / cell
	for _, s := range c.slots {
		age := latest - s.at/cell
		if age < 0 || age >= packedCells || int64(packed>>(age*packedBits)&mostPacked)+s.count > mostPacked {
			return 0, false
		}
		packed += uint64(s.count) << (age * packedBits)
	}
	return packed | packedFlag, true
}

// unpack is given the time of the last slot.
func unpack(packed uint64, last int64, p *Policy) counter {
	c, cell := counter{at: last}, p.crowdedCell()
	for age := int64(packedCells - 1); age >= 0; age-- {
		if count := int64(packed >> (age * packedBits) & mostPacked); count > 0 {
			c.slots = append(c.slots, slot{at: min(last, (last/cell-age+1)*cell-1), count: count})
			c.used += float64(count)
		}
	}
	return c
}
