//go:build linux

package e2e

import (
	"encoding/json"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

func buildOn(l *lab.Lab, base, name string, flags ...string) lab.Result {
	return l.Appliance(append([]string{"images", "build", name, "--offline", "--base", base}, flags...)...)
}

// runIn runs a program of an image as a step. What it printed is added to the run's output.
func runIn(l *lab.Lab, image, pattern string, command ...string) lab.Result {
	with, _ := json.Marshal(map[string]any{
		"image": image, "command": command, "metrics": []any{map[string]string{"name": "n", "pattern": pattern}},
	})
	result := l.Run(suite("\n  - {use: custom, with: "+string(with)+"}\n"), "--force", "--engine", "docker")
	result.Stdout += l.Shell("tar -xOf out.tgz --wildcards 'steps/*'")
	return result
}

func TestBuildHPLAndRunIt(t *testing.T) {
	l := lab.New(t).StartDocker().LoadBase()
	var image images.Image
	if err := json.Unmarshal([]byte(buildOn(l, lab.Base, "hpl-cpu", "--json", "--pin").Exits(0).Says("Step 2/").Stdout),
		&image); err != nil {
		t.Fatal(err)
	}
	buildOn(l, lab.Base, "hpl-cpu").Exits(2).Says("pinned to an image that was built", "--pin")
	l.Run(suite("\n  - {use: hpl-cpu, with: {ranks: 2, memory_per_rank: 4 MiB}}\n"), "--engine", "docker").Exits(0)
	report := l.Report()
	if rates := report.Values("hpl-cpu", "rate"); len(rates) != 1 || rates[0] <= 0 {
		t.Errorf("the rates are %v", rates)
	}
	if ran := report.Run.Sessions[0].Images; len(ran) != 1 || ran[0].Digest != image.Digest {
		t.Errorf("%s was built, and %+v ran", image.Digest, ran)
	}
	if said := l.Member("steps/hpl-cpu/1/hpl.stderr"); strings.Contains(said, "unable to open") {
		t.Errorf("Open MPI lacks a plug-in:\n%s", said)
	}
}

func TestBuildPerftestWithPodman(t *testing.T) {
	l := lab.New(t).StartPodman().LoadBase()
	buildOn(l, "localhost/absent:1", "perftest").Exits(2).Says("lacks the base image localhost/absent:1")
	runIn(l, "perftest", `(\d)`, "true").Says("appliance images build perftest")
	buildOn(l, lab.Base, "perftest").Exits(0).Says("STEP 2/")
	runIn(l, "perftest", `(\d+)`, "ib_write_bw", "--version").Says("Version: ")

	// With no adapter to ask for one, only the loader can show that each provider is whole.
	image := strings.TrimSpace(l.Shell("docker images --format '{{.Repository}}:{{.Tag}}' | grep appliance/perftest"))
	l.Shell("mkdir root; docker export $(docker create " + image + " none) | tar -xC root")
	l.Shell(`for driver in root/etc/libibverbs.d/*.driver; do
		provider=$(cd root; echo usr/lib/*/libibverbs/lib$(cut -d' ' -f2 ../$driver)-rdmav*.so)
		chroot root /$(cd root; echo usr/lib/*-gnu/ld-linux*) --list /$provider
	done; test -e root/etc/libibverbs.d/mlx5.driver`)
	entry, _ := images.Lookup("perftest")
	l.Shell("cd root/usr/bin; ls " + strings.Join(entry.Programs, " "))
}

// forkSource stands in for the fork. It has Windows line ends, and its programs print how they were configured.
func forkSource(l *lab.Lab) {
	l.Write("fork/autogen.sh", "#!/bin/sh\r\ncp configure.txt configure\r\nchmod +x configure\r\n")
	l.Write("fork/configure.txt", "#!/bin/sh\necho \"#define OPTIONS \\\"$*\\\"\" >config.h\n"+
		"printf 'all:\\n\\tgcc main.c -o ib_write_bw %s -libv_extend -libverbs\\n\\tcp ib_write_bw ib_write_lat\\nclean:\\n' \"$LDFLAGS\" >Makefile\n")
	l.Write("fork/main.c",
		"#include <stdio.h>\n#include <ibv_extend.h>\n#include <infiniband/verbs.h>\n#include \"config.h\"\n"+
			"int main(void) { printf(\"score %d [%s] %s\\n\", extended(), OPTIONS, ibv_port_state_str(IBV_PORT_ACTIVE)); }\n")
	l.Write("vendor/usr/include/ibv_extend.h", "int extended(void);\n")
	l.Write("vendor/opt/vendors/customize/bin/set_env.bash",
		"export ASCEND_CUSTOM_OPP_PATH=/opt/vendors/customize:$ASCEND_CUSTOM_OPP_PATH\n")
	l.Write("vendor/usr/local/Ascend/ascend-toolkit/set_env.sh",
		"false\nexport ASCEND_TOOLKIT_HOME=/usr/local/Ascend/ascend-toolkit/latest\n")
	l.Shell(`mkdir vendor/usr/lib64; cd vendor/usr/lib64
		echo 'int extended(void) { return 7; }' | gcc -shared -x c - -Wl,-soname,libibv_extend.so.1 -o libibv_extend.so.1
		ln -s libibv_extend.so.1 libibv_extend.so`)
}

func TestBuildAscendVariantsAndFailures(t *testing.T) {
	l := lab.New(t).StartDocker().LoadBase()
	forkSource(l)
	args := func(pairs ...string) []string {
		flags := []string{"--source", "fork", "--vendor", "vendor"}
		for _, pair := range pairs {
			flags = append(flags, "--build-arg", pair)
		}
		return flags
	}
	const cann = "--enable-cann --with-cann=/usr/local/Ascend/ascend-toolkit/latest"
	buildOn(l, lab.Base, "perftest-ascend", args("NDA=1", "HYPER_ROCE=1", "NUMA=1")...).Exits(0)
	runIn(l, "perftest-ascend", `score (\d+)`, "ib_write_bw").Exits(0).
		Says("score 7 [" + cann +
			" --enable-cust --with-cust-opapi=/opt/vendors/customize --enable-hyper_veroce --enable-hrn --enable-numa] active")
	for pair, options := range map[string]string{"CANN=1": cann, "UBNIC=1": cann + " --enable-hrn", "CANN=0": ""} {
		buildOn(l, lab.Base, "perftest-ascend", append(args(pair), "--verbose")...).Exits(0).
			Says(strings.TrimSpace("./configure "+options) + "\n")
	}

	stored := l.Appliance("images", "list", "--json").Stdout
	buildOn(l, lab.Base, "perftest-ascend", args("NUMA=yes")...).Exits(3).Says("The end of the build's log",
		"NUMA is 'yes', and must be 0 or 1", "did not build")
	buildOn(l, lab.Base, "perftest-ascend", args("TOOLKIT=/opt/cann")...).Exits(3).
		Says("/opt/cann/set_env.sh is missing")
	buildOn(l, lab.Base, "cuda").Exits(3).Says("the base has no nvcc")
	buildOn(l, "localhost/absent:1", "perftest").Exits(2).Says("lacks the base image localhost/absent:1", "docker load")
	other := map[string]string{"amd64": "linux/arm64", "arm64": "linux/amd64"}[runtime.GOARCH]
	buildOn(l, lab.Base, "perftest", "--platform", other).Exits(2).
		Says("for "+other, "it has one for linux/"+runtime.GOARCH)

	l.Write("fork/autogen.sh", "exec sleep 600\n")
	running := l.Start(append([]string{
		"images", "build", "perftest-ascend", "--offline", "--base", lab.Base,
	}, args()...)...)
	l.Until("the build is stuck", func() bool {
		return strings.Contains(l.Shell("docker ps --no-trunc"), "compile.sh")
	})
	if err := running.Cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	running.Wait().Exits(3).Says("Ctrl-C was pressed")
	l.Until("the build's container is gone", func() bool { return len(l.Containers("--all")) == 0 })
	if now := l.Appliance("images", "list", "--json").Stdout; now != stored {
		t.Errorf("failed builds changed the store from %s to %s", stored, now)
	}
	if tags := l.Shell("docker images"); strings.Contains(tags, "appliance-build") {
		t.Errorf("the builds left tags:\n%s", tags)
	}
}

func TestBuildRefusals(t *testing.T) {
	l := lab.New(t)
	buildOn(l, lab.Base, "perftest").Exits(2).Says("needs Docker or Podman")
	buildOn(l, lab.Base, "perftest", "--build-arg", "BASE").Exits(2).Says("write KEY=VALUE")
	buildOn(l, lab.Base, "perftest", "--platform", "windows").Exits(2).Says("linux/arm64")
}

// The options that the manual gives for the appliance's own image, and for engines that
// cannot start a privileged container.
const (
	hostOptions  = `--privileged --pid host --network host --uts host -v /:/host -w "/host$PWD"`
	capabilities = `--cap-add SYS_ADMIN --cap-add SYS_PTRACE --cap-add SYSLOG`
	deviceRule   = `--device-cgroup-rule 'c *:* rw'`
	unconfined   = `--security-opt apparmor=unconfined --security-opt label=disable`
)

func TestOwnImageTestsItsHost(t *testing.T) {
	manual := pages(t)[tier.Repository(t)+"/docs/reference/dockerfiles.md"]
	for _, options := range []string{hostOptions, capabilities, deviceRule, unconfined} {
		if !strings.Contains(manual, options) {
			t.Errorf("the manual lacks %s", options)
		}
	}
	l := toldFromItsImage(t).StartDocker().LoadBase().LoadGo()
	l.Shell("DOCKER_BUILDKIT=0 docker build --network none --tag localhost/own --build-arg GO=" + lab.Go +
		" --build-arg COMPILER=" + lab.Compiler + " --build-arg BASE=" + lab.Base + " " + tier.Repository(t) +
		"; docker save -o own.tar localhost/own")
	// Docker starts no privileged container where it lacks any capability itself, as in many sandboxes. Podman does.
	testsItsHost(t, l, "docker",
		strings.Replace(hostOptions, "--privileged", capabilities+" "+deviceRule+" "+unconfined, 1))
	t.Run("podman", func(t *testing.T) {
		other := toldFromItsImage(t).StartPodman()
		other.Shell("docker load <" + l.Path("own.tar"))
		testsItsHost(t, other, "podman --remote --url $DOCKER_HOST", hostOptions)
	})
}

// toldFromItsImage makes a host with GPUs and an OS name of its own, since the image is of the machine's Debian.
func toldFromItsImage(t *testing.T) *lab.Lab {
	l := withGPUs(t, smallHost())
	l.Shell("mount --bind " + l.Write("os-release",
		"PRETTY_NAME=\"The host's\"\n") + " /etc/os-release; rm -f /dev/kmsg; mknod /dev/kmsg c 1 11")
	return l
}

func testsItsHost(t *testing.T, l *lab.Lab, client, options string) {
	start := func(options string, args ...string) *lab.Running {
		line := "exec " + client + " run --rm -e HOME -e DOCKER_HOST -e LD_LIBRARY_PATH " + options +
			` localhost/own "$@"`
		return l.Begin(l.Command("bash", append([]string{"-c", line, "bash"}, args...)...))
	}

	start("--network none", "version").Wait().Exits(0)
	for _, c := range [][3]string{
		{`-v /:/host -w "/host$PWD"`, "-v $PWD/engine.sock:/var/run/docker.sock", "the host's root is not mounted"},
		{"--privileged", "", "not privileged"},
		{capabilities, "", "not privileged"},
		{deviceRule, "", "may not use /host/dev/kmsg"},
		{"--pid host", "", "does not see the host's processes"},
		{"--network host", "--network none", "a network of its own"},
		{"--uts host", "", "a host name of its own"},
		{`-v /:/host -w "/host$PWD"`, "-v $PWD/driver:/host -w /host", "is not the host's root"},
		{`-w "/host$PWD"`, "", "working folder"},
		{"--pid host", "--pid host --user 1", "its user is not"},
	} {
		if strings.Contains(options, c[0]) {
			start(strings.Replace(options, c[0], c[1], 1), "fingerprint").Wait().Exits(2).Says(c[2], hostOptions)
		}
	}

	entries := strings.SplitN(quickHostSuite, "benchmarks:", 2)[1] + strings.SplitN(listNodes(), "benchmarks:", 2)[1]
	run := l.RunArgs(suite(entries), "--engine", "docker")
	start(options, run...).Wait().Exits(0)
	provesEachGPU(t, l, smallHost(), "manual")
	report := l.Report()
	if session := report.Run.Sessions[0]; !session.FromImage || len(report.Values("host-tcp", "latency")) != 1 {
		t.Errorf("the session is %+v, with the figures %+v", session, report.Measurements)
	}
	inside, outside := l.Member("host/1/fingerprint.json"), l.Appliance("fingerprint", "--json").Exits(0).Stdout
	for _, line := range strings.Split(outside, "\n") {
		if !strings.Contains(line, `"taken"`) && !strings.Contains(line, `"uptime_seconds"`) &&
			!strings.Contains(inside, strings.TrimSuffix(strings.TrimSpace(line), ",")) {
			t.Errorf("the image's fingerprint lacks %s", line)
		}
	}
	if strings.Contains(inside, "kernel log") {
		t.Errorf("the kernel log was not read:\n%s", inside)
	}
	if mounts := l.Shell("cat /proc/mounts"); !strings.Contains(inside, "The host's") ||
		strings.Contains(mounts, " /run/appliance-image ") {
		t.Errorf("the fingerprint is\n%s\nand the host's mounts are\n%s", inside, mounts)
	}

	// The installed binary shares the lock, and can resume what the image began.
	stalled := start(options, l.RunArgs(suite(script("slow", "sleep 600", "")), "--force")...)
	l.Until("the step runs", func() bool { return strings.Contains(l.Shell("docker ps"), "-slow-") })
	l.Appliance("run", "--offline", "--bundle", "other.tgz").Exits(2).Says("another run (process ")
	if err := stalled.Cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	stalled.Wait().Exits(3)
	l.Appliance("run", "--offline", "--bundle", "out.tgz", "--resume", "--dry-run").Exits(0).
		Says("Resuming run", "sleep 600")
	if len(l.Containers()) > 0 {
		t.Error("containers are left")
	}
}
