package manifests

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// HostPort is one RDMA port of a host.
type HostPort struct {
	// Name is as labels have it: "mlx5_0:1".
	Name    string
	Adapter record.Adapter
	Port    record.Port
}

// HostPorts lists the ports of the adapters that carry data, each physical port once.
func HostPorts(host *record.Fingerprint) []HostPort {
	adapters := host.DataAdapters()
	ports := slices.Grow([]HostPort(nil), len(adapters))
	for _, adapter := range adapters {
		if slices.ContainsFunc(adapters, func(parent record.Adapter) bool { return isFunctionOf(adapter, parent) }) {
			continue
		}
		for _, port := range adapter.Ports {
			ports = append(ports, HostPort{adapter.Name + ":" + strconv.Itoa(port.Number), adapter, port})
		}
	}
	return ports
}

// isFunctionOf reports whether an adapter is a virtual function or a sub-function of parent, and so shows
// parent's port again. A guest has no parent, and its virtual functions are all the ports that it has.
func isFunctionOf(adapter, parent record.Adapter) bool {
	p, a := parent.PCI, adapter.PCI
	if p == nil || a == nil {
		return false
	}
	if p.Address == a.Address { // the driver numbers a sub-function after its parent
		order := cmp.Or(cmp.Compare(len(parent.Name), len(adapter.Name)), cmp.Compare(parent.Name, adapter.Name))
		return a.Address != "" && order < 0
	}
	return virtual(a) && !virtual(p) && len(a.Path) > 1 && slices.Equal(a.Path, p.Path)
}

func virtual(device *record.PCIDevice) bool {
	ids := []string{"15b3:1014", "15b3:1016", "15b3:1018", "15b3:101a", "15b3:101c", "15b3:101e", "15b3:a2d3"}
	return slices.Contains(ids, pciID(*device))
}

// Virtual reports whether the port is that of a virtual function.
func (p HostPort) Virtual() bool { return p.Adapter.PCI != nil && virtual(p.Adapter.PCI) }

// Up reports whether the port has a link, with or without a subnet manager.
func (p HostPort) Up() bool {
	return slices.Contains([]string{record.PortActive, "init", "armed"}, p.Port.State)
}

// Card is the same for all ports of one card, each of which may be a PCI function of its own.
func (p HostPort) Card() string {
	if pci := p.Adapter.PCI; pci != nil && pci.Address != "" {
		return pci.Address[:len(pci.Address)-1]
	}
	return p.Adapter.Name
}

// Board is the same for ports on cards of one model.
func (p HostPort) Board() string { return AdapterModel(p.Adapter) + " " + p.Adapter.Board }

func (p HostPort) sharesSwitch(device record.PCIDevice) bool {
	pci := p.Adapter.PCI
	return pci != nil && len(pci.Path) > 2 && len(device.Path) > 2 && pci.Path[1] == device.Path[1]
}

// BesideAccelerator reports whether the port shares a PCIe switch with one, as those of a compute fabric do.
func (p HostPort) BesideAccelerator(host *record.Fingerprint) bool {
	return slices.ContainsFunc(host.GPUs, func(gpu record.GPU) bool { return p.sharesSwitch(gpu.PCI) }) ||
		slices.ContainsFunc(host.Accelerators, func(a record.Accelerator) bool { return p.sharesSwitch(a.PCI) })
}

// Met reports whether the port is up, with the ordered link layer and at least the ordered rate.
func (e ExpectPorts) Met(p HostPort) bool {
	fast := e.Rate == nil || p.Port.RateGbps != nil && *p.Port.RateGbps >= Amount(e.Rate, Gbps)
	return p.Up() && fast && (e.Link == "" || e.Link == p.Port.LinkLayer)
}

// Ports gives, for each item of RDMA, the host's ports that it covers, in the host's order. That includes a port
// of the ordered kind that is down or slow. Other ports are only listed in the inventory. e may be nil.
// The caller must not change them.
func (e *Expect) Ports(host *record.Fingerprint) [][]HostPort {
	if e == nil {
		return nil
	}
	return record.Derive(host, e, e.choosePorts)
}

func (e *Expect) choosePorts(host *record.Fingerprint) [][]HostPort {
	turns := make([]int, len(e.RDMA))
	for i := range turns {
		turns[i] = i
	}
	// The most specific item chooses its ports first.
	slices.SortStableFunc(turns, func(i, j int) int {
		a, b := e.RDMA[i], e.RDMA[j]
		return cmp.Or(cmp.Compare(len(b.Names), len(a.Names)),
			cmp.Compare(Amount(b.Rate, Gbps), Amount(a.Rate, Gbps)),
			cmp.Compare(len(b.Link), len(a.Link)), cmp.Compare(b.Ports, a.Ports))
	})
	free, covered := HostPorts(host), make([][]HostPort, len(e.RDMA))
	for _, i := range turns {
		chosen := e.RDMA[i].choose(free, host)
		taken := func(p HostPort) bool {
			return slices.ContainsFunc(chosen, func(c HostPort) bool { return c.Name == p.Name })
		}
		covered[i] = only(free, taken)
		free = slices.DeleteFunc(free, taken)
	}
	return covered
}

// PortNames lists all the ports that the block covers, as "mlx5_0:1".
func (e *Expect) PortNames(host *record.Fingerprint) []string {
	var names []string
	for _, ports := range e.Ports(host) {
		for _, port := range ports {
			names = append(names, port.Name)
		}
	}
	return names
}

func only[T any](parts []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(parts), func(p T) bool { return !keep(p) })
}

func (e ExpectPorts) choose(pool []HostPort, host *record.Fingerprint) []HostPort {
	beside := func(p HostPort) bool { return p.BesideAccelerator(host) }
	if len(e.Names) > 0 {
		pool = only(pool, func(p HostPort) bool {
			return slices.ContainsFunc(e.Names, func(pattern string) bool {
				port, _ := path.Match(pattern, p.Name)
				adapter, _ := path.Match(pattern, p.Adapter.Name)
				return port || adapter
			})
		})
	} else {
		pool = e.alike(pool, beside, len(host.GPUs))
	}
	rank := func(p HostPort) (rank int) {
		// Each test counts more than all those after it. A port whose link has gone down was at least cabled.
		tests := []bool{e.Met(p), e.Link == p.Port.LinkLayer, beside(p), p.Up(), p.Port.Counters["link_downed"] > 0}
		for _, good := range tests {
			rank *= 2
			if good {
				rank++
			}
		}
		return rank
	}
	slices.SortStableFunc(pool, func(a, b HostPort) int { return cmp.Compare(rank(b), rank(a)) })
	if own := oneForEach(host.GPUs, pool); len(own) == e.Ports && e.Ports > 2 {
		return own
	}
	return pool[:min(e.Ports, len(pool))]
}

// oneForEach gives each GPU the first free port under its own PCIe switch, or nil if one gets none.
// A storage port of the same model under another switch then cannot stand in for a dead compute port.
func oneForEach(gpus []record.GPU, ports []HostPort) (own []HostPort) {
	free := slices.Clone(ports)
	for _, gpu := range gpus {
		i := slices.IndexFunc(free, func(p HostPort) bool { return p.sharesSwitch(gpu.PCI) })
		if i < 0 {
			return nil
		}
		own = append(own, free[i])
		free = slices.Delete(free, i, i+1)
	}
	return own
}

// alike keeps the ports of the ordered kind, so that a storage port is neither
// counted in place of a dead compute port nor blamed for a missing one.
func (e ExpectPorts) alike(pool []HostPort, beside func(HostPort) bool, gpus int) []HostPort {
	sameLink := func(p HostPort) bool { return e.Link == "" || e.Link == p.Port.LinkLayer }
	// narrow keeps only one kind of port. That kind must cover over half of the order.
	// It must also have enough ports for the whole order, unless the order is one port for each GPU.
	narrow := func(kind func(HostPort) bool) {
		ports, met := only(pool, kind), len(only(pool, e.Met))
		good, linked := len(only(ports, e.Met)), len(only(ports, sameLink))
		most := 2*good > e.Ports || met < e.Ports && 2*linked > e.Ports && 2*good >= met
		if most && (len(ports) >= e.Ports || e.Ports == gpus && met != e.Ports) {
			pool = ports
		}
	}
	if rail := only(pool, beside); e.Ports == gpus && gpus > 2 && len(only(rail, sameLink)) >= gpus {
		pool = rail // one port for each GPU is the compute fabric, even if all of them are bad
	} else if e.Ports >= gpus/2 && e.Ports > 2 {
		narrow(beside)
	}
	if len(only(pool, sameLink)) > e.Ports {
		boards, board := map[string]int{}, ""
		for _, p := range only(pool, e.Met) {
			boards[p.Board()]++
			if boards[p.Board()] > boards[board] {
				board = p.Board()
			}
		}
		narrow(func(p HostPort) bool { return p.Board() == board })
	}
	met := only(pool, e.Met)
	return only(pool, func(p HostPort) bool {
		if len(met) == 0 {
			return sameLink(p)
		}
		return slices.ContainsFunc(met, func(m HostPort) bool {
			return beside(m) == beside(p) && (m.Board() == p.Board() || beside(p) && sameLink(p))
		})
	})
}
