package hostbench

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/gpu-acceptance/appliance/internal/hostbench/simd"
)

// wrongLines runs a benchmark that has a fault planted in it, and returns the lines that report one.
func wrongLines(t *testing.T, b benchmark, args ...string) (lines []string) {
	t.Helper()
	var out bytes.Buffer
	if err := execute(b, append(args, "--seconds", "0.01"), &out); !errors.Is(err, ErrWrong) {
		t.Fatalf("got %v, want ErrWrong:\n%s", err, &out)
	}
	if !strings.HasSuffix(out.String(), `{"event":"end"}`+"\n") {
		t.Errorf("no end marker:\n%s", &out)
	}
	for line := range strings.Lines(out.String()) {
		if result := new(struct{ Wrong int64 }); json.Unmarshal([]byte(line), result) == nil && result.Wrong != 0 {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestMemoryFindsOneFlippedBitInEachKernel(t *testing.T) {
	for i, good := range streamKernels(simd.Units()[0]) {
		kernels := streamKernels(simd.Units()[0])
		var victim atomic.Pointer[float64]
		kernels[i].loops = []loop{func(a, b, c []float64) {
			good.loops[0](a, b, c)
			cell := &[][]float64{a, b, c}[good.array][len(a)-1]
			victim.CompareAndSwap(nil, cell)
			if victim.Load() == cell {
				*cell = math.Float64frombits(math.Float64bits(*cell) ^ 1)
			}
		}}
		first := wrongLines(t, &memory{kernels: kernels}, "--size", "1048584")[0]
		if !strings.Contains(first, `"kernel":"`+good.name) || !strings.Contains(first, `"wrong":1}`) {
			t.Errorf("%s: %s", good.name, first)
		}
	}
}

// faulty corrupts the first write to a connection.
type faulty struct {
	net.Conn
	spoil func([]byte) []byte
}

func (f *faulty) Write(p []byte) (int, error) {
	data := p
	if f.spoil != nil {
		data, f.spoil = f.spoil(bytes.Clone(p)), nil
	}
	_, err := f.Conn.Write(data)
	return len(p), err
}

func TestTCPFindsOneChangedByte(t *testing.T) {
	lines := wrongLines(t, &tcp{connect: func() (net.Conn, net.Conn, error) {
		near, far, err := loopback()
		return &faulty{near, func(p []byte) []byte { p[20] ^= 4; return p }}, far, err
	}})
	if len(lines) != 2 || strings.Count(strings.Join(lines, ""), `"wrong":1}`) != 2 {
		t.Error(lines)
	}
}

func TestTCPFindsLostBytes(t *testing.T) {
	near, far, err := loopback()
	if err != nil {
		t.Fatal(err)
	}
	defer far.Close()
	result, err := throughput(common{seconds: 1e-9}, &faulty{near, func(p []byte) []byte { return p[:len(p)-1] }}, far)
	if err != nil || result["wrong"] == int64(0) {
		t.Error(result, err)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"":                               "name a host benchmark",
		"disk":                           "--device",
		"tcp --port 1":                   "-port",
		"tcp extra":                      "no flag",
		"tcp --seconds NaN":              "out of range",
		"gemm --n 100":                   "multiple of 64",
		"memory --size 12":               "--size",
		"memory --processes 0":           "--processes",
		"memory --size 9007199254740992": "do not fit",
	} {
		var out bytes.Buffer
		if err := Main(strings.Fields(args), &out); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(out.String(), `"end"`) {
			t.Errorf("%q: got %v, want %q\n%s", args, err, want, &out)
		}
	}
}

func fakeMachine(files ...map[string]string) machine {
	root := fstest.MapFS{}
	for _, some := range files {
		for name, data := range some {
			root[name] = &fstest.MapFile{Data: []byte(data + "\n")}
		}
	}
	return machine{root}
}

func TestAvailableIsTheTightestBound(t *testing.T) {
	host := map[string]string{"proc/meminfo": "MemTotal: 9000 kB\nMemAvailable: 8000 kB"}
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"the host's, shared": {nil, 4000 << 10},
		"the node's":         {map[string]string{"sys/devices/system/node/node1/meminfo": "Node 1 MemFree: 100 kB\nNode 1 Inactive(file): 50 kB"}, 150 << 10},
		"a parent cgroup's": {map[string]string{
			"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/memory.max": "max",
			"sys/fs/cgroup/a/memory.max": "1000", "sys/fs/cgroup/a/memory.current": "500", "sys/fs/cgroup/a/memory.stat": "anon 400\ninactive_file 100",
		}, 300},
		"a v1 container's": {map[string]string{
			"proc/self/cgroup": "5:cpu:/docker/1\n4:memory:/docker/1", "sys/fs/cgroup/memory/memory.limit_in_bytes": "2000",
		}, 1000},
	} {
		if got := fakeMachine(host, c.files).available(1, 2); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestEachLastLevelCacheCountsOnce(t *testing.T) {
	files := map[string]string{}
	for cpu, sharers := range []string{"0-1", "0-1", "2-3", "2-3", "4-5"} {
		dir := fmt.Sprintf("sys/devices/system/cpu/cpu%d/cache/", cpu)
		files[dir+"index0/size"], files[dir+"index0/shared_cpu_list"] = "48K", fmt.Sprint(cpu)
		files[dir+"index3/size"], files[dir+"index3/shared_cpu_list"] = "32768K", sharers
	}
	if got := fakeMachine(files).cacheBytes([]int{0, 1, 2, 3}); got != 64*mib {
		t.Errorf("got %d MiB, want 64", got/mib)
	}
}

func TestArraysOutgrowTheCacheWithinFreeMemory(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" && seed.Set("1") != nil {
		t.Fatal("the seed cannot be set")
	}
	rapid.Check(t, func(t *rapid.T) {
		cache, free := rapid.Int64Range(0, 1<<31).Draw(t, "cache"), rapid.Int64Range(6*mib, 1<<42).Draw(t, "free")
		size, err := arrayBytes(0, cache, free)
		if err != nil || 3*size > free/2 || size < min(4*cache, free/6) {
			t.Fatal(size, err)
		}
	})
}

func TestOnlyANodesOnlineCPUsAreCounted(t *testing.T) {
	const node = "sys/devices/system/node/"
	m := machine{fstest.MapFS{
		node + "node1/cpu4/topology/core_id": {}, node + "node1/cpu15/topology/core_id": {}, node + "node1/cpu5/online": {},
		node + "node1/cpulist": {}, node + "node0/cpu0/topology/core_id": {},
	}}
	if own, none := m.nodeCPUs(1), m.nodeCPUs(-1); own != 2 || none != 0 {
		t.Errorf("node 1 has %d CPUs, and no node %d", own, none)
	}
}
