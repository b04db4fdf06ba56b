package global

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/limits"
)

func TestALoneNodeKeepsAWholeWindowThoughRedisRoundsItsDemand(t *testing.T) {
	var s Store
	s.standing.Store(standingIn(census{nodes: 1, demand: 0.667}, 2.0/3))
	policy := limits.NewWindow(units.Rate{Count: 2, Period: time.Hour})
	if own := s.share(limits.Claim{Policy: &policy}, nil).Policy; own.Capacity != 2 || own.Period != policy.Period {
		t.Errorf("its share of %v is %v", &policy, own)
	}
}
