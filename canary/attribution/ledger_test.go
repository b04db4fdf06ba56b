package attribution

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/testkit"
)

var stable, next = split("stable", 0.5), split("next", 0.5)

func TestAConversionIsCreditedOnceToTheFirstExposure(t *testing.T) {
	first, later, purchase := exposed(split("stable", 0.1), 0, 1), exposed(next, time.Minute, 1), bought(1, 1, 10, 2*time.Minute)
	for name, order := range map[string][]facts{
		"in order":                     {first, later, purchase},
		"duplicated":                   {first, first, purchase, later, purchase},
		"ahead of the exposure":        {purchase, purchase, first, later},
		"the first exposure held back": {later, purchase, first},
	} {
		t.Run(name, func(t *testing.T) {
			u := ledgerOf(order...).shop()
			expectArms(t, u.Comparisons[0], outcome{1, 1, 10}, outcome{})
			expect(t, "saw both", u.Comparisons[0].Health.SawBoth, 1)
			expect(t, "credited and unmatched", [2]int64{u.Health.Credited, u.Health.Unmatched}, [2]int64{1, 0})
		})
	}
}

func TestTheRateIsByUserAndTheValueAddsUp(t *testing.T) {
	c := ledgerOf(exposed(stable, 0, 1, 2), bought(1, 1, 10, 0), bought(1, 2, 10, 0), bought(1, 3, -4, 0)).shop().Comparisons[0]
	expect(t, "the goal", c.Arms[0].Goals[0], GoalResult{Goal: "purchase", Converted: 1, Conversions: 3, Rate: 0.5, Value: 16, ValuePerUser: 8})
}

func TestOnlyAConversionJustAheadOfAnExposureIsItsEffect(t *testing.T) {
	conversions := []facts{bought(1, 1, 1, -lead), bought(2, 2, 2, -lead-time.Second)}
	for _, l := range []*ledger{ledgerOf(conversions...).store(0, exposed(stable, 0, 1, 2)), ledgerOf(exposed(stable, 0, 1, 2)).store(0, conversions...)} {
		expectArms(t, l.shop().Comparisons[0], outcome{2, 1, 1}, outcome{})
		expect(t, "unmatched", l.shop().Health.Unmatched, 1)
	}
}

func TestAConversionAheadReachesEveryComparisonOfTheRequest(t *testing.T) {
	group := place{Upstream: "shop", Experiment: "button", Group: &draw{"red", "control", map[string]float64{"control": 0.5, "red": 0.5}}}
	both := group
	both.Release = stable.Release
	u := ledgerOf(bought(1, 1, 5, 0), exposed(both, time.Second, 1), exposed(group, time.Second, 1), exposed(stable, time.Second, 1)).shop()
	expectArms(t, u.Comparisons[0], outcome{1, 1, 5}, outcome{})
	expectArms(t, u.Comparisons[1], outcome{}, outcome{1, 1, 5})
	expectArms(t, u.Comparisons[2], outcome{}, outcome{}, outcome{}, outcome{1, 1, 5})
	expect(t, "the arm of both", u.Comparisons[2].Arms[3].Name, "stable/red")
	expect(t, "credited", u.Health.Credited, 1)
}

func TestANewRolloutStartsWithoutWhatCameBefore(t *testing.T) {
	old, fresh := inRollout("a", stable), inRollout("b", next)
	// The second purchase overtakes the exposure that led to it.
	u := ledgerOf(exposed(old, 0, 1), bought(1, 1, 1, time.Second), bought(1, 2, 10, 3*time.Second), exposed(fresh, 2*time.Second, 1)).shop()
	expect(t, "the current rollout", u.Comparisons[0].Rollout, "b")
	expect(t, "the earlier is current", u.Comparisons[1].Current, false)
	expectArms(t, u.Comparisons[0], outcome{}, outcome{1, 1, 10})
	expectArms(t, u.Comparisons[1], outcome{1, 1, 11}, outcome{})
}

func TestAConversionByRequestWaitsForTheNodeThatServedIt(t *testing.T) {
	byRequest, resolved := bought(0, 1, 7, 0), facts{Requests: []resolution{{Request: 99, User: 1}}}
	byRequest.Conversions[0].Request = 99
	l := ledgerOf(exposed(stable, 0, 1), byRequest, byRequest)
	expect(t, "unmatched", l.shop().Health.Unmatched, 1)
	l.store(0, resolved, resolved, byRequest, bought(1, 1, 7, 0))
	expectArms(t, l.shop().Comparisons[0], outcome{1, 1, 7}, outcome{})
	expect(t, "duplicates and unmatched", [2]int64{l.shop().Health.Duplicates, l.shop().Health.Unmatched}, [2]int64{3, 0})
}

func TestNeitherOrderNorACheckpointChangesTheResults(t *testing.T) {
	for seed, random := range testkit.Random(20, 500) {
		var all []facts
		for i := range 200 {
			user, when := hash(1+random.IntN(60)), time.Duration(i)*time.Second
			if random.IntN(2) == 0 {
				all = append(all, exposed(split([]string{"stable", "next"}[random.IntN(2)], []float64{0.25, 0.5}[i/100]), when, user))
			} else {
				purchase := bought(user, hash(i+1), float64(random.IntN(50)), when)
				all = append(all, purchase, purchase)
			}
		}
		figures := func(l *ledger) string {
			u := l.shop()
			c := u.Comparisons[0]
			for _, arm := range c.Arms {
				arm.Goals[0].RateEffect, arm.Goals[0].ValueEffect = nil, nil // their last digit depends on the order of the strata
			}
			text, _ := json.Marshal([]any{u.Health, c.Arms, c.Health.SawBoth, c.Strata, l.Entries})
			return string(text)
		}
		want := figures(ledgerOf(all...))
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		cut := random.IntN(len(all))
		content, err := ledgerOf(all[:cut]...).encode()
		must(t, err)
		restored, err := decodeLedger(content, standardBounds)
		must(t, err)
		if got := figures(restored.store(0, all[cut:]...)); got != want {
			t.Fatalf("seed %d:\n%s\nwant\n%s", seed, got, want)
		}
	}
}

func TestAnEventThatIsSentAgainCountsOnce(t *testing.T) {
	body, err := json.Marshal(broker.Event[facts]{Source: "a", Serial: 1, Data: facts{Retention: 3600, Traffic: []traffic{{place: stable, counts: counts{Requests: 5}}}}})
	must(t, err)
	l := newLedger(standardBounds)
	for i, body := range [][]byte{body, body, []byte("not an event")} {
		l.fold(broker.Stored{Sequence: uint64(i + 1), Time: epoch, Body: body})
	}
	expect(t, "requests", l.shop().Comparisons[0].Arms[0].Requests, 5)
	expect(t, "dropped", l.Dropped, 1)
}

func TestUsersAreForgottenAndTheFiguresStay(t *testing.T) {
	l := ledgerOf(exposed(stable, 0, 1, 2)).store(6*day, bought(1, 1, 3, 6*day))
	expect(t, "overdue", l.overdue(epoch.Add(quietFor), defaultRetention), true)
	l.store(quietFor, bought(2, 2, 3, quietFor))
	c := l.shop().Comparisons[0]
	expectArms(t, c, outcome{2, 1, 3}, outcome{})
	expect(t, "closed, with no entries", c.Closed != nil && l.Entries == 0, true)

	busy := ledgerOf()
	for when := time.Duration(0); when <= defaultRetention; when += day {
		busy.store(when, exposed(stable, when, hash(1+when/day)))
	}
	expectArms(t, busy.shop().Comparisons[0], outcome{users: 1}, outcome{})
	expect(t, "the users of the one that closed", busy.shop().Comparisons[1].Arms[0].Users, 90)
}

func TestAFullLedgerTurnsAwayBothArmsAlikeUntilThereIsRoom(t *testing.T) {
	l := newLedger(bounds{Entries: 100, AllEntries: 161, Keys: 10, Held: 10})
	l.store(0, exposed(stable, 0, usersFrom(1, 80)...), exposed(next, 0, usersFrom(101, 80)...))
	l.store(time.Second, exposed(stable, time.Second, 500), bought(1, 1, 1, time.Second), bought(2, 2, 1, time.Second))
	c := l.shop().Comparisons[0]
	expectArms(t, c, outcome{80, 1, 1}, outcome{users: 80})
	expect(t, "turned away and dropped", [2]int64{c.Health.TurnedAway, c.Health.Dropped}, [2]int64{1, 1})

	l.store(2*time.Hour, exposed(inRollout("b", stable), 2*time.Hour, 500))
	expectArms(t, l.shop().Comparisons[0], outcome{users: 1}, outcome{})
}

func TestWhatCallersSendIsBounded(t *testing.T) {
	l := newLedger(bounds{Entries: 100, AllEntries: 100, Keys: 10, Held: 10})
	for i := range 1000 {
		unknown := bought(hash(i%2*i), hash(i+1), 1, 0)
		unknown.Conversions[0].Request = hash(i + 1)
		l.store(0, unknown, exposed(inRollout(string(rune('A'+i)), stable), 0))
	}
	expect(t, "held", [2]int{len(l.Held), len(l.byUser) + len(l.byRequest)}, [2]int{10, 10})
	expect(t, "keys", len(l.Keys.Young)+len(l.Keys.Old), 20)
	expect(t, "comparisons", len(l.shop().Comparisons), maxComparisons)
	expect(t, "unmatched", l.shop().Health.Unmatched, 1000)
}

func TestBadHealthWithholdsTheVerdict(t *testing.T) {
	sales := func(l *ledger) Verdict {
		for _, user := range usersFrom(5001, 200) {
			l.store(0, bought(user, 1, 0, 0))
		}
		return l.shop().Comparisons[0].Arms[1].Goals[0].RateEffect.Verdict
	}
	even := func() *ledger {
		return ledgerOf(exposed(stable, 0, usersFrom(1, 1000)...), exposed(next, 0, usersFrom(5001, 1000)...))
	}
	expect(t, "sound", sales(even()), Higher)
	expect(t, "skewed", sales(even().store(0, exposed(stable, 0, usersFrom(2000, 300)...))), Withheld)
	expect(t, "lossy", sales(even().store(0, facts{Traffic: []traffic{{place: place{Upstream: "shop"}, counts: counts{Dropped: 21}}}})), Withheld)
}
