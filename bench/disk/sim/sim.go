// Package sim simulates disk-read for tests. The appliance never links it.
package sim

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	is := func(command []string) bool { return command[0] == "appliance" && slices.Contains(command, "disk") }
	return []kit.Program{{Is: is, Print: read}}
}

// read gives a Gen4 drive's figures. It holds data only if it is in use, and a wrong result is a read error.
func read(j kit.Job) (out kit.Output) {
	drive := j.Host.Disk(j.Process.Labels[bench.LabelDisk])
	for _, test := range []struct {
		name         string
		block, depth int
		perSecond    float64
	}{{"sequential", 1 << 20, 32, 6400}, {"random", 4 << 10, 64, 310e3}} {
		w := j.Work(test.name, kit.Drive)
		w.Drive = drive.Name
		if j.Wrong(w) != 0 {
			out.Stdout += `{"event":"read-error","message":"no data available at offset 7340032"}` + "\n"
			break
		}
		seconds := j.Number("--seconds") + 0.004*j.Random.Float64()
		reads := int(test.perSecond * j.Speed(w) * seconds)
		blank := reads
		if drive.InUse {
			blank = reads / 2
		}
		out.Stdout += fmt.Sprintf(
			`{"blank":%d,"block_bytes":%d,"depth":%d,"event":"result","reads":%d,"seconds":%.9f,"test":%q}`+"\n",
			blank, test.block, test.depth, reads, seconds, test.name)
		out.Seconds += seconds + 0.05
	}
	out.Stdout += `{"event":"end"}` + "\n"
	return out
}
