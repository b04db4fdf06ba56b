package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"
)

var (
	profileName = flag.String("chaos", "", "run with this profile: full or short")
	givenSeed   = flag.Uint64("chaos.seed", 0, "decides the order of the faults, their victims and the load")
	length      = flag.Duration("chaos.length", 0, "go on for this long, after each fault has had one turn")
	pattern     = flag.String("chaos.faults", "", "only the faults whose names match")
	logFolder   = flag.String("chaos.logs", "", "leave the servers' logs in this folder")
	mayMount    = flag.Bool("chaos.mount", true, "put each data_dir on a tmpfs, if that is allowed")
)

// profile is how hard a run is.
type profile struct {
	// seed is random if it is 0.
	seed uint64
	// hold is the least time for which a fault lasts.
	hold time.Duration
	// period is that of the rate limits. The load and the writes are in proportion to their rates.
	period time.Duration
	// brief leaves out the faults, and the parts of faults, that take long.
	brief bool
}

var profiles = map[string]profile{
	"full":  {hold: 6 * time.Second, period: time.Second},
	"short": {seed: 1, hold: 1500 * time.Millisecond, period: 3 * time.Second, brief: true},
}

func TestChaos(t *testing.T) {
	if *profileName == "" {
		t.Skip("`make chaos` runs it")
	}
	p, found := profiles[*profileName]
	names, err := regexp.Compile(*pattern)
	if !found || err != nil {
		t.Fatalf("-chaos takes full or short, and -chaos.faults a regular expression (%v)", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !names.MatchString(f.name) || p.brief && f.long && *pattern == "" })
	if len(chosen) == 0 {
		t.Fatalf("no fault's name matches %q", *pattern)
	}
	p.seed = cmp.Or(*givenSeed, p.seed, 1+rand.Uint64N(1e9))
	title := fmt.Sprintf("%s run of %d faults, SEED=%d LENGTH=%s", *profileName, len(chosen), p.seed, *length)
	fmt.Println(title)

	// The checks are tests apart from the run, so that one that fails is not buried under every server's log.
	r := &run{profile: p, began: time.Now(), choices: p.random("faults")}
	finished := t.Run("run", func(t *testing.T) {
		r.start(t)
		r.play(chosen, *length)
	})
	r.checkRequests()
	r.checkRates()
	r.checkPlaces()
	fmt.Printf("\n%s: %s\n", title, r.now().Round(time.Second))
	r.printCosts()
	r.printResources()
	for _, c := range []*check{&r.requests, &r.limits, &r.writes, &r.resources} {
		t.Run(c.name, func(t *testing.T) { c.report(t, finished) })
	}
}
