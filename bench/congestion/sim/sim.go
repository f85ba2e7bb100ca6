// Package sim simulates the congestion test for tests. The appliance never links it.
package sim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	perftest "github.com/gpu-acceptance/appliance/bench/perftest/sim"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{
		Is:    func(command []string) bool { return len(command) > 3 && command[3] == "congestion" },
		Print: congestion,
	}}
}

// The tests of its kit.Work, in which a fault can be planted.
const (
	// Loaded is the speed of a probe under load.
	Loaded = "loaded"
	// Flood is the rate of the flood, and FloodDip its rate in one second of the loaded phase.
	Flood    = "flood"
	FloodDip = "flood-dip"
)

func congestion(j kit.Job) kit.Output {
	var text strings.Builder
	if j.Has("--flood") {
		flood(j, &text)
	} else {
		probe(j, &text)
	}
	return kit.Output{Stdout: text.String() + `{"event":"end"}` + "\n", Seconds: 14}
}

func flood(j kit.Job, text *strings.Builder) {
	gbps := 9.4
	if !j.Has("--to") {
		gbps = 0.5 * *kit.Adapters(j.Host, j.Process.Devices.RDMA[0])[0].Ports[0].RateGbps
	}
	for i := range 6 {
		rate := gbps * j.Speed(j.Work(Flood, 0))
		if i == 2 {
			rate *= j.Planted(j.Work(FloodDip, 0))
		}
		fmt.Fprintf(text, `{"at":%.9f,"event":"flood","gbps":%.9f}`+"\n", 2.25+1.25*float64(i), rate)
	}
	text.WriteString(`{"event":"loaded","from":2.25,"to":6.9}` + "\n")
}

// probe loses a fifth of its speed under load.
func probe(j kit.Job, text *strings.Builder) {
	rest := j.Command
	for _, load := range []string{"quiet", Loaded} {
		speed := 1.0
		if load == Loaded {
			speed = 0.8 * j.Planted(j.Work(Loaded, 0))
		}
		for i, test := range []string{"latency", "bandwidth"} {
			line := map[string]any{"event": "probe", "load": load, "test": test, "at": 0.6 + 3.5*float64(i)}
			if j.Has("--to") {
				speed := speed * j.Jitter()
				line["mean_us"], line["p99_us"], line["gbps"] = 22/speed, 41/speed, 9.4*speed
			} else {
				rest = rest[slices.Index(rest, "--client")+1:]
				client := j
				client.Command, client.Scale = strings.Fields(rest[0]), func(kit.Work) float64 { return speed }
				server := client
				server.Process.Node = j.Process.Labels["peer_node"]
				line["stdout"] = perftest.Programs()[0].PrintPair(server, client)[1].Stdout
			}
			_ = json.NewEncoder(text).Encode(line)
		}
	}
}
