package hostbench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"pgregory.net/rapid"

	"github.com/gpu-acceptance/appliance/test/tier"
)

func meminfo(freeMiB int) *fstest.MapFile {
	return &fstest.MapFile{Data: fmt.Appendf(nil, "MemTotal: 67108864 kB\nMemAvailable: %d kB\n", freeMiB<<10)}
}

// smallHost has so little free memory that a test of most of it is quick.
func smallHost() fstest.MapFS { return fstest.MapFS{"proc/meminfo": meminfo(16)} }

// memtestEvents runs the test, and groups its lines by their event.
func memtestEvents(t *testing.T, m *memtest, args ...string) (map[string][]event, error) {
	t.Helper()
	var out bytes.Buffer
	err := execute(m, append([]string{"--seconds", "0.001"}, args...), &out)
	events := map[string][]event{}
	for line := range strings.Lines(out.String()) {
		var e event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		events[fmt.Sprint(e["event"])] = append(events[fmt.Sprint(e["event"])], e)
	}
	return events, err
}

func TestMemtestLocatesAFlippedBit(t *testing.T) {
	const words = 12 * mib / 8
	for i, index := range []int{0, blockWords + 1, blockWords - 2, words - 1} {
		bit, when := uint64(1)<<(21*i), i%2
		events, err := memtestEvents(t, &memtest{host: machine{smallHost()}, beforePass: func(pass int, all []uint64) {
			if pass == when {
				all[index] ^= bit
			}
		}}, "--seed", "9")
		if !errors.Is(err, ErrWrong) || len(events["fault"]) != 1 {
			t.Fatalf("word %d: %v, %v", index, err, events)
		}
		fault, result, want := events["fault"][0], events["result"][0], patternOf(9, when).at(index)
		if fault["offset"] != float64(8*index) || fault["expected"] != hex(want) || fault["got"] != hex(want^bit) ||
			result["wrong"] != 1.0 || result["bits"] != hex(bit) || result["bytes"] != 8.0*words {
			t.Errorf("word %d: %v", index, events)
		}
	}
}

func TestMemtestFindsStuckBitsAndCrossedAddresses(t *testing.T) {
	for name, damage := range map[string]func(words []uint64){
		"stuck at 0":          func(words []uint64) { words[77] &^= 1 << 5 },
		"stuck at 1":          func(words []uint64) { words[77] |= 1 << 5 },
		"a dead row":          func(words []uint64) { clear(words[1024:2048]) },
		"a dead address line": func(words []uint64) { copy(words[:blockWords], words[2*blockWords:]) },
	} {
		m := &memtest{host: machine{smallHost()}, beforePass: func(_ int, words []uint64) { damage(words) }}
		if events, err := memtestEvents(t, m); !errors.Is(err, ErrWrong) || len(events["fault"]) > mostFaults {
			t.Errorf("%s: %v, with %d faults printed", name, err, len(events["fault"]))
		}
	}
}

func TestPatterns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed, pair := rapid.Uint64().Draw(t, "seed"), rapid.IntRange(0, 50).Draw(t, "pair")
		index, other := rapid.IntRange(0, 1<<40).Draw(t, "index"), rapid.IntRange(0, 1<<40).Draw(t, "other")
		if patternOf(seed, 2*pair).at(index) != ^patternOf(seed, 2*pair+1).at(index) {
			t.Error("an odd pass is not the inverse of the one before")
		}
		first := patternOf(seed, 0)
		if index != other && first.at(index) == first.at(other) || first == patternOf(seed+1, 0) {
			t.Error("the first pattern does not depend on the address and the seed")
		}
	})
}

func TestMemtestFitsTheFreeMemory(t *testing.T) {
	const node = "sys/devices/system/node/node1/meminfo"
	for name, c := range map[string]struct {
		files map[string]string
		args  string
		mib   float64
	}{
		"the host":     {nil, "", 48},
		"two nodes":    {nil, "--processes 2", 24},
		"a load":       {nil, "--load", 32},
		"a large size": {nil, "--size 99999999999", 48},
		"its own node": {map[string]string{node: "Node 1 MemTotal: 99999 kB\nNode 1 MemFree: 16384 kB"}, "--node 1", 12},
		"a parent's v2 limit": {map[string]string{
			"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/memory.max": "max",
			"sys/fs/cgroup/a/memory.max": "33554432", "sys/fs/cgroup/a/memory.current": "16777216",
		}, "", 12},
		"memory.high": {map[string]string{
			"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "max", "sys/fs/cgroup/memory.high": "16777216",
		}, "", 12},
		"a v1 limit above the container": {map[string]string{
			"proc/self/cgroup": "4:memory:/docker/a", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712",
			"sys/fs/cgroup/memory/memory.stat": "hierarchical_memory_limit 16777216",
		}, "", 12},
	} {
		host := fstest.MapFS{"proc/meminfo": meminfo(64)}
		for file, text := range c.files {
			host[file] = &fstest.MapFile{Data: []byte(text)}
		}
		events, err := memtestEvents(t, &memtest{host: machine{host}}, strings.Fields(c.args)...)
		if err != nil || events["setup"][0]["taken_bytes"] != c.mib*mib || events["result"][0]["checked"] == 0.0 {
			t.Errorf("%s: %v, %v", name, err, events)
		}
	}
}

func TestMemtestTakesNothingThatIsNotKnownToBeFree(t *testing.T) {
	for want, m := range map[string]*memtest{
		"cannot be read":          {host: machine{fstest.MapFS{}}},
		"1 MiB of memory is free": {host: machine{fstest.MapFS{"proc/meminfo": meminfo(1)}}},
	} {
		if _, err := memtestEvents(t, m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMemtestSaysWhatWasNotInTheNodesDRAM(t *testing.T) {
	host := smallHost()
	host["sys/devices/system/node/node1/meminfo"] = &fstest.MapFile{Data: []byte("Node 1 MemTotal: 99999 kB")}
	host["proc/self/status"] = &fstest.MapFile{Data: []byte("VmSwap:\t    2048 kB\n")}
	host["proc/self/numa_maps"] = &fstest.MapFile{Data: []byte(
		"00400000 default file=/bin/appliance mapped=90 N0=90 kernelpagesize_kB=4\n" +
			"7f0000000000 bind:1 anon=3072 dirty=3072 N0=200 N1=2816 N10=56 kernelpagesize_kB=4\n")}
	events, err := memtestEvents(t, &memtest{host: machine{host}}, "--node", "1")
	if err != nil || events["result"][0]["swapped_bytes"] != 2.0*mib || events["result"][0]["elsewhere_bytes"] != 1.0*mib {
		t.Error(err, events)
	}
}

func FuzzNUMAMaps(f *testing.F) {
	f.Add("7f00 bind:1 anon=3 N0=2 N1=1 kernelpagesize_kB=4\n")
	f.Fuzz(func(t *testing.T, text string) {
		host := machine{fstest.MapFS{"proc/self/numa_maps": {Data: []byte(text)}}}
		if host.bytesOffNode(1) != 0 && !strings.Contains(text, "N") {
			t.Error("pages on no node were counted")
		}
	})
}

// limitedCgroup makes a memory cgroup below the test's own in version 1, or below the root in version 2.
func limitedCgroup(t *testing.T, limit int) string {
	t.Helper()
	parent, file := "/sys/fs/cgroup", "memory.max"
	own, _ := os.ReadFile("/proc/self/cgroup")
	if v1 := regexp.MustCompile(`(?m)^\d+:memory:(.*)$`).FindSubmatch(own); v1 != nil {
		parent, file = filepath.Join(parent, "memory", string(v1[1])), "memory.limit_in_bytes"
	}
	dir := filepath.Join(parent, fmt.Sprint("memtest-", os.Getpid()))
	err := os.Mkdir(dir, 0o700)
	if err == nil {
		t.Cleanup(func() { _ = os.Remove(dir) })
		err = os.WriteFile(filepath.Join(dir, file), []byte(strconv.Itoa(limit)), 0)
	}
	if err != nil {
		t.Skip("cannot make a memory cgroup here:", err)
	}
	return dir
}

// The test runs itself again inside the cgroup, where the kernel kills it if it takes too much.
func TestMemtestUnderARealLimit(t *testing.T) {
	const limit, inside = 256 * mib, "MEMTEST_INSIDE_CGROUP"
	if os.Getenv(inside) == "" {
		tier.Need(t, tier.Root)
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `echo $$ >"$1/cgroup.procs" && exec "$0" -test.run "$2"`,
			os.Args[0], limitedCgroup(t, limit), t.Name())
		cmd.Env = append(os.Environ(), inside+"=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	m := newMemtest()
	events, err := memtestEvents(t, m)
	if err != nil || events["result"][0]["bytes"].(float64) < limit/2 {
		t.Fatal(err, events)
	}

	free := m.host.available(-1, 1)
	held, err := takeRegion((free-reserveOf(free))/blockBytes, reserveOf(free),
		func() int64 { return m.host.available(-1, 1) })
	if err != nil {
		t.Fatal(err)
	}
	s := &sweeper{region: held, threads: 2, emit: func(e event) { t.Error(e) }}
	s.pass(patternOf(1, 0).fill, time.Time{})
	for pass := range 10 { // Another user takes 160 MiB in all.
		other, _, err := mapMemory(16 * mib)
		if err != nil {
			t.Fatal(err)
		}
		clear(other)
		time.Sleep(lookEvery)
		s.check(patternOf(1, pass), patternOf(1, pass+1), time.Time{})
	}
	if left := held.bytes(); left == 0 || left > limit-160*mib {
		t.Errorf("the test still holds %d MiB", left/mib)
	}
}
