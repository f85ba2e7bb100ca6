//go:build linux

package cluster

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
)

const order = `
name: rack
benchmarks:
  - {use: host-memory, with: {duration: 10ms, size: 4 MiB}}
cluster:
  - {use: tcp, with: {duration: 10ms}}
`

// fit gives a node one DIMM, and a memory controller that has counted so many uncorrected errors.
func fit(t *testing.T, node *lab.Lab, serial, errors string) {
	node.Shell("rm -rf rig")
	host := rig.HGX()
	host.Memory.DIMMs = []record.DIMM{{Slot: "A1", Serial: serial}}
	rig.Write(t, node.Path("rig"), host)
	node.Shell(`cp -r rig/sys/firmware/dmi /sys/firmware/
		system=/sys/devices/system
		if [ ! -e system ]; then
			mkdir system
			mount -t tmpfs none system
			for part in cpu node; do mkdir system/$part; mount --bind $system/$part system/$part; done
			mkdir -p system/edac/mc/mc0
			mount --rbind system $system
		fi
		echo 0 >$system/edac/mc/mc0/ce_count
		echo ` + errors + ` >$system/edac/mc/mc0/ue_count`)
}

func TestRackFromOrderToSignature(t *testing.T) {
	c := lab.NewCluster(t, 4).StartEngines().StartSSH()
	for i, serial := range []string{"D1A0001", "D1A0002", "D1A0003", "D1A0004"} {
		fit(t, c.Nodes[i], serial, map[bool]string{true: "1", false: "0"}[i == 1])
	}
	// The customer has keys of their own.
	customer := func(args ...string) lab.Result {
		t.Helper()
		return c.Begin(c.Command("env", append([]string{"HOME=" + c.Path("customer"), lab.Binary()}, args...)...)).Wait()
	}
	vendor := func(args ...string) lab.Result {
		t.Helper()
		return c.Appliance(append([]string{"run", "--offline", "--hosts", "hosts"}, args...)...)
	}
	c.Write("hosts", "n[1-4]\n")
	c.Appliance("keys", "new").Exits(0)
	c.Write("vendor.pub", c.Appliance("keys", "export").Exits(0).Stdout)
	customer("keys", "new", "--role", "customer").Exits(0)
	customer("keys", "trust", "vendor.pub", "--name", "vendor", "--role", "vendor").Exits(0)
	customer("challenge", "--suite", c.Write("order.yaml", order), "--valid-for", "1d",
		"--serials", c.Write("serials.txt", "D1A0001\nD1A0002\nD1A0003\nD1A0004\n")).Exits(0)

	vendor("--challenge", "challenge.json", "--bundle", "rack.tgz").Exits(1).Says("n2", "uncorrected", "--repair")
	customer("audit", "rack.tgz", "--challenge", "challenge.json").Exits(1)

	// A restart clears the count, and is no repair.
	fit(t, c.Nodes[1], "D1A0002", "0")
	vendor("--repair", "rack.tgz", "--dry-run").Exits(0).Says("n1, n3", "D1A0002) has not been replaced")
	vendor("--repair", "rack.tgz", "--bundle", "rack-2.tgz").Exits(1).Says("D1A0002) has not been replaced")

	fit(t, c.Nodes[1], "D1B0009", "0")
	// For a moment, a partner has other processors.
	c.Nodes[2].Shell(`cd /sys/devices/system; mount -t tmpfs none node
		for n in $(seq 0 8); do mkdir node/node$n; echo 0 >node/node$n/cpulist; done`)
	vendor("--repair", "rack-2.tgz", "--dry-run").Exits(0).Says("challenge amend", "n3: Its hardware has changed")
	c.Nodes[2].Shell("umount /sys/devices/system/node")
	c.Cut("n4")
	customer("challenge", "amend", "challenge.json", "--swap", "D1A0002=D1B0009", "--out", "amended.json").Exits(0)
	vendor("--repair", "rack-2.tgz", "--challenge", "amended.json", "--bundle", "rack-3.tgz").Exits(0).
		Says("as partners: n1, n3")

	var audits struct {
		Bundles []struct{ Repairs []delivery.Repair }
	}
	held := []string{"rack-3.tgz", "--challenge", "amended.json"}
	rack{c, t}.decode(customer(append([]string{"audit", "--json"}, held...)...).Exits(0).Stdout, &audits)
	repairs, swap := audits.Bundles[0].Repairs, delivery.Swap{Part: "DIMM A1", Old: "D1A0002", New: "D1B0009"}
	if len(repairs) != 2 || !strings.Contains(repairs[0].Failed, "uncorrected") || len(repairs[0].Swaps) > 0 ||
		len(repairs[1].Swaps) != 1 || repairs[1].Swaps[0] != swap {
		t.Errorf("the repairs are %+v", repairs)
	}
	customer(append([]string{"report", "--format", "html"}, held...)...).Exits(0).
		Says("certificate", "D1A0002 → D1B0009")

	customer(append([]string{"audit", "--require", "customer"}, held...)...).Exits(4)
	customer("countersign", "rack-3.tgz", "--role", "customer", "--decision", "accept").Exits(0)
	t.Log(customer(append([]string{"audit", "--require", "customer"}, held...)...).Exits(0).Says("PASS", "accept").Stdout)
}

func TestRepairInASlurmJob(t *testing.T) {
	c := lab.NewCluster(t, 2).StartEngines()
	c.StartSlurm()
	fit(t, c.Nodes[0], "D1A0001", "0")
	fit(t, c.Nodes[1], "D1A0002", "1")
	c.Shell("salloc --no-shell --nodes 2")
	c.Env = append(c.Env, "SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=n[1-2]")
	c.Run(order, "--slurm").Exits(1).Says("--slurm --offline --repair")
	fit(t, c.Nodes[1], "D1B0009", "0")
	c.Appliance("run", "--offline", "--slurm", "--repair", "out.tgz", "--bundle", "fixed.tgz").Exits(0)
	c.Appliance("audit", "fixed.tgz").Exits(0)
	c.Appliance("diff", "out.tgz", "fixed.tgz").Says("D1B0009")
}
