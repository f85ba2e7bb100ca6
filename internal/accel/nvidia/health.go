package nvidia

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

func rules() []rule.Rule {
	return []rule.Rule{
		serialsRead,
		boardComplete,
		alikeGPUs,
		eachGPU(counters, eccOn, infoROMRead, recovery),
		eachGPU(nvlinks, nvlinkErrors, pcieLink, pcieErrors, sensorLevels, powerLimit),
		fabricManager,
		eachGPU(joinedFabric, fabricHealth, mig),
		peerMemory,
	}
}

// eachGPU applies rules to one GPU after another, so that each GPU's findings stay together.
func eachGPU(rules ...func(*rule.Check, record.GPU)) rule.Rule {
	return func(c *rule.Check) {
		for _, gpu := range c.Host.GPUs {
			for _, apply := range rules {
				apply(c, gpu)
			}
		}
	}
}

func ofGPU(gpu record.GPU) record.Labels { return record.Labels{bench.LabelGPU: gpu.PCI.Address} }

func sameGPU(gpu record.GPU) func(*record.Fingerprint) *record.GPU {
	return func(host *record.Fingerprint) *record.GPU { return host.GPU(gpu.PCI.Address) }
}

// desktop is true of cards that come with ECC off, or with none.
func desktop(gpu record.GPU) bool {
	return slices.ContainsFunc([]string{"GeForce", "RTX", "TITAN", "Quadro", "Laptop"}, func(word string) bool {
		return strings.Contains(gpu.Name, word)
	})
}

// architecture is the major compute capability: 7 is Volta, 8 Ampere. It is 0 if unknown.
func architecture(gpu record.GPU) int {
	major, _, _ := strings.Cut(gpu.ComputeCapability, ".")
	n, _ := strconv.Atoi(major)
	return n
}

func serialsRead(c *rule.Check) {
	for _, gpu := range c.Host.GPUs {
		if gpu.Serial == "" && !desktop(gpu) && len(c.Host.GPUs) > 1 {
			c.Unread(record.Say("serial numbers"), gpu.PCI.Address)
		}
	}
}

func powerLimit(c *rule.Check, gpu record.GPU) {
	low := rule.Ever(c, sameGPU(gpu), func(g *record.GPU) bool {
		return g.PowerLimitWatts != nil && *g.PowerLimitWatts < rule.Value(g.DefaultPowerLimitWatts)-1
	})
	if low != nil {
		c.Setting(c.Strict(), "power-limit", ofGPU(gpu),
			record.Say("its power limit is %.0f W, below its default of %.0f W",
				*low.PowerLimitWatts, *low.DefaultPowerLimitWatts),
			"Restore the default with `nvidia-smi -pl`, and look for a power cap in the BMC.")
	} else if (gpu.PowerLimitWatts == nil || gpu.DefaultPowerLimitWatts == nil) && !desktop(gpu) {
		c.Unread(record.Say("power limits"), gpu.PCI.Address)
	}
}

func mig(c *rule.Check, gpu record.GPU) {
	if rule.Ever(c, sameGPU(gpu), func(g *record.GPU) bool { return rule.Is(g.MIG, true) }) != nil {
		c.Setting(record.Incomplete, "mig", ofGPU(gpu), record.Say("MIG splits it, and the benchmarks need it whole"),
			"Run `nvidia-smi -mig 0` as root.")
	}
}

func peerMemory(c *rule.Check) {
	if len(c.Host.GPUs) > 0 && c.PortsOrdered() && len(c.Ports) > 0 && bench.GPUDirect(c.Host) == "" {
		c.Setting(record.Incomplete, "peer-memory", nil,
			record.Say("No adapter can reach GPU memory: nvidia-peermem is not loaded, "+
				"and dmabuf needs NVIDIA's open kernel module and Linux 5.12."),
			"Run `modprobe nvidia-peermem`.")
	}
}

func sensorLevels(c *rule.Check, gpu record.GPU) {
	w := rule.Value(c.Sensors[gpu.UUID])
	if w.Worked && !w.ThrottleRead {
		c.Unread(record.Say("throttling"), gpu.PCI.Address)
	}
	lasting := "throttle.software_thermal_pct"
	if desktop(gpu) {
		lasting = "throttle.software_thermal_desktop_pct"
	}
	highest := map[string]float64{
		"temperature_c":                  w.Core.Held(),
		"memory_temperature_c":           w.Memory.Held(),
		"throttle.hardware_thermal":      float64(w.Throttled[record.ThrottleHardwareThermal]),
		"throttle.software_thermal":      float64(w.Throttled[record.ThrottleSoftwareThermal]),
		lasting:                          w.Percent[record.ThrottleSoftwareThermal],
		"throttle.power_brake":           float64(w.Throttled[record.ThrottlePowerBrake]),
		"throttle.hardware_slowdown":     float64(w.Throttled[record.ThrottleHardwareSlowdown]),
		"throttle.hardware_slowdown_pct": w.Percent[record.ThrottleHardwareSlowdown],
	}
	addViolations(c, gpu, w, lasting, highest)
	c.Report(ofGPU(gpu), c.Readings(sensors(), highest))
}
