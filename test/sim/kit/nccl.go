package kit

import (
	"fmt"
	"strings"
)

// NCCLPorts lists the ports that NCCL is told to use.
func (j Job) NCCLPorts() []string {
	if ports, named := j.Process.Env["NCCL_IB_HCA"]; named {
		return strings.Split(strings.TrimPrefix(ports, "="), ",")
	}
	return nil
}

// NCCLDebug gives the lines that the NCCL library prints, in any program that uses it.
func (j Job) NCCLDebug(ports []string) string {
	if j.Process.Env["NCCL_DEBUG"] == "WARN" {
		return ""
	}
	var text strings.Builder
	ranks := len(j.Process.Devices.GPUs)
	nvls, via := 0, "P2P/CUMEM"
	if model := j.Model(); model.NVLS {
		nvls = 16
	} else if model.NoPeers {
		via = "SHM/direct/direct"
	}
	for rank := range ranks {
		say := func(format string, args ...any) {
			fmt.Fprintf(&text, "%s:%d:%[2]d [%d] NCCL INFO %s\n",
				j.Host.Hostname, 14+rank, rank, fmt.Sprintf(format, args...))
		}
		say("NCCL version 2.28.3+cuda13.0")
		next := (rank + 1) % ranks
		if ports == nil {
			say("Using network Socket")
			say("24 coll channels, 24 collnet channels, %d nvls channels, 32 p2p channels, 32 p2p channels per peer",
				nvls)
			say("Channel 00/0 : %d[%[1]d] -> %d[%[2]d] via %s", rank, next, via)
			continue
		}
		list := ""
		for i, port := range ports {
			list += fmt.Sprintf(" [%d]%s/IB", i, port)
		}
		say("NET/IB : Using%s [RO]; OOB lo:127.0.0.1<0>", list)
		say("Using network IB")
		say("Channel 00/0 : %d[%[1]d] -> %d[%[2]d] [send] via NET/IB/%d/GDRDMA", rank, next, rank%len(ports))
	}
	return text.String()
}
