package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// gemm numbers the CPUs as the rig does. A planted wrong result falls on the last core of its NUMA node.
func gemm(j kit.Job) kit.Output {
	cpu := j.Host.CPU
	threads, cores, sockets := *cmp.Or(cpu.Threads, new(2)), *cmp.Or(cpu.Cores, new(2)), *cmp.Or(cpu.Sockets, new(1))
	vector, coreRate := "avx512", 72e9
	switch {
	case j.Host.OS.Arch == "arm64":
		vector, coreRate = "neon", 44e9
	case strings.Contains(cpu.Model, "EPYC 7"):
		vector, coreRate = "avx2", 38e9
	}
	n, seconds := j.Number("--n"), j.Number("--seconds")+0.004*j.Random.Float64()
	// Each socket's speed is drawn once, however many cores it has.
	speeds, wrongs := make([]float64, sockets), make([]int, sockets)
	for socket := range sockets {
		w := j.Work("gemm", kit.CPU)
		w.Nodes = []int{socket}
		speeds[socket], wrongs[socket] = j.Speed(w), j.Wrong(w)
	}
	type object = map[string]any
	var results []object
	var tiles, wrong int
	perSocket := cores / sockets
	for id := range threads {
		if !listed(j.Flag("--cpus"), id) {
			continue
		}
		core := id % cores
		socket, siblings := core/perSocket, fmt.Sprint(core)
		if threads > cores {
			siblings += fmt.Sprint(",", core+cores)
		}
		done, bad := 1+int(coreRate*float64(cores)/float64(threads)*speeds[socket]*seconds/(2*64*64*n)), 0
		if id == (socket+1)*perSocket-1 {
			bad = wrongs[socket]
		}
		tiles, wrong = tiles+done, wrong+bad
		results = append(results, object{"tiles": done, "wrong": bad, "cpu_seconds": seconds - 0.001, "place": object{
			"cpu": id, "socket": fmt.Sprint(socket), "core": fmt.Sprint(core % perSocket), "siblings": siblings,
		}})
	}
	var text strings.Builder
	for _, line := range []object{
		{"event": "setup", "threads": len(results), "vector": vector},
		{
			"event": "result", "n": n, "tile": 64, "tiles": tiles, "checked": tiles, "wrong": wrong,
			"seconds": seconds, "cpus": results,
		},
		{"event": "end"},
	} {
		_ = json.NewEncoder(&text).Encode(line)
	}
	return kit.Output{Stdout: text.String(), Code: min(wrong, 1), Seconds: seconds + 0.1}
}

// listed reports whether a list such as "0-3,8" has a CPU. An empty list has all.
func listed(list string, cpu int) bool {
	for span := range strings.SplitSeq(list, ",") {
		var first, last int
		if read, _ := fmt.Sscanf(span, "%d-%d", &first, &last); read < 1 || first <= cpu && cpu <= max(first, last) {
			return true
		}
	}
	return false
}
