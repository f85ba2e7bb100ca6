package hostbench

import (
	"fmt"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
)

// machine reads /proc and /sys under a root.
type machine struct{ root fs.FS }

func (m machine) read(name string) string {
	data, _ := fs.ReadFile(m.root, name) // Callers take "" for unknown.
	return strings.TrimSpace(string(data))
}

// field returns the number that follows a word in a file such as meminfo.
func (m machine) field(name, key string) (int64, bool) {
	words := strings.Fields(m.read(name))
	for i := 1; i < len(words); i++ {
		if words[i-1] == key {
			value, err := strconv.ParseInt(words[i], 10, 64)
			return value, err == nil
		}
	}
	return 0, false
}

// cacheBytes sums the last-level caches of the given CPUs. It is 0 if they are unknown.
func (m machine) cacheBytes(cpus []int) int64 {
	var total int64
	counted := map[string]bool{}
	for _, cpu := range cpus {
		caches, _ := fs.Glob(m.root, fmt.Sprintf("sys/devices/system/cpu/cpu%d/cache/index*", cpu))
		var largest int64
		var sharers string
		for _, cache := range caches {
			if kib, _ := strconv.ParseInt(strings.TrimSuffix(m.read(cache+"/size"), "K"), 10, 32); kib<<10 > largest {
				largest, sharers = kib<<10, m.read(cache+"/shared_cpu_list")
			}
		}
		if !counted[sharers] {
			counted[sharers] = true
			total += largest
		}
	}
	return total
}

// nodeCPUs counts a NUMA node's online CPUs, whether or not this process may use them. It is 0 if they are unknown.
func (m machine) nodeCPUs(node int) int {
	online, _ := fs.Glob(m.root, fmt.Sprintf("sys/devices/system/node/node%d/cpu[0-9]*/topology", node))
	return len(online)
}

// available is the memory that this process can have without swapping or being
// killed, if it is one of several like it, each on a NUMA node of its own (-1 for none).
func (m machine) available(node, processes int) int64 {
	shared := m.cgroupRoom()
	if kib, ok := m.field("proc/meminfo", "MemAvailable:"); ok {
		shared = min(shared, kib<<10)
	}
	room := shared / int64(processes)
	meminfo := fmt.Sprintf("sys/devices/system/node/node%d/meminfo", node)
	if free, ok := m.field(meminfo, "MemFree:"); ok {
		active, _ := m.field(meminfo, "Active(file):")
		inactive, _ := m.field(meminfo, "Inactive(file):")
		room = min(room, (free+active+inactive)<<10)
	}
	return max(room, 0)
}

// cgroupRoom is the least room under the limit of any cgroup above this process.
func (m machine) cgroupRoom() int64 {
	room := int64(math.MaxInt64)
	for line := range strings.Lines(m.read("proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) != 3 {
			continue
		}
		mount, limitFile, usageFile, prefix := "sys/fs/cgroup", "memory.max", "memory.current", ""
		if strings.Contains(parts[1], "memory") { // cgroup v1
			mount, prefix = "sys/fs/cgroup/memory", "total_"
			limitFile, usageFile = "memory.limit_in_bytes", "memory.usage_in_bytes"
		} else if parts[1] != "" {
			continue
		}
		for group := path.Clean("/" + parts[2]); ; group = path.Dir(group) {
			dir := path.Join(mount, group)
			if limit, limited := m.cgroupLimit(dir, limitFile); limited {
				used, _ := strconv.ParseInt(m.read(dir+"/"+usageFile), 10, 64)
				active, _ := m.field(dir+"/memory.stat", prefix+"active_file")
				inactive, _ := m.field(dir+"/memory.stat", prefix+"inactive_file")
				room = min(room, limit-max(used-active-inactive, 0))
			}
			if group == "/" {
				break
			}
		}
	}
	return room
}

// cgroupLimit also counts version 2's memory.high, past which a group is stalled and swapped,
// and version 1's limit from the groups above, which a container cannot see.
func (m machine) cgroupLimit(dir, limitFile string) (int64, bool) {
	limit, limited := m.field(dir+"/memory.stat", "hierarchical_memory_limit")
	for _, name := range []string{limitFile, "memory.high"} {
		if n, err := strconv.ParseInt(m.read(dir+"/"+name), 10, 64); err == nil && (!limited || n < limit) {
			limit, limited = n, true
		}
	}
	return limit, limited
}
