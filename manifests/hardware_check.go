package manifests

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// check validates the table and tidies its spelling.
func (h *Hardware) check(at Node) error {
	return cmp.Or(
		checkRows(&h.GPUs, at.At("gpus"), (*GPU).check),
		checkRows(&h.NPUs, at.At("npus"), (*NPU).check),
		checkRows(&h.InfiniBand, at.At("infiniband"), (*InfiniBand).check),
		checkRows(&h.PCIe, at.At("pcie"), (*PCIe).check),
	)
}

func checkRows[T row](rows *[]T, at Node, check func(*T, Node) error) error {
	if len(*rows) == 0 {
		*rows = nil
	}
	seen := map[string]bool{}
	for i := range *rows {
		if err := check(&(*rows)[i], at.Item(i)); err != nil {
			return err
		}
		key := (*rows)[i].key()
		if seen[key] {
			return at.Item(i).Errorf("%s has two rows: keep one", key)
		}
		seen[key] = true
	}
	return nil
}

func (g *GPU) check(at Node) error {
	err := cmp.Or(
		checkID(at, &g.ID),
		required(at, "model", &g.Model),
		required(at, "source", &g.Source),
		within(at, "sms", g.SMs, 1, 1e4),
		within(at, "memory", g.Memory, 1<<20, 1<<50),
		within(at, "memory_gb_per_s", g.MemoryGBps, 10, 1e5),
		within(at, "pcie_generation", g.PCIeGeneration, 1, 9),
		within(at, "pcie_width", g.PCIeWidth, 1, 32),
		within(at, "watts", g.Watts, 1, 1e4),
		g.NVLink.check(at.At("nvlink")),
	)
	if err != nil {
		return err
	}
	return g.checkRates(at)
}

func (l *NVLink) check(at Node) error {
	if l == nil {
		return nil
	}
	return cmp.Or(within(at, "links", l.Links, 0, 1000), within(at, "gb_per_s", l.GBps, 10, 1e5))
}

func (g *GPU) checkRates(at Node) error {
	if len(g.Rates) > 0 && g.SMs == nil {
		return at.Errorf("rates are those of one SM: give sms too")
	}
	rates := map[string]Rate{}
	for _, kind := range slices.Sorted(maps.Keys(g.Rates)) {
		rate, place := g.Rates[kind], at.At("rates").At(kind)
		if err := Choose("type", &kind, RateKinds()...); err != nil {
			return place.Errorf("%v", err)
		}
		if _, twice := rates[kind]; twice {
			return place.Errorf("%s is given twice: keep one", kind)
		}
		err := cmp.Or(within(place, "per_clock", &rate.PerClock, 1, 1e6), within(place, "mhz", &rate.MHz, 100, 1e4))
		if err != nil {
			return err
		}
		rates[kind] = rate
	}
	g.Rates = rates
	return nil
}

func (n *NPU) check(at Node) error {
	if n.Chip = strings.ToUpper(strings.TrimSpace(n.Chip)); (n.Cores == nil) != (n.MHz == nil) {
		return at.Errorf("cores and mhz tell a bin together: give both, or neither")
	}
	return cmp.Or(
		within(at, "cores", n.Cores, 1, 1e4), within(at, "mhz", n.MHz, 100, 1e4),
		within(at, "peer_gb_per_s", n.PeerGBps, 1, 1e5),
		checkID(at, &n.ID), required(at, "model", &n.Model), required(at, "source", &n.Source),
		within(at, "fp16_tflops", n.FP16TFLOPS, 1, 1e5), within(at, "int8_tops", n.INT8TOPS, 1, 1e5),
		within(at, "memory", n.Memory, 1<<20, 1<<50), within(at, "memory_gb_per_s", n.MemoryGBps, 10, 1e5),
		within(at, "link_gb_per_s", n.LinkGBps, 10, 1e5), within(at, "watts", n.Watts, 1, 1e4),
	)
}

func (i *InfiniBand) check(at Node) error {
	i.Name = strings.ToUpper(i.Name)
	return cmp.Or(required(at, "name", &i.Name), required(at, "source", &i.Source),
		within(at, "lane_gbit_per_s", &i.LaneGbps, 1, 1e4))
}

func (p *PCIe) check(at Node) error {
	return cmp.Or(within(at, "generation", &p.Generation, 1, 9), required(at, "source", &p.Source),
		within(at, "lane_gbit_per_s", &p.LaneGbps, 1, 1e4))
}

var pciIDForm = regexp.MustCompile(`^[0-9a-f]{4}:[0-9a-f]{4}$`)

func checkID(at Node, id *string) error {
	if *id = strings.ToLower(strings.TrimSpace(*id)); !pciIDForm.MatchString(*id) {
		return at.At("id").Errorf("%q is not a PCI ID: "+
			"write vendor and device as `lspci -nn` shows them, such as id: 10de:2335", *id)
	}
	return nil
}

func required(at Node, key string, value *string) error {
	if *value = strings.TrimSpace(*value); *value == "" {
		return at.At(key).Errorf("the row has no %s: add one", key)
	}
	return nil
}

// within refuses a zero that stands for unknown, and a figure in the wrong unit.
func within[T int | float64 | Size](at Node, key string, value *T, least, most T) error {
	if value != nil && (*value < least || *value > most) {
		return at.At(key).Errorf("%s is %v: give %v to %v, and leave out what is not known",
			key, *value, least, most)
	}
	return nil
}
