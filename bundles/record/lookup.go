package record

import "slices"

// Sees reports whether a driver lists the device that the PCI bus shows.
func (f *Fingerprint) Sees(device Accelerator) bool {
	address := device.PCI.Address
	if device.Kind == KindGPU {
		return f.GPU(address) != nil
	}
	if slices.ContainsFunc(f.NPUs, func(npu NPU) bool { return npu.PCI.Address == address }) {
		return true
	}
	// Some NPUs do not tell their address, and then only the count can.
	onBus := len(slices.DeleteFunc(slices.Clone(f.Accelerators), func(a Accelerator) bool { return a.Kind != KindNPU }))
	return len(f.NPUs) >= onBus && slices.ContainsFunc(f.NPUs, func(npu NPU) bool { return npu.PCI.Address == "" })
}

// DataAdapters lists the RDMA adapters, less those that only manage NVSwitches.
func (f *Fingerprint) DataAdapters() []Adapter {
	return slices.DeleteFunc(slices.Clone(f.RDMA), func(a Adapter) bool { return a.Management })
}

// ActiveNVLinks counts the GPU's links that are up.
func (g GPU) ActiveNVLinks() int {
	active := 0
	for _, link := range g.NVLinks {
		if link.Active {
			active++
		}
	}
	return active
}
