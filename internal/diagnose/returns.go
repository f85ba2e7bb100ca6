package diagnose

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// forReturn gives what the return of a GPU needs beside its serial: the chip's ID, and whether it waits for a repair.
// It takes the latest fingerprint that knows each. It gives nil if the driver told neither.
func forReturn(hosts []*record.Fingerprint, address string) *record.Phrase {
	var pdi string
	var repairs *record.Repairs
	first := hosts[0].GPU(address)
	for _, host := range slices.Backward(hosts) {
		if gpu := host.GPU(address); gpu != nil && first != nil && gpu.UUID == first.UUID {
			pdi, repairs = cmp.Or(pdi, gpu.PDI), cmp.Or(repairs, gpu.Repairs)
		}
	}
	switch {
	case pdi != "":
		return record.Say("For a return: PDI %s, %s.", pdi, repairStatus(repairs))
	case repairs != nil:
		return record.Say("For a return: PDI unknown, %s.", repairStatus(repairs))
	}
	return nil
}

func repairStatus(repairs *record.Repairs) *record.Phrase {
	switch {
	case repairs == nil:
		return record.Say("repair status unknown")
	case repairs.ChannelPending && repairs.TPCPending:
		return record.Say("channel and TPC repairs pending")
	case repairs.ChannelPending:
		return record.Say("channel repair pending")
	case repairs.TPCPending:
		return record.Say("TPC repair pending")
	}
	return record.Say("no channel or TPC repair pending")
}
