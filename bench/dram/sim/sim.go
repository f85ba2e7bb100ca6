// Package sim simulates the memory test for tests. The appliance never links it.
package sim

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	is := func(command []string) bool { return command[0] == "appliance" && slices.Contains(command, "memtest") }
	return []kit.Program{{Is: is, Print: memtest}}
}

func memtest(j kit.Job) kit.Output {
	const cache = 60 << 20
	w, total := j.Work("memtest", kit.HostMemory), uint64(64<<30)
	if usable := j.Host.Memory.UsableBytes; usable != nil {
		total = *usable
	}
	if node := j.Host.Node(j.Process.NUMA); node != nil && node.MemoryBytes != nil {
		w.Nodes, total = []int{node.ID}, *node.MemoryBytes
	}
	bytes := total / 100 * 88 &^ (2<<20 - 1)
	if size := uint64(j.Number("--size")); size != 0 {
		bytes = min(bytes, max(size, 4*cache))
	}
	perSecond := 95e9 * j.HostSpeed() * j.Speed(w)
	seconds := j.Number("--seconds") + 0.004*j.Random.Float64()
	if j.Has("--load") {
		bytes = min(bytes/2, max(uint64(seconds*perSecond/6), 4*cache))
	}
	fill := 2 * float64(bytes) / perSecond
	seconds = max(seconds, 2.001*fill)
	checked := uint64((seconds - fill) * perSecond / 8)

	text := fmt.Sprintf(`{"cache_bytes":%d,"event":"setup","threads":64,"total_bytes":%d}`+"\n", cache, total)
	wrong := j.Wrong(w)
	if wrong > 0 {
		text += `{"event":"fault","expected":"0x5555555555555555","got":"0x5555555555575555","offset":81920,` +
			`"pattern":"checkerboard","physical":"0x00000012c4e14000"}` + "\n"
	}
	text += fmt.Sprintf(`{"bytes":%d,"check_seconds":%.9f,"checked":%d,"elsewhere_bytes":0,"event":"result",`+
		`"filled_bytes":%[1]d,"passes":%[4]d,"seconds":%.9f,"swapped_bytes":0,"wrong":%d}`+"\n",
		bytes, seconds-fill, checked, 8*checked/max(bytes, 1), seconds, wrong)
	return kit.Output{Stdout: text + `{"event":"end"}` + "\n", Seconds: seconds + 0.1, Code: wrong}
}
