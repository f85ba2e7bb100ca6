//go:build linux

package probe

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func TestRecountSeesRisesResetsAndFailures(t *testing.T) {
	const port, edac = rdmaClass + "/mlx5_4/ports/1/counters/", "sys/devices/system/edac/mc/mc0/"
	want := rig.H100()
	p, address := host(t, want), want.RDMA[0].PCI.Address
	aer := func(corrected string) {
		put(t, p, pciDevices+"/"+address+"/aer_dev_correctable", "TOTAL_ERR_COR "+corrected+"\n")
		put(t, p, pciDevices+"/"+address+"/aer_dev_nonfatal", "TOTAL_ERR_NONFATAL 0\n")
		put(t, p, pciDevices+"/"+address+"/aer_dev_fatal", "TOTAL_ERR_FATAL 0\n")
	}
	aer("1")
	put(t, p, port+"symbol_error", "9\n")
	put(t, p, port+"link_downed", "2\n")
	f := p.Fingerprint(t.Context())
	before := f.KernelCounts()
	same(t, p.Recount(f), before)

	aer("4")
	put(t, p, edac+"ce_count", "3\n")
	put(t, p, port+"symbol_error", "0\n")
	makeUnreadable(t, p, port+"link_downed")
	same(t, record.NewRecount(f, p.Recount(f), false), &record.Recount{
		Counters: len(before) - 1, Errors: map[string]uint64{address + "/aer.correctable": 4, "memory/corrected": 3},
		Unread: []string{"mlx5_4:1/link_downed"}, Fell: []string{"mlx5_4:1/symbol_error"},
	})
	same(t, f.KernelCounts(), before)
}

func TestRecountLeavesOutAdaptersThatHangOrAreRenamed(t *testing.T) {
	t.Parallel()
	p := host(t, rig.H100())
	f := p.Fingerprint(t.Context())
	p.Deadline = time.Second
	stuck := filepath.Join(p.Root, rdmaClass, "mlx5_4/fw_ver")
	must(t, os.Remove(stuck))
	must(t, syscall.Mkfifo(stuck, 0o644))
	must(t, os.Rename(filepath.Join(p.Root, rdmaClass, "mlx5_0"), filepath.Join(p.Root, rdmaClass, "ibp1")))

	again := record.NewRecount(f, p.Recount(f), false)
	for name, want := range map[string]bool{"mlx5_4:1/symbol_error": false, "mlx5_0:1/symbol_error": false, "memory/corrected": true} {
		_, read := again.Count(name)
		same(t, read, want)
	}
	must(t, os.WriteFile(stuck, nil, 0o644)) // lets the reader go
}
