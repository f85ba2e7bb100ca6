//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// These tests run real Apptainer, as a user with no rights unless they say otherwise.

// showClasses puts the adapters and the DMI data that PlugIn wrote into the host's /sys.
const showClasses = `mount -t tmpfs -o mode=755 none /sys/class; ln -s "$PWD"/rig/sys/class/* /sys/class/; `

func apptainerUser(l *lab.Lab) *lab.Lab { return packShell(l.InstallApptainer().AsUser()) }

func TestApptainerGivesAStepOnlyWhatItAsksFor(t *testing.T) {
	site := lab.New(t).InstallApptainer().ConfigureApptainer("bind path = /usr:/leak3", "mount hostfs = yes")
	l := packShell(site.AsUser())
	l.Shell("mkdir secret; echo private >secret/key")
	l.Env = append(l.Env, "APPTAINER_BIND="+l.Path("secret")+":/leak", "SINGULARITY_BINDPATH=/usr/bin:/leak2",
		"APPTAINERENV_LEAK=1", "SINGULARITYENV_LEAK=2", "APPTAINER_WRITABLE=1", "APPTAINER_FAKEROOT=1", "https_proxy=leak",
		"APPLIANCE_ENGINE_DIR="+l.Path(`a,b:c "d"`))
	look := `env; ls -d /leak* ` + l.Path("secret") + `; ls /dev; cat /proc/net/dev; grep Cap /proc/self/status
		echo >/root-is-writable && echo leak; head -c 80000000 /dev/zero >$HOME/large && cat && echo score 1`
	const odd = `a=1,b=$(x) 'c' "d"`
	l.Run(suite(script("look", look, fmt.Sprintf("env: {ODD: %q, UID: seven}", odd)))).Exits(0).
		Says("Unpacking image shell", "Apptainer 1.")
	seen := l.Member("steps/look/1/main.stdout")
	if leak := regexp.MustCompile(`(?i)leak|apptainer_|singularity_|secret|kmsg|Cap\w+:\s+0*[1-9a-f]`).FindString(seen); leak != "" ||
		!strings.Contains(seen, "ODD="+odd+"\n") || !strings.Contains(seen, "UID=seven\n") {
		t.Errorf("the container had %q:\n%s", leak, seen)
	}
	session := l.Report().Run.Sessions[0]
	if session.Engine.Kind != "apptainer" || len(session.Images) != 1 || session.Images[0].EngineID != session.Images[0].Config {
		t.Errorf("the session is %+v", session)
	}
}

func TestApptainerShowsWhatAnImageHasInTmp(t *testing.T) {
	l := lab.New(t).InstallApptainer().AsUser()
	packed := strings.TrimSpace(l.Shell(`dir=$(mktemp -d /tmp/packed.XXXXXX); echo score 1 | tee $dir/data >$dir.file; echo $dir`))
	l.Appliance("images", "pack", "shell", "sh", "cat", "--with", packed, "--with", packed+".file").Exits(0)
	l.Shell("rm -r " + packed + " " + packed + ".file")
	l.Run(suite(script("a", "cat "+packed+"/data "+packed+".file", ""))).Exits(0)
}

func TestApptainerRunsNoAlteredFile(t *testing.T) {
	l := apptainerUser(lab.New(t))
	order := suite(script("a", "echo score 1", ""))
	l.Run(order).Exits(0).Says("Unpacking image shell")
	l.Appliance("images", "list", "--json").Exits(0).Says(`"loaded": true`)
	if again := l.Run(order, "--force").Exits(0); strings.Contains(again.Stderr, "Unpacking") {
		t.Errorf("the image was unpacked again:\n%s", again.Stderr)
	}

	const store = "cd .cache/appliance/images; "
	l.Shell(store + `cp /bin/false unpacked/*/tree/root/usr/local/bin/sh`)
	l.Run(order, "--force").Exits(0).Says("have changed since it was unpacked", "Unpacking image shell")

	// One byte of a program, so that the layer is still a good archive of the same size.
	l.Shell(store + `rm -r unpacked; printf X | dd of="$(ls -S blobs/sha256/* | sed -n 1p)" bs=1 seek=100000 conv=notrunc`)
	l.Run(order, "--force").Exits(3).Says("is damaged", "get the image again")
	if left := l.Shell(store + "ls unpacked/*/; ls -A unpacked/*/"); left != ".lock\n" {
		t.Errorf("the refused image left %q", left)
	}
}

func TestApptainerPassesEachGPUAndAdapter(t *testing.T) {
	host := smallHost()
	host.RDMA = rig.H100().RDMA[:2]
	root := lab.New(t).PlugIn(host).InstallDriver(host, rig.Stub{})
	root.Shell(showClasses + "chmod 666 /dev/nvidia* /dev/infiniband/*")
	l := apptainerUser(root)
	rdma := script("rdma", "echo /dev/infiniband/* /dev/nvidia*; echo score 1", "rdma: all")
	l.Run(listNodes() + rdma).Exits(0)
	provesEachGPU(t, l, host, "manual")
	want := []string{"/dev/infiniband/" + host.RDMA[0].Verbs, "/dev/infiniband/" + host.RDMA[1].Verbs, "/dev/infiniband/rdma_cm", "/dev/nvidia*"}
	got := strings.Fields(strings.TrimSuffix(l.Member("steps/rdma/1/main.stdout"), "score 1\n"))
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the step that asked for the adapters had %q", got)
	}

	root.InstallDriver(host, rig.Stub{AllGPUs: true})
	l.Run(listNodes(), "--force").Exits(3).Says("no GPU could be passed", "that were asked for")

	// A job that has only two of the GPUs: NVML leaves the third out, and gives no error.
	two := *host
	two.GPUs = host.GPUs[:2]
	root.InstallDriver(&two, rig.Stub{}).Shell(fmt.Sprint("chmod 600 /dev/nvidia", *host.GPUs[2].Minor))
	l.Appliance("doctor", "--offline", "--suite", "suite.yaml").Exits(3).Says("--gpus-per-node")
}

func TestApptainerLeavesNothingRunning(t *testing.T) {
	l := apptainerUser(lab.New(t))
	// The step has the host's network, so that Processes sees it. Its children ignore SIGTERM.
	order := suite(script("a", "trap '' TERM; sleep 901 & sleep 902", "network: true"))
	for _, c := range []struct {
		victim string
		signal syscall.Signal
		code   int
		says   string
	}{
		{lab.Binary() + " run", syscall.SIGKILL, -1, ""},
		{lab.Binary() + " run", syscall.SIGINT, 3, "main was stopped"},
		{"Apptainer runtime parent", syscall.SIGKILL, 3, "apptainer failed while main ran"},
	} {
		run := l.Start(l.RunArgs(order, "--force")...)
		l.Until("the step runs", func() bool {
			return run.Ended() || slices.Contains(slices.Collect(maps.Values(l.Processes())), "sleep 902 ")
		})
		for pid, command := range l.Processes() {
			if strings.HasPrefix(command, c.victim) {
				_ = syscall.Kill(pid, c.signal)
			}
		}
		run.Wait().Exits(c.code).Says(c.says)
		l.Until("nothing runs", func() bool { return len(l.Processes()) == 0 })
	}
}

func TestAnApptainerThatCannotMakeContainersIsNotChosen(t *testing.T) {
	l := lab.New(t).InstallApptainer().ConfigureApptainer("user bind control = no").AsUser()
	order := suite("\n  - {use: host-tcp, with: {duration: 10ms}}\n")
	l.Run(order, "--engine", "apptainer").Exits(2).Says("apptainer cannot be used", "user bind control")
	l.Run(order).Exits(0)
	l.Report().Finds(record.Note, "plain-processes", "apptainer cannot be used")
}

func TestApptainerAtASiteWithNoNetworkNamespaces(t *testing.T) {
	l := apptainerUser(lab.New(t))
	// The limit holds only inside this user namespace.
	const site = `echo 0 >/proc/sys/user/max_net_namespaces; exec "$@"`
	args := l.RunArgs(suite(script("a", "echo score 1", "")), "--engine", "apptainer")
	l.Begin(l.Command("unshare", append([]string{"--map-root-user", "sh", "-ec", site, "-", lab.Binary()}, args...)...)).Wait().Exits(0)
}

func TestApptainerUnderRootDropsItsCapabilities(t *testing.T) {
	l := packShell(lab.New(t).InstallApptainer())
	const caps = "grep CapBnd /proc/self/status; echo score 1"
	l.Run(suite(script("plain", caps, ""), script("mpi", caps, "shared_memory: true")), "--engine", "apptainer").Exits(0)
	for step, want := range map[string]string{"plain": "0000000000000000", "mpi": "0000000000804000"} {
		if got := l.Member("steps/" + step + "/1/main.stdout"); !strings.Contains(got, want) {
			t.Errorf("step %s had %s", step, got)
		}
	}
}

func TestWhatAUserCannotReadIsNamedAndBlamesNoPart(t *testing.T) {
	root := lab.New(t).PlugIn(rig.WithDrives(rig.Plain()))
	root.Shell(showClasses + `mount --bind rig/sys/firmware /sys/firmware
		chmod 400 /sys/class/dmi/id/{*_serial,product_uuid} /sys/firmware/dmi/tables/*; tee /dev/kmsg /dev/nvme0 </dev/null; chmod 600 /dev/kmsg`)
	l := root.InstallApptainer().AsUser()
	l.Appliance("doctor", "--offline", "--suite", l.Write("quick.yaml", quickHostSuite)).Exits(0).Says("kernel.dmesg_restrict=0")
	const order = "name: order\nexpect: {dimms: {count: 2}}\nbenchmarks:\n  - {use: host-tcp, with: {duration: 10ms}}\n"
	l.Appliance("doctor", "--offline", "--suite", l.Write("order.yaml", order)).Exits(3).
		Says("kernel.dmesg_restrict=0", "product_uuid", "/sys/firmware/dmi/tables", "the health of the NVMe drives")
	l.Run(order).Exits(3)
	report := l.Report().Finds(record.Incomplete, "health-unread", "the kernel log")
	if slices.ContainsFunc(report.Findings, func(f record.Finding) bool { return f.Status == record.Fail }) {
		t.Errorf("a part is blamed: %+v", report.Findings)
	}
}
