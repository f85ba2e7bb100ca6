package plausible

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/manifests"
)

func (a *attempt) nccl(p process) {
	a.parserSays(p, "does not follow from", "but the rows average")
	a.namedGPUs(p, rankLine)
	a.rememberTable(p)
	worked := 0.0
	for _, m := range a.metric("time") {
		worked += m.Value / 1e6 * p.flag("-n")
	}
	a.work(p, worked)

	// One rank moves nothing over a link, and has no bus rate.
	ranks := float64(len(p.Devices.GPUs))
	if ranks < 2 {
		return
	}
	var slowest ceiling
	for _, gpu := range p.Devices.GPUs {
		c := a.peer(gpu.PCI)
		if p.Env["NCCL_P2P_DISABLE"] == "1" && p.Env["NCCL_NVLS_ENABLE"] == "0" {
			c = a.pcie(gpu.PCI)
		}
		if slowest.value == 0 || c.value > 0 && c.value < slowest.value {
			slowest = c
		}
	}
	collective := p.Labels["collective"]
	if collective == "all_reduce" {
		// Where the switch does the sums, each GPU sends its data once, and busbw still counts a ring's traffic.
		slowest = slowest.times(2*(ranks-1)/ranks, " with sums in the switch")
	}
	for _, m := range slices.Backward(a.metric("busbw")) {
		a.under(p.device(), collective+" busbw at "+m.Labels[bench.LabelSize]+" bytes", m.Value, slowest)
	}
}

func (a *attempt) nvbandwidth(p process) {
	a.namedGPUs(p, deviceLine)
	a.rememberTable(p)
	if match := hostLine.FindStringSubmatch(p.stdout[:min(len(p.stdout), 2000)]); match != nil {
		a.namedHost(p, match[1])
	}
	type path struct {
		gpu  string
		host bool
	}
	ceilings := map[path]ceiling{}
	for _, m := range a.measured {
		test := m.Labels["test"]
		at := path{m.Labels[bench.LabelGPU], strings.Contains(test, "host")}
		if m.Unit != manifests.GBps || test == "device_local_copy" {
			continue
		}
		c, known := ceilings[at]
		if !known {
			if c = a.peer(at.gpu); at.host {
				c = a.pcie(at.gpu)
			}
			ceilings[at] = c
		}
		if strings.Contains(test, "bidirectional") {
			c = c.times(2, ", both ways")
		}
		a.under(gpuName(at.gpu), test, m.Value, c)
	}
}

func (a *attempt) hpl(p process) {
	a.parserSays(p, "does not agree with")
	worked := 0.0
	for _, m := range a.metric("rate") {
		if m.Value > 0 {
			worked += solveTeraOperations(number(m.Labels["n"])) / m.Value
		}
		if gpus := p.Devices.GPUs; len(gpus) > 0 {
			a.compute(gpus[0], event{Type: "fp64"}, "HPL for each GPU", m.Value/float64(len(gpus)), 0, burstSlack)
		}
	}
	a.work(p, worked)
}

var (
	adapterLine = regexp.MustCompile(`Device\s+: (\S+)`)
	queuePair   = regexp.MustCompile(`QPN .*`)
)

func (a *attempt) perftest(p process) {
	var own []string
	var header string
	worked, rows, addressed := 0.0, 0, false
	for line := range strings.Lines(p.stdout) {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "Dual-port"):
			if match := adapterLine.FindStringSubmatch(line); match != nil && !slices.Contains(p.Devices.RDMA, match[1]) {
				a.breach(ForeignDevice, p.device(), "its log names adapter %s, and it was given %s", match[1], strings.Join(p.Devices.RDMA, ", "))
			}
		case strings.HasPrefix(line, "device name = [") && len(p.Devices.GPUs) == 1:
			a.namedModel(p, p.Devices.GPUs[0].PCI, strings.Trim(strings.TrimPrefix(line, "device name ="), " []"))
		case strings.HasPrefix(line, "local address:"):
			own, addressed = append(own, queuePair.FindString(line)), addressed || strings.Contains(line, "VAddr")
		case strings.HasPrefix(line, "#bytes"):
			header = line
		case header != "" && startsWithDigit(line):
			cells := strings.Fields(line)
			own, rows = append(own, cells...), rows+1
			worked += a.perftestRow(p, header, cells)
		}
	}
	// No kernel runs, so no load is looked for. Its clock is the processor's, at an estimated rate.
	a.fitsProcess(p, worked/burstSlack)
	// Sound ports give the same figures, but the kernel places each buffer at random.
	if rows > 0 && (addressed || rows >= 8) {
		a.remember(p, append(own, p.Name), true)
	}
	if p.Name == a.Step.Processes[len(a.Step.Processes)-1].Name {
		a.rdmaCeilings(p)
	}
}

// perftestRow checks a row's sums, and gives the least time that it took.
func (a *attempt) perftestRow(p process, header string, cells []string) float64 {
	if strings.Contains(header, "t_min") && len(cells) > 2 {
		return number(cells[1]) * number(cells[2]) / 1e6
	}
	if !strings.Contains(header, "MsgRate[Mpps]") || len(cells) != 5 {
		return 0
	}
	size, iterations, average, mpps := number(cells[0]), number(cells[1]), number(cells[3]), number(cells[4])
	perMpps, unit := size*1e6/(1<<20), "MiB/s"
	if strings.Contains(header, "average[Gb/sec]") {
		perMpps, unit = size*8/1e3, "Gb/s"
	}
	const lastDigit = 1e-6
	if rate := mpps * perMpps; math.Abs(average-rate) > 0.06*rate+lastDigit*perMpps+0.01 {
		a.breach(RateDisagrees, p.device(), "it gives %s %s, but %s million messages of %s bytes a second make %.5g", cells[3], unit, cells[4], cells[0], rate)
	}
	// perftest prints a rate of zero when it fails to time its messages. That claims nothing, and grading takes no figure from it.
	if mpps <= 0 {
		return 0
	}
	return iterations / (mpps + lastDigit) / 1e6
}

func (a *attempt) rdmaCeilings(p process) {
	for _, m := range a.metric("bandwidth") {
		port, peer := m.Labels[bench.LabelPort], m.Labels[bench.LabelPeerPort]
		ceilings := []ceiling{a.slot(port)}
		// Traffic that stays inside one adapter never meets the wire.
		if peer != "" && !a.oneCard(port, peer) {
			ceilings = append(ceilings, a.port(port), a.port(peer))
		}
		if !slices.ContainsFunc(ceilings, func(c ceiling) bool { return c.value > 0 }) {
			a.unchecked("some rates of %s have no ceiling, since no physical link is known to bound them", a.Step.Benchmark)
		}
		for _, c := range slices.Backward(ceilings) {
			if m.Labels["direction"] != "one-way" {
				c = c.times(2, ", both ways")
			}
			a.under(p.device(), m.Labels["test"], m.Value, c)
		}
	}
}

// oneCard reports whether two ports may be functions of one adapter, which switches between them itself.
func (a *attempt) oneCard(port, peer string) bool {
	bus := func(port string) string {
		name, _, _ := strings.Cut(port, ":")
		for _, adapter := range a.host.RDMA {
			if adapter.Name == name && adapter.PCI != nil {
				return adapter.PCI.Address[:max(strings.LastIndex(adapter.PCI.Address, ":"), 0)]
			}
		}
		return ""
	}
	return bus(port) == bus(peer)
}

func startsWithDigit(line string) bool { return line != "" && line[0] >= '0' && line[0] <= '9' }
