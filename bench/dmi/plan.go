package dmi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

const (
	// hostBytes is the size of a copy to or from the host. peerBytes is the last size of a sweep between NPUs.
	hostBytes, peerBytes = 512 << 20, 32 << 20
	// meshSize is how many 910B chips HCCS joins, each to each.
	meshSize = 8
)

// MeasuresNPUCompute implements bench.NPUCompute.
func (p *Params) MeasuresNPUCompute() bool { return slices.Contains(p.Tests, testCompute) }

// Plan implements bench.Benchmark. Each call is a step, since two at once disturb each other's figures.
func (p *Params) Plan(host *record.Fingerprint, _ uint64) bench.Plan {
	if len(host.NPUs) == 0 {
		return bench.NoNPU()
	}
	pl := planner{host: host}
	for _, test := range p.Tests {
		switch test {
		case testCompute:
			pl.compute(p.Types)
		case testPeer:
			pl.peers()
		case testDiagnosis:
			pl.diagnosis(p.Items)
		default:
			pl.copies(test)
		}
	}
	return bench.Plan{Steps: pl.steps}
}

type planner struct {
	host  *record.Fingerprint
	steps []record.Step
}

// add plans one call, and gives its process. That gets all NPUs, so that they
// have the same numbers in a container as on the host. seconds is an estimate.
func (pl *planner) add(id, title string, seconds float64, labels record.Labels, arguments ...string) *record.Process {
	pl.steps = append(pl.steps, record.Step{
		ID: id, Title: title, ExpectSeconds: seconds, DeadlineSeconds: 10*seconds + 300,
		Processes: []record.Process{{
			Name: Name, Image: Name, Labels: labels,
			// Without -q it waits for an answer.
			Command: bench.UnderCANN(slices.Concat([]string{Name}, arguments, []string{"-q"})...),
			Devices: record.Devices{NPUs: bench.NPUs(pl.host)}, SharedMemory: true,
		}},
	})
	return &pl.steps[len(pl.steps)-1].Processes[0]
}

// device gives the number by which the tool knows an NPU.
func (pl *planner) device(npu record.NPU) string {
	if npu.LogicalID != nil {
		return strconv.Itoa(*npu.LogicalID)
	}
	return strconv.Itoa(slices.Index(bench.NPUs(pl.host), npu.ID))
}

func of(npu record.NPU, more record.Labels) record.Labels {
	return record.Labels{bench.LabelNPU: strconv.Itoa(npu.ID)}.With(more)
}

// together lists the dies that the compute test loads at once: both of an A3 module, or else the one.
func (pl *planner) together(npu record.NPU) []record.NPU {
	if isA3(npu) {
		return pl.host.Dies(npu.Card)
	}
	return []record.NPU{npu}
}

func isA3(npu record.NPU) bool { return npu.PCI.Device == "d803" }

// compute asks for the table, of which there are real samples. For the other tests, more is known of the JSON.
func (pl *planner) compute(types []string) {
	for _, kind := range types {
		for _, npu := range pl.host.NPUs {
			dies, labels := pl.together(npu), of(npu, record.Labels{labelType: kind})
			if dies[0].ID != npu.ID {
				continue
			}
			if len(dies) > 1 {
				labels[labelDies] = strconv.Itoa(len(dies))
			}
			pl.add(fmt.Sprint(kind, "-", npu.ID), fmt.Sprintf("NPU %d: %s products", npu.ID, strings.ToUpper(kind)),
				8, labels, "-f", "-t", kind, "-d", pl.device(npu), "--et", "60")
		}
	}
}

func (pl *planner) copies(test string) {
	for _, npu := range pl.host.NPUs {
		arguments := []string{"--bw", "-t", test, "-d", pl.device(npu), "--fmt", "json"}
		if test != testMemory {
			// An A3 refuses these for d2d.
			arguments = append(arguments, "-s", strconv.Itoa(hostBytes), "--et", "50")
		}
		pl.add(fmt.Sprint(test, "-", npu.ID), fmt.Sprintf("NPU %d: %s copies", npu.ID, test),
			8, of(npu, record.Labels{labelTest: test}), arguments...).NUMA = npu.PCI.NUMA
	}
}

// peers tests each link of a mesh. The links of an A3 lead to switches, so four partners tell which die is slow.
func (pl *planner) peers() {
	npus := pl.host.NPUs
	for i, a := range npus {
		for j := i + 1; j < len(npus); j++ {
			b, apart := npus[j], min(j-i, len(npus)-(j-i))
			if isA3(a) && apart > 2 || !isA3(a) && a.ID/meshSize != b.ID/meshSize {
				continue
			}
			labels := of(a, record.Labels{labelTest: testPeer, bench.LabelPeerNPU: strconv.Itoa(b.ID)})
			if a.Card == b.Card {
				labels[labelPath] = "module"
			}
			pl.add(fmt.Sprint(testPeer, "-", a.ID, "-", b.ID), fmt.Sprintf("NPU %d with NPU %d", a.ID, b.ID),
				6, labels, "--bw", "-t", testPeer, "--ds", pl.device(a), "--dd", pl.device(b), "--fmt", "json")
		}
	}
}

// ofSoftware is true of an item that checks the host's software, and no NPU.
func ofSoftware(item string) bool { return item == "driver" || item == "cann" }

// diagnosis asks about one NPU at a time, since the tool gives one verdict for all that it is asked about.
func (pl *planner) diagnosis(items []string) {
	var software, hardware []string
	for _, item := range items {
		if ofSoftware(item) {
			software = append(software, item)
		} else {
			hardware = append(hardware, item)
		}
	}
	if software != nil {
		pl.add("software", "Diagnosis of the driver and CANN", 30, nil,
			"--dg", "-i", strings.Join(software, ","), "--fmt", "json")
	}
	if hardware == nil {
		return
	}
	for _, npu := range pl.host.NPUs {
		list := strings.Join(hardware, ",")
		if npu.PCI.Device == "d500" {
			// A 310P has no HBM.
			list = strings.Replace(list, "hbm", "chipMemory", 1)
		}
		pl.add(fmt.Sprint(testDiagnosis, "-", npu.ID), fmt.Sprintf("NPU %d: diagnosis", npu.ID), 20, of(npu, nil),
			"--dg", "-i", list, "-d", pl.device(npu), "--fmt", "json")
	}
}
