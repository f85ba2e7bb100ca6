package soak

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// share is how the CPUs of one NUMA node are divided. Those in neither list are left free, to feed the GPUs.
type share struct {
	// node is nil on a host that has only one.
	node               *int
	arithmetic, memory []int
}

// memoryShare is the part of the loaded CPUs that test memory: a quarter of them fill the channels. Not calibrated.
const memoryShare = 4

// divide shares out the CPUs of each node. The roles move on with each part, so that every CPU's arithmetic is checked.
// It gives nil if a node has too few.
func divide(host *record.Fingerprint, part int) []share {
	nodes := slices.DeleteFunc(slices.Clone(host.NUMA), func(n record.NUMANode) bool { return n.CPUs == "" })
	if threads := host.CPU.Threads; len(nodes) == 0 && threads != nil {
		nodes = []record.NUMANode{{CPUs: fmt.Sprintf("0-%d", *threads-1)}}
	}
	var all []share
	for _, node := range nodes {
		cpus := parseCPUs(node.CPUs)
		free := feeders(host, nodes, node.ID)
		if len(cpus) < free+2 {
			return nil
		}
		// One more is for the appliance, which samples the sensors.
		free = min(free+1, len(cpus)-2)
		memory := max((len(cpus)-free)/memoryShare, 1)
		if node.MemoryBytes != nil && *node.MemoryBytes == 0 {
			memory = 0
		}
		turn := part * (free + memory) % len(cpus)
		cpus = slices.Concat(cpus[turn:], cpus[:turn])[free:]
		s := share{memory: cpus[:memory], arithmetic: cpus[memory:]}
		if len(nodes) > 1 {
			s.node = &node.ID
		}
		all = append(all, s)
	}
	return all
}

// feeders counts the GPUs whose process runs on a node. Those that have no node are spread over all.
func feeders(host *record.Fingerprint, nodes []record.NUMANode, id int) int {
	own, anywhere := 0, 0
	for _, gpu := range host.GPUs {
		at := gpu.PCI.NUMA
		switch {
		case at == nil || !slices.ContainsFunc(nodes, func(n record.NUMANode) bool { return n.ID == *at }):
			anywhere++
		case *at == id:
			own++
		}
	}
	return own + (anywhere+len(nodes)-1)/len(nodes)
}

// mostCPUs is the kernel's own limit. It bounds a list that comes from a bundle.
const mostCPUs = 8192

// parseCPUs reads a kernel list such as "0-23,48-71". It gives nil for anything else.
func parseCPUs(list string) (cpus []int) {
	for span := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, err := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if err != nil || errLast != nil || last >= mostCPUs || len(cpus) > 0 && first <= cpus[len(cpus)-1] {
			return nil
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// listCPUs is the reverse of parseCPUs.
func listCPUs(cpus []int) string {
	cpus = slices.Sorted(slices.Values(cpus))
	var spans []string
	for len(cpus) > 0 {
		n := 1
		for n < len(cpus) && cpus[n] == cpus[0]+n {
			n++
		}
		span := strconv.Itoa(cpus[0])
		if n > 1 {
			span += "-" + strconv.Itoa(cpus[n-1])
		}
		spans, cpus = append(spans, span), cpus[n:]
	}
	return strings.Join(spans, ",")
}
