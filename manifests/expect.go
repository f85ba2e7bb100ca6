package manifests

import (
	"cmp"
	"errors"
	"math"
	"path"
	"reflect"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Expect is what was ordered. What it leaves out is not checked.
type Expect struct {
	// Nodes is the least number of servers in the delivery. The rest describes each of them.
	Nodes *int `yaml:"nodes,omitempty"`

	GPU  *ExpectGPU    `yaml:"gpu,omitempty"`
	NPU  *ExpectNPU    `yaml:"npu,omitempty"`
	RDMA []ExpectPorts `yaml:"rdma,omitempty"`
	CPU  *ExpectCPU    `yaml:"cpu,omitempty"`
	// Memory is the installed size. Once checked, its unit is a binary one.
	Memory *Quantity     `yaml:"memory,omitempty"`
	DIMMs  *ExpectDIMMs  `yaml:"dimms,omitempty"`
	Disks  []ExpectDisks `yaml:"disks,omitempty"`
	BMC    *ExpectBMC    `yaml:"bmc,omitempty"`
	// BIOS and Kernel are read by HoldRelease, and OS by HoldOS.
	BIOS   string `yaml:"bios,omitempty"`
	OS     string `yaml:"os,omitempty"`
	Kernel string `yaml:"kernel,omitempty"`
}

// ExpectGPU describes all of a host's GPUs. Versions are read by VersionMatches.
type ExpectGPU struct {
	Model  string `yaml:"model,omitempty"`
	Count  *int   `yaml:"count,omitempty"`
	Driver string `yaml:"driver,omitempty"`
	VBIOS  string `yaml:"vbios,omitempty"`
}

// ExpectNPU describes all of a host's NPUs.
type ExpectNPU struct {
	Model    string `yaml:"model,omitempty"`
	Count    *int   `yaml:"count,omitempty"`
	Driver   string `yaml:"driver,omitempty"`
	Firmware string `yaml:"firmware,omitempty"`
	// Memory is that of each NPU, and Rate that of its own port.
	Memory *Quantity `yaml:"memory,omitempty"`
	Rate   *Quantity `yaml:"rate,omitempty"`
}

// ExpectPorts describes one kind of RDMA port, such as those of the compute fabric.
type ExpectPorts struct {
	Ports int       `yaml:"ports"`
	Link  string    `yaml:"link,omitempty"`
	Rate  *Quantity `yaml:"rate,omitempty"`
	// Adapters counts the cards that carry the ports. Model and Firmware are theirs.
	Adapters *int   `yaml:"adapters,omitempty"`
	Model    string `yaml:"model,omitempty"`
	Firmware string `yaml:"firmware,omitempty"`
	// Names holds patterns for "mlx5_0" or "mlx5_0:1", to name the ports. Without it they are chosen by their kind.
	Names []string     `yaml:"names,omitempty"`
	Cable *ExpectCable `yaml:"cable,omitempty"`
}

// ExpectCPU describes the processors. Cores counts those of all sockets.
type ExpectCPU struct {
	Model   string `yaml:"model,omitempty"`
	Sockets *int   `yaml:"sockets,omitempty"`
	Cores   *int   `yaml:"cores,omitempty"`
}

// ExpectDisks describes one kind of disk.
type ExpectDisks struct {
	Count    int       `yaml:"count"`
	Kind     string    `yaml:"kind,omitempty"`
	Size     *Quantity `yaml:"size,omitempty"`
	Model    string    `yaml:"model,omitempty"`
	Firmware string    `yaml:"firmware,omitempty"`
	// New asks for NVMe drives with next to no wear and few power-on hours. MaxHours, if set, says how few.
	New      bool `yaml:"new,omitempty"`
	MaxHours *int `yaml:"max_hours,omitempty"`
}

// Amount gives a checked quantity in a unit, and 0 for none.
func Amount(q *Quantity, unit string) float64 {
	if q == nil {
		return 0
	}
	value, _ := q.In(unit)
	return math.Round(value*1e3) / 1e3
}

// check validates the block, and rewrites it with the usual spellings.
func (e *Expect) check(at Node) error {
	if e == nil {
		return nil
	}
	// The checks do not depend on each other, and the first error is returned.
	errs := []error{e.GPU.check(at.At("gpu")), e.NPU.check(at.At("npu"))}
	for i := range e.RDMA {
		errs = append(errs, e.RDMA[i].check(at.At("rdma").Item(i)))
	}
	errs = append(errs, e.CPU.check(at.At("cpu")), checkMemory(at, "memory", e.Memory), e.DIMMs.check(at.At("dimms")),
		checkCount(at, "nodes", e.Nodes, 1), checkVersion(at, "bios", &e.BIOS), checkOS(at, &e.OS),
		checkVersion(at, "kernel", &e.Kernel), e.BMC.check(at.At("bmc")))
	for i := range e.Disks {
		errs = append(errs, e.Disks[i].check(at.At("disks").Item(i)))
	}
	rest := *e
	rest.RDMA, rest.Disks = nil, nil
	if len(e.RDMA)+len(e.Disks) == 0 && reflect.ValueOf(rest).IsZero() {
		return at.Errorf("expect orders nothing: remove it, or add an item such as gpu: {model: H200 SXM, count: 8}")
	}
	return cmp.Or(errs...)
}

func (g *ExpectGPU) check(at Node) error {
	if g == nil {
		return nil
	}
	return cmp.Or(checkModel(at, &g.Model), checkCount(at, "count", g.Count, 0),
		checkVersion(at, "driver", &g.Driver), checkVersion(at, "vbios", &g.VBIOS),
		checkGiven(at, g, "{model: H200 SXM, count: 8}"))
}

func (n *ExpectNPU) check(at Node) error {
	if n == nil {
		return nil
	}
	return cmp.Or(checkModel(at, &n.Model), checkCount(at, "count", n.Count, 0), checkAmount(at, "rate", n.Rate, Gbps),
		checkVersion(at, "driver", &n.Driver), checkVersion(at, "firmware", &n.Firmware),
		checkAmount(at, "memory", n.Memory, "GB"), checkGiven(at, n, "{model: Ascend 910B, count: 8}"))
}

func (c *ExpectCPU) check(at Node) error {
	if c == nil {
		return nil
	}
	return cmp.Or(checkModel(at, &c.Model), checkCount(at, "sockets", c.Sockets, 1),
		checkCount(at, "cores", c.Cores, 1),
		checkGiven(at, c, "{model: Xeon Platinum 8480C, sockets: 2}"))
}

func (d *ExpectDisks) check(at Node) error {
	if d.Kind = strings.TrimSpace(d.Kind); d.Kind != "" {
		if err := Choose("kind of drive", &d.Kind, record.DriveNVMe, record.DriveSSD, record.DriveHDD); err != nil {
			return at.At("kind").Errorf("%v", err)
		}
	}
	if d.Kind == record.DriveHDD && (d.New || d.MaxHours != nil) {
		return at.Errorf("wear and hours are read from NVMe drives only: remove new and max_hours from this item")
	}
	if d.MaxHours != nil && *d.MaxHours < 1 {
		return at.At("max_hours").Errorf("%d is too low: give 1 or more", *d.MaxHours)
	}
	return cmp.Or(checkCount(at, "count", &d.Count, 1), checkAmount(at, "size", d.Size, "TB"),
		checkModel(at, &d.Model), checkVersion(at, "firmware", &d.Firmware))
}

func checkMemory(at Node, key string, m *Quantity) error {
	if m == nil {
		return nil
	}
	switch m.Unit {
	case "":
		return at.At(key).Errorf("%s has no unit: write it like 2 TiB", m)
	case "MB", "GB", "TB":
		// Memory is sold in binary units under decimal names. Read as decimal, 2 TB would pass with two DIMMs missing.
		m.Unit = m.Unit[:1] + "iB"
	}
	return checkAmount(at, key, m, Bytes)
}

func (p *ExpectPorts) check(at Node) error {
	switch link := strings.ToLower(strings.TrimSpace(p.Link)); link {
	case "":
		p.Link = ""
	case "ib":
		p.Link = record.InfiniBand
	case "roce", "rocev2", "roce v2", "eth":
		p.Link = record.Ethernet
	default:
		if err := Choose("link layer", &p.Link, record.InfiniBand, record.Ethernet); err != nil {
			return at.At("link").Errorf("%v", err)
		}
	}
	for i, name := range p.Names {
		p.Names[i] = strings.TrimSpace(name)
		if _, err := path.Match(p.Names[i], ""); errors.Is(err, path.ErrBadPattern) || p.Names[i] == "" {
			return at.At("names").Item(i).Errorf("%q is not a port's name or a pattern: "+
				"write one like mlx5_0, mlx5_0:1 or mlx5_[0-7]", name)
		}
	}
	if p.Adapters != nil && p.Ports > 0 && *p.Adapters > p.Ports {
		return at.At("adapters").Errorf("%d adapters have more than %d ports: count the ports of all of them",
			*p.Adapters, p.Ports)
	}
	return cmp.Or(checkCount(at, "ports", &p.Ports, 1), checkCount(at, "adapters", p.Adapters, 1),
		checkAmount(at, "rate", p.Rate, Gbps), p.Cable.check(at.At("cable")),
		checkModel(at, &p.Model), checkVersion(at, "firmware", &p.Firmware))
}

func checkGiven(at Node, item any, example string) error {
	if reflect.ValueOf(item).Elem().IsZero() {
		return at.Errorf("this item orders nothing: remove it, or write it like %s", example)
	}
	return nil
}

func checkCount(at Node, key string, count *int, least int) error {
	if count != nil && *count < least {
		return at.At(key).Errorf("give %s as a number, %d or more", key, least)
	}
	return nil
}

func checkAmount(at Node, key string, q *Quantity, unit string) error {
	if q == nil {
		return nil
	}
	if _, err := q.In(unit); err != nil {
		return at.At(key).Errorf("%v", err)
	}
	if Amount(q, unit) <= 0 {
		return at.At(key).Errorf("%s is too small to be an order: check the number and its unit", q)
	}
	return nil
}

func checkModel(at Node, model *string) error {
	if *model = strings.TrimSpace(*model); *model != "" && len(modelWords(*model)) == 0 {
		return at.At("model").Errorf("%q names no model: write it as `appliance fingerprint --as-suite` does",
			*model)
	}
	return nil
}

func checkVersion(at Node, key string, version *string) error {
	if *version = strings.TrimSpace(*version); *version != "" && !versionForm.MatchString(*version) {
		return at.At(key).Errorf("%q is not a version: "+
			`write one like 580.95.05, 580 for any of that series, or ">= 570"`, *version)
	}
	return nil
}
