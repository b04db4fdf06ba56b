package protect

import (
	"math"
	"testing"
	"testing/fstest"
	"time"
)

func TestAContainersLimitsAreTheTightestThatItCanSee(t *testing.T) {
	const version2 = "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
	for name, c := range map[string]struct {
		files              map[string]string
		cores              float64
		memory             int64
		periods, throttled float64
	}{
		"no control groups": {},
		"version 2, in its own namespace": {map[string]string{
			"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": version2,
			"sys/fs/cgroup/cpu.max": "50000 100000\n", "sys/fs/cgroup/memory.max": "4096\n", "sys/fs/cgroup/memory.high": "max\n",
			"sys/fs/cgroup/cpu.stat": "usage_usec 9\nnr_periods 40\nnr_throttled 30\n",
		}, 0.5, 4096, 40, 30},
		"version 2, limited by an ancestor": {map[string]string{
			"proc/self/cgroup": "0::/pod/app\n", "proc/self/mountinfo": version2,
			"sys/fs/cgroup/pod/app/cpu.max": "max 100000\n", "sys/fs/cgroup/pod/app/memory.max": "8192\n", "sys/fs/cgroup/pod/app/cpu.stat": "nr_periods 0\n",
			"sys/fs/cgroup/pod/cpu.max": "200000 100000\n", "sys/fs/cgroup/pod/memory.high": "2048\n", "sys/fs/cgroup/pod/cpu.stat": "nr_periods 7\nnr_throttled 1\n",
		}, 2, 2048, 7, 1},
		"version 1, with only its own part mounted": {map[string]string{
			"proc/self/cgroup": "5:cpuset:/other\n4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n",
			"proc/self/mountinfo": "31 25 0:27 /docker/a /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n" +
				"32 25 0:28 /docker/a /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "150000\n", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.stat": "nr_periods 5\nnr_throttled 2\nthrottled_time 9\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "1024\n",
		}, 1.5, 1024, 5, 2},
		"version 1, without limits": {files: map[string]string{
			"proc/self/cgroup":        "2:cpu,memory:/\n",
			"proc/self/mountinfo":     "31 25 0:27 / /cgroup rw - cgroup cgroup rw,cpu,memory\n",
			"cgroup/cpu.cfs_quota_us": "-1\n", "cgroup/cpu.cfs_period_us": "100000\n", "cgroup/memory.limit_in_bytes": "9223372036854771712\n",
		}},
	} {
		root := fstest.MapFS{}
		for path, content := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(content)}
		}
		got := findContainer(root)
		if periods, throttled := got.throttling(root); got.cores != c.cores || got.memory != c.memory || periods != c.periods || throttled != c.throttled {
			t.Errorf("%s: %+v, throttled in %v of %v periods", name, got, throttled, periods)
		}
	}
}

func TestCPUIsAShareOfTheQuota(t *testing.T) {
	load, from := Load{Cores: 0.5}, totals{}
	for range 20 {
		to := totals{at: from.at.Add(readEvery), cpu: from.cpu + 100*time.Millisecond, periods: from.periods + 2, throttled: from.throttled + 1}
		load, from = load.after(from, to), to
	}
	if math.Abs(load.CPU-1) > 0.01 || math.Abs(load.Throttled-0.5) > 0.01 {
		t.Errorf("%+v", load)
	}
}

func TestGarbageCountsTowardAContainersLimitButNotTowardGOMEMLIMIT(t *testing.T) {
	for _, c := range []struct{ soft, hard, used, limit int64 }{
		{math.MaxInt64, 0, 900, 0}, {math.MaxInt64, 1000, 900, 1000}, {2000, 1000, 900, 1000}, {950, 1000, 400, 950}, {950, 0, 400, 950},
	} {
		h := heap{mapped: 1200, released: 300, free: 100, objects: 700, live: 300, softLimit: c.soft}
		if used, limit := h.against(c.hard); used != c.used || limit != c.limit {
			t.Errorf("%+v: got %d of %d", c, used, limit)
		}
	}
}
