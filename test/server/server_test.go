//go:build linux

// Package server tests the built appliance against an NVMe drive, a BMC and a TPM, through Linux's own drivers.
// It boots the machine of test/vm/server.sh once, and runs this same test program in it.
package server

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

func inGuest() bool { return os.Getenv("APPLIANCE_TEST_GUEST") != "" }

func TestMain(m *testing.M) {
	if inGuest() {
		os.Exit(m.Run())
	}
	os.Exit(lab.Main(m))
}

// The parts take turns on one machine, so each must undo the faults that it plants.
func TestServer(t *testing.T) {
	if !inGuest() {
		boot(t)
		return
	}
	t.Run("machine", testMachine)
	t.Run("bmc", testBMC)
	t.Run("drives", testDrives)
	t.Run("tpm", testTPM)
	t.Run("kernel log", testKernelLog)
}

func boot(t *testing.T) {
	tier.Need(t, tier.Server)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	l := lab.New(t)
	describeBMC(l)
	l.Shell("cp '" + lab.Binary() + "' appliance; cp '" + self + "' server.test")
	const start = `cp appliance server.test /usr/bin/
		APPLIANCE_TEST_GUEST=1 APPLIANCE_TEST_ALL=1 APPLIANCE_TEST_BINARY=/usr/bin/appliance server.test -test.v -test.run "$0"`
	// The guest is kept in the real home's cache, and building it needs the real network.
	guest := exec.Command(filepath.Join(tier.Repository(t), "test", "vm.sh"), "server", l.Dir,
		"bash", "-ec", start, flag.Lookup("test.run").Value.String())
	t.Log(l.Begin(guest).Wait().Exits(0).Says("--- PASS: TestServer/").Stdout)
}

// monitor gives QEMU a command, which takes effect a moment later.
func monitor(l *lab.Lab, command string) { l.Shell("echo '" + command + "' >/dev/monitor") }

// The faults that the other tests plant reach programs that are not ours.
func testMachine(t *testing.T) {
	l := lab.Serial(t)
	l.Shell("ipmitool mc info | grep 'Firmware Revision *: 1.23'")
	for _, warning := range []string{"4", "0"} {
		monitor(l, "qom-set /machine/peripheral/ssd smart_critical_warning "+warning)
		l.Until("the drive's warning is "+warning, func() bool {
			return l.Shell(`nvme smart-log /dev/nvme0 -o json | sed -n 's/.*"critical_warning": *\([0-9]*\).*/\1/p'`) == warning+"\n"
		})
	}
}
