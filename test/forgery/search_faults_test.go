package forgery

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/ascend"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// family is a small order, and faults that fail it. Each fault shows in as few records as it can, which is the
// forger's best case, and is in the fourth part of its kind.
type family struct {
	name   string
	host   *record.Fingerprint
	suite  string
	faults map[string]sim.Fault
}

type inventory = record.Fingerprint

const (
	eightGPUs = "gpu: {model: H100 SXM, count: 8}"
	port3     = "mlx5_0:1"
)

func orderOf(expect, entries string) string {
	return "name: order\nexpect: {" + expect + "}\nbenchmarks: [" + entries + "]\n"
}

func always(change func(*inventory)) sim.Fault { return sim.Fault{Host: change} }
func during(change func(*inventory)) sim.Fault { return sim.Fault{After: change} }

func inGPU3(change func(*record.GPU)) func(*inventory) {
	return func(f *inventory) {
		change(&f.GPUs[3])
		f.Accelerators[3].PCI = f.GPUs[3].PCI
	}
}

func slowIn(part string, uses sim.Resource, factor float64) sim.Fault {
	return sim.Fault{Scale: sim.Slow(part, uses, factor)}
}

func wrongTest(test string) sim.Fault {
	return sim.Fault{Wrong: func(w sim.Work) bool { return (test == "" || w.Test == test) && slices.Contains(w.GPUs, gpu3) }}
}

func onNode1(w sim.Work) bool { return slices.Contains(w.Nodes, 1) }

func slowWhere(factor float64, is func(sim.Work) bool) sim.Fault {
	return sim.Fault{Scale: func(w sim.Work) float64 {
		if is(w) && !w.Latency {
			return factor
		}
		return 1
	}}
}

// withCounts gives a host the error counts that a real one has, and the rig leaves out.
func withCounts(f *inventory) *inventory {
	for i := range f.GPUs {
		f.GPUs[i].PCI.AER, f.Accelerators[i].PCI.AER = &record.AER{}, &record.AER{}
	}
	for i := range f.RDMA {
		f.RDMA[i].PCI.AER = &record.AER{}
	}
	for i, dimm := range f.Memory.DIMMs[:4] {
		f.Memory.EDAC = append(f.Memory.EDAC, record.EDACCount{ID: fmt.Sprint("mc0/dimm", i), Label: dimm.Slot, Slot: dimm.Slot})
	}
	return f
}

func gpuServer() *inventory {
	f := rig.H100()
	f.RDMA = nil
	return withCounts(f)
}

func networkServer() *inventory {
	f := rig.Plain()
	f.RDMA = rig.H100().RDMA[:4]
	return withCounts(f)
}

func families() []family {
	return slices.Concat(gpuHealth(), gpuPrograms(), workloads(), network(), hostParts(), npus())
}

func gpuHealth() []family {
	sensors := func(change func(*record.Sample)) sim.Fault {
		return sim.Fault{Sensors: func(_ record.Step, gpu string, s *record.Sample) {
			if gpu == gpu3 && *s.PowerWatts > 300 {
				change(s)
			}
		}}
	}
	narrow := always(inGPU3(func(g *record.GPU) { g.PCI.Link.Width = new(8) }))
	narrow.Scale = sim.Slow(gpu3, sim.PCIe, 0.49)
	const xid = "NVRM: Xid (PCI:0000:4d:00): 48, An uncorrectable double bit error"
	return []family{{"gpu", gpuServer(), orderOf(eightGPUs, "{use: gemm, with: {types: [bf16], duration: 6s}}"), map[string]sim.Fault{
		"an uncorrectable error": during(inGPU3(func(g *record.GPU) {
			g.ECC.VolatileUncorrected, g.ECC.AggregateUncorrected = new(uint64(1)), new(uint64(1))
		})),
		"corrected errors": during(inGPU3(func(g *record.GPU) {
			g.ECC.VolatileCorrected, g.ECC.AggregateCorrected = new(uint64(50_000)), new(uint64(50_000))
		})),
		"PCIe replays":        during(inGPU3(func(g *record.GPU) { g.PCIeReplays = new(uint64(52_000)) })),
		"PCIe errors":         during(inGPU3(func(g *record.GPU) { g.PCI.AER.NonFatal = 2 })),
		"NVLink errors":       during(inGPU3(func(g *record.GPU) { g.NVLinks[0].Errors["replay"] = 9120 })),
		"an NVLink down":      always(inGPU3(func(g *record.GPU) { g.NVLinks[0] = record.NVLink{} })),
		"an NVLink goes down": during(inGPU3(func(g *record.GPU) { g.NVLinks[0] = record.NVLink{} })),
		"an old failed remap": always(inGPU3(func(g *record.GPU) { g.Remaps.Failed = true })),
		"a remap fails":       during(inGPU3(func(g *record.GPU) { g.Remaps.Failed = true })),
		"a low power limit":   always(inGPU3(func(g *record.GPU) { g.PowerLimitWatts = new(690.0) })),
		"ECC off":             always(inGPU3(func(g *record.GPU) { g.ECC.Enabled = new(false) })),
		"too little memory":   always(inGPU3(func(g *record.GPU) { g.MemoryBytes = new(uint64(70 << 30)) })),
		"a GPU missing":       always(dropGPU),
		"a GPU goes missing":  during(dropGPU),
		"bad SRAM":            during(inGPU3(func(g *record.GPU) { g.ECC.SRAMThresholdExceeded = new(true) })),
		"slowed down":         sensors(func(s *record.Sample) { s.Throttle = new(record.ThrottleHardwareSlowdown) }),
		"an old Xid":          {Log: []string{xid}},
		"an Xid":              {LogDuring: []string{xid}},
		"throttled":           sensors(func(s *record.Sample) { s.Throttle = new(record.ThrottleHardwareThermal) }),
		"hot":                 sensors(func(s *record.Sample) { s.MemoryTempC = new(110) }),
	}}, {"link", gpuServer(), orderOf(eightGPUs, "{use: memory, with: {tests: [host]}}"), map[string]sim.Fault{"narrow": narrow}}}
}

func gpuPrograms() []family {
	program := func(use, rest string, faults map[string]sim.Fault) family {
		return family{use, gpuServer(), orderOf(eightGPUs, "{use: "+use+rest+"}"), faults}
	}
	retried := slowUntil(3).Fault
	retried.Attempts["gemm"] = 2
	return []family{
		program("gemm", ", with: {types: [bf16], duration: 6s}, limits: [{metric: sustained, min: 600 TFLOPS}]",
			map[string]sim.Fault{"slow": slow().Fault, "slow twice": retried, "wrong": wrongTest("")}),
		program("gemm", ", name: int8, with: {types: [int8], duration: 6s}",
			map[string]sim.Fault{"under its floor": slowIn(gpu3, sim.Compute, 0.3), "a wrong digest": wrongTest("")}),
		program("memory", ", with: {tests: [bandwidth, pattern]}, limits: [{metric: bandwidth, share: 70%}]",
			map[string]sim.Fault{"slow": slowMemory().Fault, "wrong": wrongTest("pattern")}),
		program("sm", "", map[string]sim.Fault{"wrong": wrongTest("tensor")}),
		program("linpack", "", map[string]sim.Fault{"wrong": wrongTest(""), "slow": slowIn(gpu3, sim.Compute, 0.2)}),
		program("soak", ", with: {duration: 20s}, limits: [{metric: rate, peers: 7%}]",
			map[string]sim.Fault{"wrong": wrongTest(""), "slow": slowIn(gpu3, sim.Compute, 0.8)}),
		program("nvbandwidth", ", with: {tests: [host_to_device_memcpy_ce]}, limits: [{metric: bandwidth, min: 42 GB/s}]",
			map[string]sim.Fault{"slow": slowIn(gpu3, sim.PCIe, 0.6)}),
		program("nccl-tests", ", with: {collectives: [all_reduce]}, limits: [{metric: busbw, where: {size: 8 GiB}, min: 430 GB/s}]",
			map[string]sim.Fault{"slow": slowIn(gpu3, sim.NVLink, 0.6), "wrong": wrongTest("")}),
		program("hpl-cuda", "", map[string]sim.Fault{"wrong": wrongTest("")}),
		program("dcgm", "", map[string]sim.Fault{"fails": {Wrong: func(w sim.Work) bool { return w.On(gpu3, sim.HBM) }}}),
		program("gpu-burn", "", map[string]sim.Fault{"wrong": wrongTest("")}),
	}
}

func workloads() []family {
	program := func(use, rest string, faults map[string]sim.Fault) family {
		return family{use, gpuServer(), orderOf(eightGPUs, "{use: "+use+rest+"}"), faults}
	}
	return []family{
		program("train", ", with: {models: [llama3-8b], phases: [digest, alone]}", map[string]sim.Fault{
			"a stuck bit": wrongTest("digest"), "a flip": wrongTest("repeat"), "NaN": wrongTest("alone"),
			"slow": slowIn(gpu3, sim.Compute, 0.2),
		}),
		program("infer", "", map[string]sim.Fault{"a wrong answer": wrongTest("prefill"), "answers vary": wrongTest("decode")}),
		program("layers", "", map[string]sim.Fault{"wrong": wrongTest("convolution")}),
	}
}

func network() []family {
	port := func(change func(*record.Port)) func(*inventory) {
		return func(f *inventory) { change(&f.RDMA[3].Ports[0]) }
	}
	plug := func(cable rig.Cable) func(*inventory) {
		return func(f *inventory) { rig.Plug(f, f.RDMA[3].Name, cable) }
	}
	const ports = "rdma: [{ports: 4, link: infiniband, rate: 400 Gb/s}]"
	return []family{{"port", networkServer(), orderOf(ports, "{use: host-gemm}"), map[string]sim.Fault{
		"receive errors": during(port(func(p *record.Port) { p.Counters["port_rcv_errors"] = 4180 })),
		"recoveries":     during(port(func(p *record.Port) { p.Counters["link_error_recovery"] = 3 })),
		"stuck counter":  always(port(func(p *record.Port) { p.Counters["link_downed"] = 255 })),
		"half its rate":  always(port(func(p *record.Port) { p.RateGbps, p.Lanes = new(200.0), "2X NDR" })),
		"no link":        always(port(rig.Unplug)),
		"loses its link": during(port(rig.Unplug)),
		"drops to x8":    during(func(f *inventory) { f.RDMA[3].PCI.Link.Width = new(8) }),
		"at x8":          always(func(f *inventory) { f.RDMA[3].PCI.Link.Width = new(8) }),
		"PCIe errors":    during(func(f *inventory) { f.RDMA[3].PCI.AER.Fatal = 1 }),
		"a dim lane":     always(plug(rig.Cable{LossDB: 12})),
		"a hot module":   during(plug(rig.Cable{Celsius: 81})),
		"bit errors":     during(plug(rig.Cable{Effective: 90_000})),
	}}, {"perftest", networkServer(), orderOf(ports,
		"{use: perftest, with: {tests: [write_bw], directions: [one-way]}, limits: [{metric: bandwidth, share: 90%}]}"),
		map[string]sim.Fault{"a slow adapter": slowIn(port3, sim.Adapter, 0.7)},
	}}
}

func hostParts() []family {
	inBMC := func(change func(*bmc.Facts)) func(*inventory) {
		return func(f *inventory) { rig.EditBMC(f, change) }
	}
	drive := func(change func(*record.Disk)) func(*inventory) {
		return func(f *inventory) { change(&f.Disks[3]) }
	}
	const memory = "memory: 2 TiB"
	return []family{{"host", withCounts(rig.Plain()), orderOf(memory, "{use: host-memory-test}"), map[string]sim.Fault{
		"a flipped bit":       {Wrong: onNode1},
		"an error of a DIMM":  during(func(f *inventory) { f.Memory.UncorrectedErrors, f.Memory.EDAC[3].Uncorrected = new(uint64(1)), 1 }),
		"an error of no DIMM": during(func(f *inventory) { f.Memory.UncorrectedErrors = new(uint64(1)) }),
		"a machine check":     {LogDuring: []string{"<0>mce: [Hardware Error]: CPU 3: Machine Check Exception: 5 Bank 7: be00000000800400"}},
		"DIMMs missing": always(func(f *inventory) {
			f.Memory.DIMMs, f.Memory.InstalledBytes, f.Memory.UsableBytes = f.Memory.DIMMs[:16], new(uint64(1<<40)), new(uint64(1007<<30))
			f.NUMA[0].MemoryBytes, f.NUMA[1].MemoryBytes = new(uint64(503<<30)), new(uint64(504<<30))
		}),
	}}, {"host-memory", rig.Plain(), orderOf(memory, "{use: host-memory, limits: [{metric: bandwidth, where: {kernel: triad}, peers: 20%}]}"),
		map[string]sim.Fault{"slow": slowWhere(0.6, onNode1)},
	}, {"host-gemm", rig.Plain(), orderOf(memory, "{use: host-gemm}"),
		map[string]sim.Fault{"wrong": {Wrong: onNode1}, "slow": slowWhere(0.3, onNode1)},
	}, {"drive", rig.WithDrives(rig.Plain()), orderOf("disks: [{count: 4, size: 7.68 TB, new: true}]", "{use: disk-read}"), map[string]sim.Fault{
		"slow":          slowIn("nvme3n1", sim.Drive, 0.3),
		"a read error":  {Wrong: func(w sim.Work) bool { return w.Drive == "nvme3n1" }},
		"a media error": during(drive(func(d *record.Disk) { d.Health.MediaErrors = 1 })),
		"used":          always(drive(func(d *record.Disk) { d.Health.Wear, d.Health.Hours = 73, 8843 })),
		"goes missing":  during(func(f *inventory) { f.Disks = slices.Delete(f.Disks, 3, 4) }),
		"at x1":         always(drive(func(d *record.Disk) { d.PCI.Link.Width = new(1) })),
	}}, {"bmc", rig.WithBMC(rig.Plain(), rig.HealthyBMC()), orderOf(memory, "{use: host-gemm}"), map[string]sim.Fault{
		"a supply fails": during(inBMC(func(b *bmc.Facts) { rig.LogEvent(b, b.Sensors[rig.SensorSupply], 1, true) })),
		"a slow fan":     always(inBMC(func(b *bmc.Facts) { *b.Sensors[rig.SensorFan].Value, *b.Sensors[rig.SensorFan].States = 400, 1<<2 })),
		"a hot room":     during(inBMC(func(b *bmc.Facts) { *b.Sensors[rig.SensorInlet].States = 1 << 9 })),
	}}}
}

func npus() []family {
	server := rig.Ascend()
	server.RDMA = nil
	id := server.NPUs[3].ID
	npu, status := fmt.Sprint(id), func(change func(*ascend.Status)) func(*inventory) {
		return func(f *inventory) { rig.EditNPU(f, id, change) }
	}
	order := func(entries string) string { return orderOf("npu: {model: Ascend 910B, count: 8}", entries) }
	const compute = "{use: ascend-dmi, with: {tests: [compute], types: [fp16]}, limits: [{metric: rate, peers: 7%}]}"
	return []family{{"npu", server, order(compute), map[string]sim.Fault{
		"slow":         slowIn(npu, sim.Compute, 0.8),
		"a fault code": during(status(func(s *ascend.Status) { s.Faults = []string{"80E18402"} })),
		"hot": {Sensors: func(_ record.Step, at string, s *record.Sample) {
			if at == npu {
				s.TemperatureC = new(103)
			}
		}},
	}}, {"hccl-tests", server, order(compute + ", {use: hccl-tests, with: {collectives: [all_reduce]}}"), map[string]sim.Fault{
		"a wrong sum": {Wrong: func(w sim.Work) bool { return w.Test == "all_reduce" }},
	}}}
}
