package canary

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
)

// GroupHeader tells an upstream the user's groups, as EXPERIMENT=GROUP with commas between.
const GroupHeader = "X-Ab-Group"

// The most experiments that an upstream can have, and groups that an experiment can.
const MaxExperiments, MaxGroups = 8, 16

// Experiment is an entry of `experiments`.
type Experiment struct {
	Groups  Weights `yaml:"groups" doc:"Relative shares of users, by group."`
	Control string  `yaml:"control" doc:"The group that the others are compared with. Default: control."`
}

func (e Experiment) control() string { return cmp.Or(e.Control, "control") }

// validTag is narrower than other names, because it travels in a header.
var validTag = regexp.MustCompile(`^[A-Za-z0-9_.+-]+$`)

// CheckTag reports a key that cannot name a release, an experiment or a group.
func CheckTag(at *check.Field, kind string) {
	if !validTag.MatchString(at.Name()) {
		at.KeyErrorf("%s cannot go in a header; name %s with ASCII letters, digits and . _ + -", check.Quote(at.Name()), kind)
	}
}

func (e Experiment) check(at *check.Field) {
	at.CheckName()
	CheckTag(at, "an experiment")
	groups := at.Key("groups")
	if !at.Require("groups", "{ control: 50, new: 50 }") {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(e.Groups)) {
		groups.Key(name).CheckName()
		CheckTag(groups.Key(name), "a group")
	}
	if len(e.Groups) < 2 || len(e.Groups) > MaxGroups {
		groups.Errorf("needs from 2 to %d groups", MaxGroups)
		return
	}
	e.Groups.check(groups, "group")
	e.Groups.checkPercentages(groups)
	if _, found := e.Groups[e.control()]; found {
		return
	}
	if at.Require("control", slices.Min(slices.Collect(maps.Keys(e.Groups)))) {
		at.Key("control").NoSuch("group", e.Control, maps.Keys(e.Groups))
	}
}

type experiment struct {
	name  string
	split *record.Split
}

func newExperiments(settings map[string]Experiment) (all []experiment) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		all = append(all, experiment{name, &record.Split{Control: settings[name].control(), Shares: settings[name].Groups.Shares()}})
	}
	return all
}

// group is salted with the experiment's name alone. It is independent of the release and of other experiments, and the
// same at every upstream that has the experiment.
func (e experiment) group(user record.User) record.ABGroup {
	return record.ABGroup{Experiment: e.name, Group: draw(e.split.Shares, selector.NewKey("experiment:"+e.name, string(user.Key[:]))), Split: e.split}
}

// announceGroups replaces what the caller sent, also under the spellings that CGI-style servers read as the same.
func announceGroups(groups []record.ABGroup, header http.Header) {
	if len(groups) == 0 {
		return
	}
	maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.EqualFold(selector.Dashed(name), GroupHeader) })
	members := make([]string, len(groups))
	for i, g := range groups {
		members[i] = g.Experiment + "=" + g.Group
	}
	header.Set(GroupHeader, strings.Join(members, ", "))
}
