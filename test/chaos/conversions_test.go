package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
)

const buyers = 20

// totals is what the results say of the shop.
type totals struct{ users, conversions, value int }

func readTotals(m *member) (sum totals, err error) {
	var results struct {
		Upstreams []struct {
			Comparisons []struct {
				Arms []struct {
					Users int
					Goals []struct {
						Conversions int
						Value       float64
					}
				}
			}
		}
	}
	if err = m.call(http.MethodGet, "/results/shop", "", &results); err != nil {
		return sum, err
	}
	for _, comparison := range results.Upstreams[0].Comparisons {
		for _, arm := range comparison.Arms {
			sum = totals{sum.users + arm.Users, sum.conversions + arm.Goals[0].Conversions, sum.value + int(arm.Goals[0].Value)}
		}
	}
	return sum, nil
}

// enrolBuyers has their exposures stored before any fault, so that each conversion must be credited.
func (r *run) enrolBuyers() {
	m := r.members[0]
	for buyer := range buyers {
		m.life.Load().Get("/shop", fmt.Sprint("X-User: user-", buyer))
	}
	r.await("the buyers are in the results", func() error {
		sum, err := readTotals(m)
		return unless(sum.users == buyers, "%d are (%v)", sum.users, err)
	})
}

// keepConverting sends each conversion until it is acknowledged, and some again to any node. Their values differ, so
// that one that is lost and one that counts twice do not cancel out.
func (r *run) keepConverting(ctx context.Context, m *member, random *rand.Rand) {
	for pause(ctx, r.hold/24) {
		value := 1 + random.IntN(1e6)
		body := fmt.Sprintf(`{"goal": "purchase", "user": "user-%d", "id": "order-%d", "value": %d}`, random.IntN(buyers), r.ledger.next(), value)
		report := func(to *member) error { return to.call(http.MethodPost, "/conversions", body, &struct{}{}) }
		err := r.insist("conversion on "+m.name, func() error { return report(m) })
		r.writes.expect(err == nil || r.t.Context().Err() != nil, "node %s took no conversion for %s: %v", m.name, patience, err)
		r.ledger.with(func() { r.ledger.conversions, r.ledger.value = r.ledger.conversions+1, r.ledger.value+value })
		if random.IntN(5) == 0 {
			_ = report(r.pick(random.Float64()))
		}
	}
}

// checkConversions needs the writers stopped. The first results that a node gives must have all that was acknowledged.
func (r *run) checkConversions() {
	for _, m := range r.members {
		var sum totals
		r.await("the results can be read", func() (err error) {
			sum, err = readTotals(m)
			return err
		})
		r.writes.expect(sum.conversions == r.ledger.conversions && sum.value == r.ledger.value, "%s: node %s has %d conversions worth %d, and %d worth %d were acknowledged",
			r.during(r.now()), m.name, sum.conversions, sum.value, r.ledger.conversions, r.ledger.value)
	}
}
