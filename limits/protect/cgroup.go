package protect

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// container is the tightest limits of the process's control groups and their ancestors. Each is 0 if there is none,
// as on a system without control groups.
type container struct {
	cores  float64
	memory int64
	// quotaDir is the group that sets cores.
	quotaDir string
}

// noMemoryLimit is under the figure by which version 1 says that there is none.
const noMemoryLimit = 1 << 60

func findContainer(root fs.FS) (c container) {
	for _, dir := range groupDirs(root, "cpu") {
		quota := slices.Concat(words(root, dir, "cpu.max"), words(root, dir, "cpu.cfs_quota_us"), words(root, dir, "cpu.cfs_period_us"))
		if len(quota) != 2 || positive(quota[1]) == 0 {
			continue
		}
		if cores := tighter(c.cores, positive(quota[0])/positive(quota[1])); cores != c.cores {
			c.cores, c.quotaDir = cores, dir
		}
	}
	for _, dir := range groupDirs(root, "memory") {
		for _, limit := range slices.Concat(words(root, dir, "memory.max"), words(root, dir, "memory.high"), words(root, dir, "memory.limit_in_bytes")) {
			if bytes := positive(limit); bytes < noMemoryLimit {
				c.memory = tighter(c.memory, int64(bytes))
			}
		}
	}
	return c
}

// throttling returns how many periods of the quota have passed, and in how many it ran out.
func (c container) throttling(root fs.FS) (periods, throttled float64) {
	if c.quotaDir == "" {
		return 0, 0
	}
	for pair := range slices.Chunk(words(root, c.quotaDir, "cpu.stat"), 2) {
		switch value := positive(pair[len(pair)-1]); pair[0] {
		case "nr_periods":
			periods = value
		case "nr_throttled":
			throttled = value
		}
	}
	return periods, throttled
}

// groupDirs returns the folders of the process's group for a controller, and of the ancestors that it can see.
func groupDirs(root fs.FS, controller string) (dirs []string) {
	group, version1 := ownGroup(root, controller)
	mounts, _ := fs.ReadFile(root, "proc/self/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		if version1 && (system[0] != "cgroup" || !lists(system[2], controller)) || !version1 && system[0] != "cgroup2" {
			continue
		}
		// A container may have only its own part of the tree mounted.
		below, within := strings.CutPrefix(group+"/", strings.TrimSuffix(mount[3], "/")+"/")
		if !within {
			below = ""
		}
		for below = path.Clean("/" + below); ; below = path.Dir(below) {
			if dirs = append(dirs, path.Join(".", mount[4], below)); below == "/" {
				break
			}
		}
	}
	return dirs
}

func ownGroup(root fs.FS, controller string) (group string, version1 bool) {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		switch parts := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(parts) < 3:
		case lists(parts[1], controller):
			return parts[2], true
		case parts[1] == "":
			group = parts[2]
		}
	}
	return group, false
}

func lists(list, word string) bool { return slices.Contains(strings.Split(list, ","), word) }

// words returns nothing for a file that is not there, as those of the other version are not.
func words(root fs.FS, dir, name string) []string {
	content, _ := fs.ReadFile(root, path.Join(dir, name))
	return strings.Fields(string(content))
}

// positive reads "max" and -1, which mean no limit, as 0.
func positive(word string) float64 {
	value, _ := strconv.ParseFloat(word, 64)
	return max(0, value)
}

// tighter returns the lower of two limits, where zero is no limit.
func tighter[T int64 | float64](a, b T) T {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
