//go:build linux

package e2e

import (
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func TestARunReadsTheKernelsCountsTwice(t *testing.T) {
	host := smallHost()
	l := lab.New(t).PlugIn(host).InstallDriver(host, rig.Stub{AllGPUs: true})
	address := host.GPUs[0].PCI.Address
	l.Shell("cd rig/sys/bus/pci/devices/" + address + "; echo TOTAL_ERR_COR 3 >aer_dev_correctable; " +
		"echo TOTAL_ERR_NONFATAL 0 >aer_dev_nonfatal; echo TOTAL_ERR_FATAL 0 >aer_dev_fatal")
	l.Run(listNodes(), "--engine", "process").Exits(0)
	for n := 1; n <= 2; n++ {
		var again record.Recount
		err := record.Unmarshal([]byte(l.Member(record.RecountMember(n))), &again)
		if err != nil || again.Errors[address+"/aer.correctable"] != 3 || again.Unread != nil || again.Fell != nil {
			t.Errorf("recount %d is %+v, %v", n, again, err)
		}
	}
}
