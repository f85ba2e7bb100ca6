//go:build linux

package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// siteSuite has a gate: a step that sleeps while its node has the network interface gate0.
const siteSuite = `
name: site
benchmarks:
  - {use: host-memory, with: {duration: 10ms, size: 4 MiB}}
  - {use: host-gemm, with: {duration: 10ms, n: 128}}
  - use: custom
    name: gate
    with: {image: shell, network: true, require: open, command: [sh, -c, 'grep -q gate0 /proc/net/dev && sleep 900; echo open']}
  - {use: host-tcp, with: {duration: 10ms}}
cluster:
  - {use: tcp, with: {duration: 10ms}}
  - {use: hpl-cpu, with: {ranks: 1, n: 500}}
`

func TestAnOrdinaryUserAtASlurmSiteWithApptainer(t *testing.T) {
	tier.Need(t, tier.MPI, tier.Slurm, tier.Apptainer)
	c := lab.NewCluster(t, 2)
	c.InstallApptainer()
	c.StartSlurm()
	entry, _ := images.Lookup("hpl-cpu")
	c.Shell(lab.Binary() + strings.TrimPrefix(entry.PackCommand(), "appliance"))
	c.Appliance("images", "pack", "shell", "sh", "sleep", "grep").Exits(0)
	c.Appliance("kit", "create", "--offline", "--suite", c.Write("order.yaml", siteSuite), "kit.tar").Exits(0)
	c.Appliance("challenge", "--kit", "kit.tar").Exits(0)
	c.Shell(lab.Binary() + " keys export >customer.pub; chmod a+r kit.tar challenge.json customer.pub")
	kernelLog := c.Write("kmsg", "5,0,0,-;Linux\n")
	for _, node := range c.Nodes {
		node.Shell("mount --bind " + kernelLog + " /dev/kmsg")
	}

	// The nodes share the user's home, and srun hands them these variables.
	user := c.AsUser()
	user.Env = append(user.Env, "APPTAINER_BIND=/missing", "SINGULARITYENV_OMPI_MCA_btl=self")
	user.Shell("salloc --no-shell --nodes 2 --exclusive")
	user.Env = append(user.Env, "SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=n[1-2]")
	args := []string{"run", "--slurm", "--kit", "../kit.tar", "--challenge", "../challenge.json", "--bundle", "out.tgz"}
	running := func(node *lab.Lab, words ...string) bool {
		all := fmt.Sprint(node.Processes())
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(all, word) })
	}

	// A challenge needs the kernel log, so the site has to open that.
	c.Shell("chmod 600 kmsg")
	user.Appliance("doctor", "--slurm", "--kit", "../kit.tar", "--challenge", "../challenge.json").Exits(3).
		Says("Apptainer 1.", "kernel.dmesg_restrict=0")
	c.Shell("chmod 644 kmsg")

	for _, node := range c.Nodes {
		node.Shell("ip link add gate0 type bridge")
	}
	killed := user.Start(args...)
	for _, node := range c.Nodes {
		c.Until("the gate runs", func() bool {
			if killed.Ended() {
				t.Fatalf("the run ended before the gate:\n%s", killed.Output())
			}
			return running(node, ":sleep 900 ")
		})
	}
	killed.Kill()
	for _, node := range c.Nodes {
		c.Until("the node is idle", func() bool { return !running(node, "sleep", "appliance", "pptainer") })
		node.Shell("ip link delete gate0")
	}

	resumed := user.Appliance(append(args, "--resume")...).Exits(0)
	for _, name := range []string{"shell", "hpl-cpu"} {
		if n := strings.Count(killed.Output()+resumed.Stderr, "Unpacking image "+name); n != 1 {
			t.Errorf("image %s was unpacked %d times:\n%s%s", name, n, killed.Output(), resumed.Stderr)
		}
	}
	// Ranks that each ran alone would have counted one process.
	logs := user.Shell("tar -xOf out.tgz --wildcards 'steps/*/logs'")
	if !strings.Contains(logs, "CommWorldProcs=2\n") || !strings.Contains(logs, "...... PASSED\n") {
		t.Errorf("HPL did not pass on two ranks:\n%s", logs)
	}
	rack{&lab.Cluster{Lab: user, Nodes: c.Nodes}, t}.audited(record.VerdictPass)
	c.Write("vendor.pub", user.Appliance("keys", "export").Exits(0).Stdout)
	c.Appliance("audit", "home/out.tgz", "--challenge", "challenge.json", "--pubkey", "vendor.pub").Exits(0)

	user.Appliance("keys", "trust", "../customer.pub", "--name", "customer", "--role", "customer").Exits(0)
	// No test may depend on this machine's speed, so a slower replay is let through.
	replayed := user.Appliance("replay", "out.tgz", "--slurm", "--kit", "../kit.tar", "--challenge", "../challenge.json",
		"--bundle", "again.tgz")
	if replayed.Code > 1 || strings.Contains(replayed.Stdout+replayed.Stderr, "plain processes") {
		t.Fatalf("the replay exited %d:\n%s%s", replayed.Code, replayed.Stderr, replayed.Stdout)
	}
	user.Appliance("audit", "again.tgz").Exits(0)
}
