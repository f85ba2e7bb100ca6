package manifests

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// SuiteLike writes a suite that extends the default one, and orders what a known good host has.
func SuiteLike(host *record.Fingerprint, table Hardware, more ...func(*record.Fingerprint, *Expect)) []byte {
	suite := struct {
		Name    string  `yaml:"name"`
		Extends string  `yaml:"extends"`
		Expect  *Expect `yaml:"expect,omitempty"`
	}{"like-" + cmp.Or(host.Hostname, "this-host"), DefaultSuite, nil}
	e := expectOf(host, table)
	for _, add := range more {
		add(host, &e)
	}
	if !reflect.ValueOf(e).IsZero() {
		suite.Expect = &e
	}
	return encode(suite)
}

// shared gives the value that all parts have, or "" if they differ or it cannot stand in an order.
func shared[T any](parts []T, valid func(string) bool, get func(T) string) string {
	value := get(parts[0])
	if valid(value) && !slices.ContainsFunc(parts, func(part T) bool { return get(part) != value }) {
		return value
	}
	return ""
}

func isModel(name string) bool { return len(modelWords(name)) > 0 }

// groups sorts parts by a key, in the order in which the keys first come.
func groups[T any, K comparable](parts []T, key func(T) K) [][]T {
	var all [][]T
	at := map[K]int{}
	for _, part := range parts {
		if _, ok := at[key(part)]; !ok {
			at[key(part)] = len(all)
			all = append(all, nil)
		}
		all[at[key(part)]] = append(all[at[key(part)]], part)
	}
	return all
}

// Cards groups ports by the card that has them.
func Cards(ports []HostPort) [][]HostPort { return groups(ports, HostPort.Card) }

func gbps(rate *float64) *Quantity {
	if rate == nil || *rate <= 0 {
		return nil
	}
	return &Quantity{*rate, Gbps}
}

func expectOf(host *record.Fingerprint, table Hardware) Expect {
	var e Expect
	isVersion := versionForm.MatchString
	model := func(device record.PCIDevice, name string) string {
		model, _ := table.Identify("", device, name, nil)
		return model
	}
	if gpus := host.GPUs; len(gpus) > 0 {
		e.GPU = &ExpectGPU{
			Count:  new(len(gpus)),
			Model:  shared(gpus, isModel, func(g record.GPU) string { return model(g.PCI, g.Name) }),
			Driver: shared(gpus, isVersion, func(record.GPU) string { return host.NVIDIA.Version }),
			VBIOS:  shared(gpus, isVersion, func(g record.GPU) string { return g.VBIOS }),
		}
	}
	if npus := host.NPUs; len(npus) > 0 {
		e.NPU = &ExpectNPU{
			Count: new(len(npus)), Rate: gbps(npus[0].LinkGbps),
			Model:    shared(npus, isModel, func(n record.NPU) string { return cmp.Or(n.Name, model(n.PCI, "")) }),
			Driver:   shared(npus, isVersion, func(record.NPU) string { return host.Ascend.Version }),
			Firmware: shared(npus, isVersion, func(n record.NPU) string { return n.Firmware }),
		}
		e.NPU.Memory = least(npus, "GiB", func(n record.NPU) float64 { return math.Round(gibibytes(n.MemoryBytes)) })
	}
	kinds := groups(only(HostPorts(host), HostPort.Up), func(p HostPort) [3]any {
		return [3]any{p.Port.LinkLayer, Amount(gbps(p.Port.RateGbps), Gbps), p.Board()}
	})
	for _, ports := range kinds {
		item := ExpectPorts{
			Ports: len(ports), Link: ports[0].Port.LinkLayer, Rate: gbps(ports[0].Port.RateGbps),
			Adapters: new(len(Cards(ports))),
			Model:    shared(ports, isModel, func(p HostPort) string { return AdapterModel(p.Adapter) }),
			Firmware: shared(ports, isVersion, func(p HostPort) string { return p.Adapter.Firmware }),
		}
		if len(kinds) > 1 { // so that no kind can take another's ports
			for _, port := range ports {
				item.Names = append(item.Names, port.Name)
			}
		}
		e.RDMA = append(e.RDMA, item)
	}
	cpu := ExpectCPU{shared([]string{host.CPU.Model}, isModel, strings.TrimSpace), host.CPU.Sockets, host.CPU.Cores}
	if cpu != (ExpectCPU{}) {
		e.CPU = &cpu
	}
	if installed := host.Memory.InstalledBytes; installed != nil {
		e.Memory = &Quantity{float64(*installed) / (1 << 30), "GiB"}
	}
	e.DIMMs, e.Disks = dimmsOf(host), disksOf(host)
	e.BIOS = shared([]string{host.System.BIOSVersion}, isVersion, strings.TrimSpace)
	e.OS = shared([]string{host.OS.Name}, isOS, strings.TrimSpace)
	e.Kernel = shared([]string{host.OS.Kernel}, isVersion, strings.TrimSpace)
	return e
}

func gibibytes(bytes *uint64) float64 { return float64(*cmp.Or(bytes, new(uint64))) / (1 << 30) }

// least gives the lowest of the parts' values, or nil if one is unknown, which get gives as 0.
func least[T any](parts []T, unit string, get func(T) float64) *Quantity {
	value := get(slices.MinFunc(parts, func(a, b T) int { return cmp.Compare(get(a), get(b)) }))
	if value <= 0 {
		return nil
	}
	return &Quantity{value, unit}
}

// dimmsOf gives nil unless the modules have a real type, which those of a virtual machine lack.
func dimmsOf(host *record.Fingerprint) *ExpectDIMMs {
	dimms := DIMMs(host)
	if virtual := host.OS.Virtual; virtual != nil && *virtual || len(dimms) == 0 || DIMMType(dimms[0]) == "" {
		return nil
	}
	return &ExpectDIMMs{
		Count: new(len(dimms)), Type: shared(dimms, isModel, DIMMType),
		Size:  least(dimms, "GiB", func(d record.DIMM) float64 { return gibibytes(d.Bytes) }),
		Speed: least(dimms, MTps, func(d record.DIMM) float64 { return float64(*cmp.Or(d.SpeedMTs, new(int))) }),
	}
}

func disksOf(host *record.Fingerprint) (items []ExpectDisks) {
	// A disk under 1 GB is not an ordered part. It is, for example, a BMC's virtual drive.
	disks := only(host.Drives(), func(d record.Disk) bool { return d.Bytes != nil && *d.Bytes >= 1e9 && !d.Outside() })
	for _, alike := range groups(disks, func(d record.Disk) [3]any { return [3]any{d.Model, *d.Bytes, d.Kind()} }) {
		items = append(items, ExpectDisks{
			Count: len(alike), Kind: alike[0].Kind(),
			Size:     &Quantity{math.Round(float64(*alike[0].Bytes)/1e7) / 100, "GB"},
			Model:    shared(alike, isModel, func(d record.Disk) string { return d.Model }),
			Firmware: shared(alike, versionForm.MatchString, func(d record.Disk) string { return d.Firmware }),
		})
	}
	return items
}
