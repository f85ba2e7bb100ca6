//go:build linux && cgo

package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// The parts that the faults are planted in. gpu3 and port3 share a PCIe switch.
const (
	gpu3, gpu6   = "0000:4d:00.0", "0000:bc:00.0"
	port3, port5 = "mlx5_0:1", "mlx5_7:1"
)

type (
	host = record.Fingerprint
	edit = func(*host)
)

// planted is a fault, with all that must come of it.
type planted struct {
	name    string
	verdict record.Verdict
	// blamed lists every part, as "cause kind id", and says has words of the first one's message or fix.
	blamed, says []string
	Fault
}

func broken(kind, id string) []string {
	return []string{strings.TrimSpace("hardware " + kind + " " + id)}
}

func words(all ...string) []string { return all }

func onGPU(address string, change func(*record.GPU)) edit {
	return func(f *host) { change(f.GPU(address)) }
}

func onAdapter(port string, change func(*record.Adapter)) edit {
	return func(f *host) { change(Adapters(f, port)[0]) }
}

func onPort(port string, change func(*record.Port)) edit {
	return onAdapter(port, func(a *record.Adapter) { change(&a.Ports[0]) })
}

// gpuLink changes a GPU's link both as sysfs and as the driver have it.
func gpuLink(address string, generation, width int) edit {
	return func(f *host) {
		link := &f.GPU(address).PCI.Link
		link.Generation, link.Width = &generation, &width
		f.Accelerators[slices.IndexFunc(f.Accelerators, func(a record.Accelerator) bool { return a.PCI.Address == address })].PCI.Link = *link
	}
}

func withoutGPU(address string, onBus bool) edit {
	return func(f *host) {
		f.GPUs = slices.DeleteFunc(f.GPUs, func(gpu record.GPU) bool { return gpu.PCI.Address == address })
		f.Accelerators = slices.DeleteFunc(f.Accelerators, func(a record.Accelerator) bool { return !onBus && a.PCI.Address == address })
	}
}

func xid(address string, number int, text string) []string {
	return []string{fmt.Sprintf("NVRM: Xid (PCI:%s): %d, %s", strings.TrimSuffix(address, ".0"), number, text)}
}

func when(factor float64, is func(Work) bool) func(Work) float64 {
	return func(w Work) float64 {
		if is(w) && !w.Latency {
			return factor
		}
		return 1
	}
}

func wrongIn(program, test, gpu string) func(Work) bool {
	return func(w Work) bool {
		return w.Program == program && (test == "" || w.Test == test) && slices.Contains(w.GPUs, gpu)
	}
}

// throttled has a GPU's clocks cut for a reason whenever it draws much power.
func throttled(address string, reason uint64, celsius int) func(record.Step, string, *record.Sample) {
	return func(step record.Step, gpu string, s *record.Sample) {
		if gpu == address && *s.PowerWatts > 600 {
			s.Throttle, s.TemperatureC, s.PowerWatts = &reason, &celsius, new(480.0)
			// Under gemm the sensors already follow the clock that it prints.
			if step.Benchmark != "gemm" {
				s.SMClockMHz = new(990)
			}
		}
	}
}

// stopsInSoak has a GPU's program end with a CUDA error half-way.
func stopsInSoak(address, message string) func(record.Step, record.Process, *Output) {
	return func(step record.Step, process record.Process, out *Output) {
		if step.Benchmark == "soak" && process.Labels["gpu"] == address {
			lines := strings.SplitAfter(out.Stdout, "\n")
			out.Stdout = strings.Join(lines[:len(lines)/2], "") + fmt.Sprintf(`{"event":"error","message":%q}`+"\n", message)
			out.Code, out.Seconds = 2, out.Seconds/2
		}
	}
}

const (
	fail       = record.VerdictFail
	pass       = record.VerdictPass
	incomplete = record.VerdictIncomplete
)

func networkFaults() []planted {
	return []planted{
		// A slow or dead adapter, or a bad path from a GPU to it.
		{"slow adapter", fail, broken("port", port3), words("RDMA in loopback", "Reseat the adapter"), Fault{Scale: Slow(port3, Adapter, 0.7)}},
		{"adapter at x8", fail, broken("adapter", "mlx5_0"), words("x8", "RDMA in loopback"), Fault{
			Host: onAdapter(port3, func(a *record.Adapter) { a.PCI.Link.Width = new(8) }),
		}},
		{"adapter in a Gen4 slot", fail, broken("adapter", "mlx5_7"), words("RDMA in loopback"), Fault{
			Host: onAdapter(port5, func(a *record.Adapter) { a.PCI.Link.Generation = new(4) }),
		}},
		{"bad path from a GPU to its adapter", fail, broken("gpu", gpu3), words("RDMA from device memory", "PCIe switch"), Fault{
			Scale: when(0.4, func(w Work) bool { return w.On(gpu3, PCIe) && w.Uses&Adapter != 0 }),
		}},
		// A bad optic or cable.
		{"slow cable", fail, broken("port", port5), words("RDMA between ports", "cable"), Fault{Scale: Slow(port5, Cable, 0.6)}},
		{"dirty optic", fail, broken("port", port5), words("symbol", "cable"), Fault{
			Scale: Slow(port5, Cable, 0.8), After: onPort(port5, func(p *record.Port) { p.Counters["symbol_error"] = 4180 }),
		}},
		{"dim lane", fail, broken("port", port5), words("received power on lane 3", "Clean"), Fault{Host: plug(port5, rig.Cable{LossDB: 12})}},
		{"hot module", fail, broken("port", port5), words("81 °C", "airflow"), Fault{After: plug(port5, rig.Cable{Celsius: 81})}},
		{"bit errors", fail, broken("port", port3), words("effective bit error rate"), Fault{After: plug(port3, rig.Cable{Effective: 90_000})}},
		{"flapping link", fail, broken("port", port3), words("cable"), Fault{After: onPort(port3, func(p *record.Port) { p.Counters["link_downed"] = 3 })}},
		{"counter at its maximum", fail, broken("port", port3), words("maximum"), Fault{Host: onPort(port3, func(p *record.Port) { p.Counters["link_downed"] = 255 })}},
		{"port at half its rate", fail, broken("port", port5), words("200"), Fault{
			Host: onPort(port5, func(p *record.Port) { p.RateGbps, p.Lanes = new(200.0), "2X NDR" }),
		}},
		{"compute port without a link", fail, broken("port", port3), words("cable"), Fault{Host: onPort(port3, rig.Unplug)}},
	}
}

func plug(port string, cable rig.Cable) func(*record.Fingerprint) {
	return func(f *record.Fingerprint) { rig.Plug(f, Adapters(f, port)[0].Name, cable) }
}

func gpuFaults() []planted {
	return []planted{
		// A PCIe link that trained low, or a bad riser.
		{"GPU at x8", fail, broken("gpu", gpu3), words("GPU 3 (serial 1650000042121, "+gpu3+"): host transfers 2", "for its peers", "x8", "riser"), Fault{
			Host: gpuLink(gpu3, 5, 8), Scale: Slow(gpu3, PCIe, 0.49),
		}},
		{"GPU at Gen3", fail, broken("gpu", gpu6), words("host transfers", "riser"), Fault{Host: gpuLink(gpu6, 3, 16), Scale: Slow(gpu6, PCIe, 0.24)}},
		{"PCIe replays", fail, broken("gpu", gpu6), words("replay"), Fault{
			Scale: Slow(gpu6, PCIe, 0.88), After: onGPU(gpu6, func(g *record.GPU) { g.PCIeReplays = new(uint64(52000)) }),
		}},
		// Bad HBM or SRAM.
		{"uncorrectable error", fail, broken("gpu", gpu3), words("uncorrectable", "Replace"), Fault{
			After: onGPU(gpu3, func(g *record.GPU) {
				g.ECC.VolatileUncorrected, g.ECC.AggregateUncorrected, g.Remaps = new(uint64(1)), new(uint64(1)), &record.Remaps{Uncorrectable: 1, Pending: true}
			}),
			LogDuring: xid(gpu3, 48, "pid=4121, name=soak, An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer at partition 6, subpartition 0."),
			Output:    stopsInSoak(gpu3, "cudaEventSynchronize: uncorrectable ECC error encountered"),
		}},
		{"failed row remap", fail, broken("gpu", gpu6), words("remap"), Fault{Host: onGPU(gpu6, func(g *record.GPU) { g.Remaps.Failed = true })}},
		{"bad word in memory", fail, broken("gpu", gpu6), words("bad word"), Fault{Wrong: wrongIn("memory", "pattern", gpu6)}},
		{"slow memory", fail, broken("gpu", gpu3), words("memory bandwidth", "Replace"), Fault{Scale: Slow(gpu3, HBM, 0.8)}},
		// A GPU that is missing, off the bus, or hung.
		{"GPU missing", fail, words("hardware host", "order host"), words("7 of its 8", "modules: 8"), Fault{
			Host: withoutGPU(gpu6, false),
		}},
		{"GPU that the driver gave up", fail, words("hardware gpu "+gpu6, "order host"), words("driver"), Fault{
			Host: withoutGPU(gpu6, true), Log: []string{"NVRM: GPU " + gpu6 + ": RmInitAdapter failed! (0x62:0x40:2028)"},
		}},
		{"GPU fell off the bus", fail, broken("gpu", gpu3), words("79"), Fault{
			After: withoutGPU(gpu3, false), LogDuring: xid(gpu3, 79, "GPU has fallen off the bus."),
			Output: stopsInSoak(gpu3, "cudaEventSynchronize: unspecified launch failure"),
		}},
		{"firmware hang", fail, broken("gpu", gpu6), words("119"), Fault{
			LogDuring: xid(gpu6, 119, "pid=4121, name=soak, Timeout after 6s of waiting for RPC response from GPU6 GSP!"),
			Output:    stopsInSoak(gpu6, "cudaEventSynchronize: the launch timed out and was terminated"),
		}},
		// Poor cooling.
		{"heat sink off", fail, broken("gpu", gpu6), words("compute", "heat sink"), Fault{
			Scale: Slow(gpu6, Compute, 0.74), Sensors: throttled(gpu6, record.ThrottleHardwareThermal|record.ThrottleHardwareSlowdown, 92),
		}},
		{"fades in the soak", fail, broken("gpu", gpu3), words("compute", "heat sink"), Fault{
			Scale: when(0.78, func(w Work) bool { return w.On(gpu3, Compute) && w.Elapsed > 0.3 }),
			Sensors: func(step record.Step, gpu string, s *record.Sample) {
				if step.Benchmark == "soak" && s.Seconds > 90 {
					throttled(gpu3, record.ThrottleSoftwareThermal, 87)(step, gpu, s)
				}
			},
		}},
		// NVLink and NVSwitch.
		{"NVLinks down", fail, broken("gpu", gpu3), words("copies between GPUs", "18"), Fault{
			Host: onGPU(gpu3, func(g *record.GPU) { g.NVLinks[4], g.NVLinks[5] = record.NVLink{Index: 4}, record.NVLink{Index: 5} }), Scale: Slow(gpu3, NVLink, 16.0/18),
		}},
		{"NVLink errors", fail, broken("gpu", gpu6), words("NVLink"), Fault{
			After: onGPU(gpu6, func(g *record.GPU) {
				g.NVLinks[2].Errors = map[string]uint64{"replay": 9120, "recovery": 4, "crc": 77310}
			}),
			LogDuring: xid(gpu6, 74, "NVLink: fatal error detected on link 2(0x0, 0x0, 0x10000, 0x0, 0x0, 0x0, 0x0)"),
		}},
		{"slow row and column", fail, broken("gpu", gpu6), words("copies between GPUs", "NCCL all_reduce"), Fault{Scale: Slow(gpu6, NVLink, 0.6)}},
		{"one slow pair", fail, words("hardware gpu "+gpu3, "hardware gpu "+gpu6), words("with " + gpu6 + " only"), Fault{
			Scale: when(0.5, func(w Work) bool { return len(w.GPUs) == 2 && w.On(gpu3, NVLink) && w.On(gpu6, NVLink) }),
		}},
		{"slow NVSwitch", fail, broken("host", ""), words("NVSwitch"), Fault{Scale: when(0.75, func(w Work) bool { return w.Uses&NVLink != 0 })}},
		// Weak power.
		{"power brake", fail, broken("gpu", gpu3), words("compute", "power"), Fault{
			Scale: Slow(gpu3, Compute, 0.5), Sensors: throttled(gpu3, record.ThrottlePowerBrake|record.ThrottleHardwareSlowdown, 55),
		}},
		{"low power limit", fail, words("configuration gpu " + gpu6), words("compute", "500"), Fault{
			Host: onGPU(gpu6, func(g *record.GPU) { g.PowerLimitWatts = new(500.0) }), Scale: Slow(gpu6, Compute, 0.82),
		}},
		// Silently wrong or slow arithmetic.
		{"wrong product", fail, broken("gpu", gpu3), words("wrong arithmetic", "Replace"), Fault{Wrong: wrongIn("gemm", "bf16", gpu3)}},
		{"wrong everywhere", fail, broken("gpu", gpu6), words("wrong arithmetic", "residual"), Fault{Wrong: func(w Work) bool { return w.On(gpu6, Compute) }}},
		{"wrong sum in a collective", fail, broken("host", ""), words("wrong values", "burn-in"), Fault{Wrong: wrongIn("all_reduce_perf", "", gpu3)}},
		{"slow GPU", fail, broken("gpu", gpu3), words("compute", "Replace"), Fault{Scale: Slow(gpu3, Compute, 0.88)}},
	}
}

func hostFaults() []planted {
	onNode1 := func(w Work) bool { return w.Uses&HostMemory != 0 && slices.Contains(w.Nodes, 1) }
	return []planted{
		// DIMMs and processors.
		{"slow memory on one socket", fail, broken("numa", "1"), words("host memory bandwidth", "host transfers", "DIMM"), Fault{Scale: when(0.6, onNode1)}},
		{"slow transfers on one socket", fail, broken("numa", "1"), words("host transfers", "processor"), Fault{
			Scale: when(0.6, func(w Work) bool { return onNode1(w) && len(w.GPUs) > 0 }),
		}},
		{"uncorrected memory error", fail, broken("host", ""), words("DIMM"), Fault{After: func(f *host) { f.Memory.UncorrectedErrors = new(uint64(1)) }}},
		{"DIMMs missing", fail, words("order host", "configuration host"), words("2 TiB"), Fault{
			Scale: when(0.87, onNode1), Host: func(f *host) {
				f.Memory.DIMMs, f.Memory.InstalledBytes, f.Memory.UsableBytes = f.Memory.DIMMs[:30], new(uint64(1920<<30)), new(uint64(1888<<30))
				f.NUMA[1].MemoryBytes = new(uint64(881 << 30))
			},
		}},
		// Settings that imitate faults.
		{"ACS on", fail, words("configuration host"), words("RDMA from device memory", "ACS"), Fault{
			Scale: when(0.35, func(w Work) bool { return w.Uses&PCIe != 0 && w.Uses&Adapter != 0 }), Host: func(f *host) {
				for i := range f.GPUs {
					f.GPUs[i].PCI.ACS, f.Accelerators[i].PCI.ACS = f.GPUs[i].PCI.Path[3:], f.GPUs[i].PCI.Path[3:]
				}
			},
		}},
		{"no peer memory", incomplete, words("configuration host"), words("peermem"), Fault{
			Host: func(f *host) { f.NVIDIA.PeerMemory, f.NVIDIA.OpenModule = new(false), new(false) },
		}},
		{"fabric manager down", incomplete, words("configuration host"), words("fabric"), Fault{
			Host: func(f *host) {
				f.NVIDIA.FabricManager = new(false)
				for i := range f.GPUs {
					f.GPUs[i].Fabric.State = "in-progress"
				}
			},
			Output: func(_ record.Step, process record.Process, out *Output) {
				if len(process.Devices.GPUs) > 0 {
					*out = Output{Stderr: "system not yet initialized\n", Code: 1, Seconds: 1}
				}
			},
		}},
		{"port without a subnet manager", incomplete, words("configuration port " + port5), words("subnet manager"), Fault{
			Host: onPort(port5, func(p *record.Port) { p.State, p.LID, p.SubnetManagerLID = "init", new(0xffff), new(0) }),
		}},
		{"sockets for NCCL", fail, words("configuration host"), words("TCP sockets"), Fault{
			Output: func(step record.Step, _ record.Process, out *Output) {
				if step.Benchmark == "nccl-adapters" {
					out.Stderr = strings.NewReplacer("network IB", "network Socket", "NET/IB/", "NET/Socket/", "/GDRDMA", "").Replace(out.Stderr)
				}
			},
		}},
		// What is no reason to refuse a server.
		{"one noisy sample", pass, broken("gpu", gpu3), nil, Fault{
			Attempts: map[string]int{"memory": 2}, Scale: when(0.8, func(w Work) bool { return w.On(gpu3, HBM) && w.Attempt == 1 }),
		}},
		{"errors on a storage port", pass, nil, nil, Fault{After: onPort("mlx5_8", func(p *record.Port) { p.Counters["port_xmit_discards"] = 40 })}},
		{"an application's Xid", pass, nil, nil, Fault{Log: xid(gpu3, 31, "pid=811, name=python, Ch 00000008, MMU Fault")}},
	}
}
