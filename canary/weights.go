package canary

import (
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/selector"
)

// Weight is a share of users, relative to the other weights.
type Weight float64

// MaxWeight is above every weight.
const MaxWeight = 1_000_000_000

var weightForm = regexp.MustCompile(`^(\d{1,9}(?:\.\d{1,9})?)\s*%?$`)

// UnmarshalText reads 5, 0.5 or 5%.
func (w *Weight) UnmarshalText(text []byte) error {
	match := weightForm.FindSubmatch(text)
	if match == nil {
		return errors.New("is not a weight; write a number from 0 up, such as 95 or 0.5")
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	*w = Weight(value)
	return err
}

// Weights are by release or by group.
type Weights map[string]Weight

// WeightsOf takes numbers that were not typed in the settings.
func WeightsOf(numbers map[string]float64) Weights {
	weights := Weights{}
	for name, number := range numbers {
		weights[name] = Weight(number)
	}
	return weights
}

// Shares leaves out the weights that are 0 to nine decimals. It adds up in order, so every node gets the same figures.
func (ws Weights) Shares() map[string]float64 {
	const precision = 1e9 // that of a typed weight
	shares, total := map[string]float64{}, 0.0
	for _, name := range slices.Sorted(maps.Keys(ws)) {
		if parts := math.Round(float64(ws[name]) * precision); parts > 0 {
			shares[name], total = parts, total+parts
		}
	}
	for name := range shares {
		shares[name] /= total
	}
	return shares
}

// check returns whether some weight is above 0.
func (ws Weights) check(at *check.Field, of string) bool {
	some := len(ws.Shares()) > 0
	if !some {
		at.Errorf("every weight is 0, so no %s would serve; give one a weight above 0", of)
	}
	return some
}

func (ws Weights) checkPercentages(at *check.Field) {
	var total, percentages Weight
	for name, w := range ws {
		if total += w; strings.Contains(at.Key(name).Word(), "%") {
			percentages += w
		}
	}
	if percentages > 0 && (total < 99.5 || total > 100.5) {
		at.Errorf("the percentages add up to %.6g, not 100", total)
	}
}

// draw is weighted rendezvous hashing: each name draws a time for the user, shorter the larger its share, and the
// shortest wins. A user therefore only ever moves to one that has gained on theirs, however many there are. The name is
// part of the salt, so each new release starts with other users.
func draw(shares map[string]float64, user selector.Key) (winner string) {
	shortest := math.Inf(1)
	for name, share := range shares {
		digest := selector.NewKey(name, string(user[:]))
		uniform := (float64(binary.BigEndian.Uint64(digest[:])>>12) + 0.5) / (1 << 52)
		if time := -math.Log(uniform) / share; time < shortest {
			winner, shortest = name, time
		}
	}
	return winner
}
