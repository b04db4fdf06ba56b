package limits

import (
	"fmt"

	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/record"
)

// guessedPart is the most of a budget, as one in so many, that is set aside for output that has no cap.
const guessedPart = 8

// reserve prices a call by its forecast. A guess at its output never makes it too large for the budget. It sets aside at
// least one, since only a charge that was made can be corrected.
func (c *charge) reserve(facts *expression.Facts) {
	forecast, most := facts.Request.Forecast, c.Policy.MaxCost()
	least, valid, known := c.rule.Cost.ofCall(facts, forecast.Least, c.Policy.Unit)
	likely, _, _ := c.rule.Cost.ofCall(facts, forecast.Likely, c.Policy.Unit)
	switch c.Cost, c.badCost, c.facts = max(1, least, min(likely, least+most/guessedPart, most)), !valid, facts; {
	case !known:
		c.reason = record.UnpricedModel
	case c.Cost > most:
		c.reason = record.NeverFits
	}
}

// settle corrects the reservation to what the call used. Where that is not known, the reservation stands.
func (c *charge) settle(call *record.LLM) {
	var cost int64
	switch call.MeteredBy {
	case record.Refunded:
	case record.Reported, record.Estimated:
		var known bool
		if cost, _, known = c.rule.Cost.ofCall(c.facts, call.Tokens, c.Policy.Unit); !known {
			return
		}
	default:
		return
	}
	if cost != c.Cost {
		c.grant.Correct(cost - c.Cost)
	}
}

// detail tells a caller what to change in a call that no wait will let in.
func (c *charge) detail() string {
	if c.reason != record.NeverFits {
		return ""
	}
	unit := c.Policy.Unit
	return fmt.Sprintf("The call may use %s, and its budget never admits more than %s at once. Shorten the prompt, or lower the cap on output.",
		unit.Text(float64(c.Cost)), unit.Text(float64(c.Policy.MaxCost())))
}
