package record

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// RecountMember names the second reading of the nth fingerprint's KernelCounts.
func RecountMember(n int) string { return fmt.Sprintf("host/%d/recount.json", n) }

// Recount is a second reading of a fingerprint's KernelCounts. It is taken just after
// an opening fingerprint or just before a closing one, so no test runs between the two.
type Recount struct {
	// Counters is how many were read, and Errors holds those that are not zero.
	Counters int               `json:"counters"`
	Errors   map[string]uint64 `json:"errors,omitempty"`
	// Unread lists, sorted, those that only the fingerprint has.
	Unread []string `json:"unread,omitempty"`
	// Fell lists, sorted, those that the run itself saw fall between the two. Anyone may clear a counter
	// at any time, and leave no other trace.
	Fell []string `json:"fell,omitempty"`
}

// NewRecount holds the counts that were read again against their fingerprint.
func NewRecount(host *Fingerprint, again map[string]uint64, closing bool) *Recount {
	r := &Recount{Counters: len(again), Errors: maps.Clone(again)}
	maps.DeleteFunc(r.Errors, func(_ string, n uint64) bool { return n == 0 })
	for name := range host.KernelCounts() {
		if _, read := again[name]; !read {
			r.Unread = append(r.Unread, name)
		}
	}
	slices.Sort(r.Unread)
	r.Fell = slices.Sorted(maps.Keys(r.Falls(host, closing)))
	return r
}

// Count gives one count, unless it could not be read.
func (r *Recount) Count(name string) (n uint64, read bool) {
	_, unread := slices.BinarySearch(r.Unread, name)
	return r.Errors[name], !unread
}

// Falls gives the fingerprint's value of each count that is lower in the later of the two.
func (r *Recount) Falls(host *Fingerprint, closing bool) map[string]uint64 {
	falls := map[string]uint64{}
	r.differences(host, func(name string, own, again uint64) {
		if closing == (own < again) {
			falls[name] = own
		}
	})
	return falls
}

func (r *Recount) differences(host *Fingerprint, found func(name string, own, again uint64)) {
	host.eachCount(func(part, counter string, own uint64) uint64 {
		if own != 0 || len(r.Errors) > 0 {
			if again, read := r.Count(part + "/" + counter); read && again != own {
				found(part+"/"+counter, own, again)
			}
		}
		return own
	})
}

// Applied gives a copy of the fingerprint with these counts in place of its own, or nil if they are the same.
func (r *Recount) Applied(host *Fingerprint) *Fingerprint {
	same := true
	if r.differences(host, func(string, uint64, uint64) { same = false }); same {
		return nil
	}
	applied := host.CloneCounts()
	applied.eachCount(func(part, counter string, own uint64) uint64 {
		if again, read := r.Count(part + "/" + counter); read {
			return again
		}
		return own
	})
	return applied
}

// KernelCounts gives the graded error counts that come from sysfs: of RDMA ports, PCIe links and host memory.
// A stored Recount leaves out zeros, so this must never gain a counter that fingerprints have already.
func (f *Fingerprint) KernelCounts() map[string]uint64 {
	counts := map[string]uint64{}
	f.eachCount(func(part, counter string, n uint64) uint64 {
		counts[part+"/"+counter] = n
		return n
	})
	return counts
}

// HasKernelCounts reports whether there are any.
func (f *Fingerprint) HasKernelCounts() (has bool) {
	f.eachCount(func(_, _ string, n uint64) uint64 {
		has = true
		return n
	})
	return has
}

// eachCount sets each of the KernelCounts to what visit gives. It writes only those that change.
func (f *Fingerprint) eachCount(visit func(part, counter string, n uint64) uint64) {
	field := func(part, counter string, n *uint64) {
		if n == nil {
			return
		}
		if now := visit(part, counter, *n); now != *n {
			*n = now
		}
	}
	field("memory", "corrected", f.Memory.CorrectedErrors)
	field("memory", "uncorrected", f.Memory.UncorrectedErrors)
	for i := range f.Memory.EDAC {
		e := &f.Memory.EDAC[i]
		field(e.ID, "corrected", &e.Corrected)
		field(e.ID, "uncorrected", &e.Uncorrected)
	}
	for _, device := range f.WithAER() {
		field(device.Address, "aer.correctable", &device.AER.Correctable)
		field(device.Address, "aer.non_fatal", &device.AER.NonFatal)
		field(device.Address, "aer.fatal", &device.AER.Fatal)
	}
	for i := range f.RDMA {
		for _, port := range f.RDMA[i].Ports {
			part := f.RDMA[i].Name + ":" + strconv.Itoa(port.Number)
			for _, counter := range [...]string{
				"link_downed", "link_error_recovery", "local_link_integrity_errors", "excessive_buffer_overrun_errors",
				"carrier_down_count", "symbol_error", "port_rcv_errors", "rx_icrc_encapsulated", "rx_crc_errors",
				"port_rcv_remote_physical_errors", "port_xmit_discards",
			} {
				if n, has := port.Counters[counter]; has {
					if now := visit(part, counter, n); now != n {
						port.Counters[counter] = now
					}
				}
			}
		}
	}
}

// WithAER lists the GPUs, NPUs, adapters and drives whose PCIe errors the kernel counts.
func (f *Fingerprint) WithAER() (devices []*PCIDevice) {
	add := func(device *PCIDevice) {
		if device != nil && device.AER != nil {
			devices = append(devices, device)
		}
	}
	for i := range f.GPUs {
		add(&f.GPUs[i].PCI)
	}
	for i := range f.NPUs {
		add(&f.NPUs[i].PCI)
	}
	for i := range f.RDMA {
		add(f.RDMA[i].PCI)
	}
	for i := range f.Disks {
		add(f.Disks[i].PCI)
	}
	return devices
}

// CloneCounts gives a copy whose KernelCounts are its own. It shares the rest.
func (f *Fingerprint) CloneCounts() *Fingerprint {
	c := *f
	c.Derived = nil
	c.GPUs, c.NPUs = slices.Clone(f.GPUs), slices.Clone(f.NPUs)
	c.RDMA, c.Disks = slices.Clone(f.RDMA), slices.Clone(f.Disks)
	m := &c.Memory
	m.CorrectedErrors, m.UncorrectedErrors = copyOf(m.CorrectedErrors), copyOf(m.UncorrectedErrors)
	m.EDAC = slices.Clone(m.EDAC)
	for i := range c.RDMA {
		a := &c.RDMA[i]
		a.PCI, a.Ports = copyOf(a.PCI), slices.Clone(a.Ports)
		for k := range a.Ports {
			a.Ports[k].Counters = maps.Clone(a.Ports[k].Counters)
		}
	}
	for i := range c.Disks {
		c.Disks[i].PCI = copyOf(c.Disks[i].PCI)
	}
	for _, device := range c.WithAER() {
		device.AER = copyOf(device.AER)
	}
	return &c
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
