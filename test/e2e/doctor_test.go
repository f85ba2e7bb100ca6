//go:build linux

package e2e

import (
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
)

func TestDoctorTriesTheContainers(t *testing.T) {
	l := withGPUs(t, smallHost()).StartDocker()
	mine := l.Write("suite.yaml", listNodes())
	l.Appliance("doctor", "--suite", mine).Exits(0).Says("GPU passthrough manual", "Nothing would stop a run")
	l.Appliance("doctor", "--offline").Exits(3).Says("appliance images pull nvbandwidth",
		"appliance images pack nvbandwidth", "A run would be INCOMPLETE")

	l.Shell("rm /dev/nvidia-uvm")
	l.Appliance("doctor", "--suite", mine, "--json").Exits(3).Says(`"ready": false`, "nvidia-modprobe -u -c=0")
	noContainers(t, l)
}

func TestDoctorWithoutAnEngine(t *testing.T) {
	l := lab.New(t)
	l.Appliance("doctor", "--suite", l.Write("suite.yaml", quickHostSuite)).Exits(0).Says("WARN",
		"no container engine was found", "Install Docker")
}

func TestDoctorChecksTheOrder(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2")
	doctor := func(order string, flags ...string) []string {
		file := l.Write("suite.yaml", quickHostSuite+"expect: "+order)
		return append([]string{"doctor", "--offline", "--engine", "process", "--suite", file}, flags...)
	}
	l.Appliance(doctor(`{kernel: ">= 3"}`)...).Exits(0).Says("1 of 1 items are as ordered")
	l.Appliance(doctor("{kernel: 2.6}")...).Exits(1).Says("kernel: ordered 2.6, found")
	l.Appliance(doctor("{nodes: 2}")...).Exits(3).Says("this run covers only 1")
	// Both names lead to this machine.
	l.Appliance(doctor("{nodes: 2, kernel: 2.6}", "--hosts", "hosts")...).Exits(1).
		Says("nodes: ordered 2, found 1", "n1, n2: kernel: ordered 2.6, found")

	l.Run(quickHostSuite+"expect: {kernel: 2.6}", "--engine", "process").Exits(1).Says("will be FAIL at best")
}
