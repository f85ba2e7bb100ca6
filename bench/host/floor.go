package host

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

func (p *MemoryParams) tooSmall() bool {
	return p.Size != 0 && p.Size < 64<<20 || time.Duration(p.Duration) < 100*time.Millisecond
}

// floor is a quarter of a NUMA node's channels. Revision 1, with plain stores, reaches about 55% of them.
func (p *MemoryParams) floor(m record.Measurement, in bench.Scene) bench.Level {
	if p.tooSmall() {
		return bench.TooSmall()
	}
	if rating := p.Rating(m, in); rating != nil {
		return bench.Level{Reference: rating.Value, Percent: 25, Basis: record.BasisTheoretical}
	}
	// Without the DIMMs, the nodes of a server are peers if they have about as much memory.
	own, nodes := shareOf(in.Host, m.Labels[labelNUMA])
	even := own*float64(nodes) > 0.9
	level := bench.Level{NoPeers: in.Virtual || in.Host.Laptop() || !even}
	if links := boardLinks(in); links > 0 && own > 0 {
		// Nodes that are all equally slow must not pass as each other's peers.
		level.Reference = min(own, 1/float64(nodes)) * links
		level.Percent, level.Basis, level.Unsure = 25, record.BasisLinkRate, true
	}
	return level
}

// boardLinks adds up the links from a server to its board of GPUs, in GB/s. Its memory is built to feed them.
// It gives 0 for any other host.
func boardLinks(in bench.Scene) (total float64) {
	if in.Virtual || in.Host.CPU.Cores == nil {
		return 0
	}
	for i := range in.Host.GPUs {
		if gpu := &in.Host.GPUs[i]; in.Switched(gpu) {
			total += in.Transfer(gpu.PCI.Address, 100).Reference
		}
	}
	return min(total, coreGBps*float64(*in.Host.CPU.Cores))
}

// coreGBps is about what one core of a server moves. A processor with few cores cannot fill its channels.
const coreGBps = 10

// Rating implements bench.Rater. It is channels × MT/s × 8 bytes, for the node's share of the memory.
func (p *MemoryParams) Rating(m record.Measurement, in bench.Scene) *bench.Rating {
	host := in.Host
	if in.Virtual || host.Laptop() || len(host.Memory.DIMMs) == 0 || host.CPU.Cores == nil {
		return nil
	}
	speed := 0
	for _, dimm := range host.Memory.DIMMs {
		// Soldered memory has channels of other widths.
		if dimm.SpeedMTs == nil || *dimm.SpeedMTs <= 0 || !strings.HasPrefix(dimm.Type, "DDR") {
			return nil
		}
		if speed == 0 || *dimm.SpeedMTs < speed {
			speed = *dimm.SpeedMTs
		}
	}
	share, nodes := shareOf(host, m.Labels[labelNUMA])
	if share == 0 {
		return nil
	}
	// A node with more memory may have larger DIMMs, and no more channels.
	share = min(share, 1/float64(nodes))
	ofChannels := share * float64(channels(host.Memory.DIMMs)*speed) * 8 / 1000
	ofCores := coreGBps * float64(*host.CPU.Cores) / float64(nodes)
	return &bench.Rating{Value: min(ofChannels, ofCores), Source: "the DIMM table"}
}

// placeInChannel matches the end of a slot's name such as "P1-DIMMA2" or "CPU0_DIMM_B1".
var placeInChannel = regexp.MustCompile(`^(.*[A-Z])[012]$`)

// channels gives the fewest channels that the DIMMs can fill. A channel takes two, unless the slots' names tell more.
func channels(dimms []record.DIMM) int {
	named := map[string]bool{}
	for _, dimm := range dimms {
		if match := placeInChannel.FindStringSubmatch(dimm.Slot); match != nil {
			named[match[1]] = true
		}
	}
	return max(len(named), (len(dimms)+1)/2)
}

// shareOf gives a NUMA node's share of the memory, or 0, and the number of nodes that have processors.
func shareOf(host *record.Fingerprint, label string) (share float64, nodes int) {
	if label == wholeHost {
		return 1, 1
	}
	var own, total float64
	for _, node := range host.NUMA {
		if node.CPUs == "" {
			continue
		}
		if node.MemoryBytes == nil {
			return 0, 0
		}
		nodes, total = nodes+1, total+float64(*node.MemoryBytes)
		if strconv.Itoa(node.ID) == label {
			own = float64(*node.MemoryBytes)
		}
	}
	return own / max(total, 1), nodes
}
