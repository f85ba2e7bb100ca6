// Package sim simulates the benchmarks in the appliance's binary for tests. The appliance never links it.
package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{
		{
			Is: func(command []string) bool {
				return command[0] == "appliance" && slices.Contains(command, "reach")
			},
			PrintPair: reach,
		},
		{Is: kit.Named("appliance"), Print: hostbench},
	}
}

// hostbench gives what the benchmarks in our own binary print.
func hostbench(j kit.Job) kit.Output {
	var out kit.Output
	var text strings.Builder
	// result prints a line whose format takes the count of things done, and then the count of things checked.
	result := func(test string, uses kit.Resource, perSecond float64, checked func(int64) int64, format string) {
		w := j.Work(test, uses)
		if j.Process.NUMA != nil {
			w.Nodes = []int{*j.Process.NUMA}
		}
		seconds := j.Number("--seconds") + 0.004*j.Random.Float64()
		done, wrong := int64(perSecond*j.Speed(w)*seconds), j.Wrong(w)
		fmt.Fprintf(&text, `{"event":"result",`+format+`,"checked":%d,"seconds":%.9f,"wrong":%d}`+"\n",
			done, checked(done), seconds, wrong)
		out.Seconds, out.Code = out.Seconds+seconds+0.1, max(out.Code, wrong)
	}
	all := func(done int64) int64 { return done }
	switch j.Command[3] {
	case "memory":
		size := cmp.Or(int64(j.Number("--size")), 480<<20)
		fmt.Fprintf(&text, `{"array_bytes":%d,"cache_bytes":%d,"event":"setup","threads":64}`+"\n", size, 60<<20)
		for i, kernel := range []string{"copy", "scale", "add", "triad"} {
			perSecond := []float64{172e9 / 16, 171e9 / 16, 190e9 / 24, 191e9 / 24}[i] * j.HostSpeed()
			result(kernel, kit.HostMemory, perSecond, func(int64) int64 { return size / 8 },
				`"kernel":"`+kernel+`","elements":%d`)
		}
	case "gemm":
		return gemm(j)
	case "tcp":
		text.WriteString(`{"event":"setup","threads":2}` + "\n")
		result("throughput", kit.CPU, 38e9/8, all, `"test":"throughput","bytes":%d`)
		result("latency", kit.CPU, 1/14e-6, func(done int64) int64 { return 64 * done },
			`"test":"latency","round_trips":%d`)
	}
	out.Stdout = text.String() + `{"event":"end"}` + "\n"
	return out
}

func reach(server, client kit.Job) []kit.Output {
	const setup, end = `{"event":"setup","threads":1}` + "\n", `{"event":"end"}` + "\n"
	if server.Firewalled {
		return []kit.Output{
			{Stdout: setup + `{"event":"error","message":"no client came: i/o timeout"}` + "\n", Code: 1, Seconds: 90},
			{Stdout: setup + `{"event":"error","message":"no connection: i/o timeout"}` + "\n", Code: 1, Seconds: 10},
		}
	}
	seconds := client.Number("--seconds") + 0.0001
	trips := int(seconds / 45e-6 * client.Jitter())
	result := fmt.Sprintf(`{"checked":%d,"event":"result","round_trips":%d,"seconds":%g,"test":"latency","wrong":0}`+"\n", 64*trips, trips, seconds)
	return []kit.Output{{Stdout: setup + end, Seconds: seconds}, {Stdout: setup + result + end, Seconds: seconds}}
}
