package probe

import (
	"context"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	hostsource "github.com/gpu-acceptance/appliance/internal/collect/host"
	"github.com/gpu-acceptance/appliance/internal/collect/rdma"
)

// recountDeadline is how long an adapter has to answer. It is short, since a stop waits for it.
const recountDeadline = 30 * time.Second

// Recount reads a fingerprint's KernelCounts again. It leaves out those that it cannot read.
func (p Prober) Recount(f *record.Fingerprint) map[string]uint64 {
	m, again := p.machine(), f.CloneCounts()
	ctx, cancel := context.WithTimeout(context.Background(), min(m.Deadline, recountDeadline))
	defer cancel()
	again.RDMA, again.Memory = nil, hostsource.MemoryErrors(m)
	for _, device := range again.WithAER() {
		device.AER = m.PCIDevice(device.Address).AER
	}
	if len(f.RDMA) > 0 {
		again.RDMA = rdma.Adapters(ctx, m)
	}
	return again.KernelCounts()
}
