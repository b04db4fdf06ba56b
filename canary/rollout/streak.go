package rollout

import "slices"

const (
	fatalStreak = 25
	// streakUsers must share a streak, unless the candidate has fewer, so that one caller's retries are not enough.
	streakUsers = 3
	// streakWitnesses is how many requests the baseline must have served meanwhile.
	streakWitnesses = 3
)

// streak is the candidate's failures since it last served a request. It sees what counting users cannot: a release that
// dies once most users have seen some error, and one that has too few users for a test.
type streak struct {
	Failures int      `json:"failures,omitempty"`
	Users    []uint64 `json:"users,omitempty"`
	// These are the baseline's requests meanwhile, which tell an outage of both from one of the candidate.
	BaselineServed int `json:"baseline_served,omitempty"`
	BaselineFailed int `json:"baseline_failed,omitempty"`
}

func (s *streak) extend(more streak) {
	s.Failures, s.BaselineServed, s.BaselineFailed = s.Failures+more.Failures, s.BaselineServed+more.BaselineServed, s.BaselineFailed+more.BaselineFailed
	for _, lot := range more.Users {
		if len(s.Users) < streakUsers && !slices.Contains(s.Users, lot) {
			s.Users = append(s.Users, lot)
		}
	}
}

func (s *streak) fatal(candidateUsers int) bool {
	return s.Failures >= fatalStreak && len(s.Users) >= min(streakUsers, candidateUsers) &&
		s.BaselineServed >= streakWitnesses && s.BaselineServed > s.BaselineFailed
}
