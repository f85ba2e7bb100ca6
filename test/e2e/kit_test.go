//go:build linux

package e2e

import (
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images/kit"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

func createKit(l *lab.Lab, suiteText string, flags ...string) lab.Result {
	return l.Appliance(append([]string{
		"kit", "create", "--suite", l.Write("order.yaml", suiteText), "kit.tar",
	}, flags...)...)
}

func madeKit(t testing.TB, result lab.Result) (made kit.Summary) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Exits(0).Stdout), &made); err != nil {
		t.Fatal(err)
	}
	return made
}

// crossTheGap empties the lab's home, as on an offline host, and keeps only the kit maker's public key.
func crossTheGap(l *lab.Lab) {
	l.Shell(lab.Binary() + " keys export >maker.pub; rm -rf .cache .config .docker order.yaml; mkdir home")
	l.Env = append(l.Env, "HOME="+l.Path("home"))
}

func kitRun(flags ...string) []string {
	return append([]string{"run", "--kit", "kit.tar", "--bundle", "out.tgz"}, flags...)
}

func TestAKitGoesFromARegistryToAVerifiedBundleWithNoNetwork(t *testing.T) {
	l := lab.New(t)
	registry := l.StartRegistry().Login()
	image := l.Packed("sh")
	digest, _ := image.Digest()
	newer, older := registry.Push("tools/shell:new", l.Packed("sh", "cat")), registry.Push("tools/shell:old", image)
	l.Write(".config/appliance/images.yaml",
		fmt.Sprintf("ca: %s\nimages:\n  shell:\n    references: [{image: %q, driver: '580'}, {image: %q, driver: '535'}]\n", registry.CA, newer, older))
	order := suite(script("one", "echo score 7", "") + "  - {use: host-tcp, with: {duration: 50ms}}\n")

	createKit(l, order, "--offline").Exits(3).Says("--without shell")
	createKit(l, order, "--driver", "470").Exits(2).Says("needs NVIDIA driver 535 or later")
	l.Appliance("images", "lock", "shell", "--driver", "580").Exits(0)
	createKit(l, order, "--driver", "570").Exits(2).Says("images lock --update shell --driver 570")
	l.Shell("rm .config/appliance/images.lock")
	made := madeKit(t, createKit(l, order, "--driver", "570", "--split", "8MiB", "--json"))
	if made.Driver != "535" || len(made.Files) < 2 || len(made.Images) != 1 || made.Images[0].Reference != older {
		t.Fatalf("the kit is %+v", made)
	}
	l.Appliance("kit", "check", "kit.tar").Exits(0).Says(made.ID, "NVIDIA 535", "trusted key")

	registry.Stop()
	crossTheGap(l)
	if links := l.Shell("ip -oneline link show up"); strings.Count(links, "\n") != 1 {
		t.Fatalf("there is more than loopback:\n%s", links)
	}
	l.Appliance("kit", "check", "kit.tar.001").Exits(4).Says("intact, signer not yet trusted")
	l.Appliance("kit", "check", "kit.tar", "--pubkey", "maker.pub").Exits(0)
	l.Appliance(kitRun()...).Exits(2).Says("--with-engine")
	l.Shell("rm -rf home/.config")
	l.StartDocker()
	l.Appliance(kitRun("--dry-run")...).Exits(0).Says("echo score 7")

	// The commands of the kit's page, as run from a USB drive that is mounted noexec.
	page := l.Shell(`chmod -x kit-appliance; mkdir bin; sed -nE 's,^     (sudo )?,,p' kit-README.txt | sed 's,/var/tmp/acceptance,out,; s,/var/tmp/,bin/,'`)
	l.Begin(l.Command("sh", "-ec", page)).Wait().Exits(0).Says("Nothing would stop a run",
		"not yet trusted", "Loading image shell", "a signing key is about to be made", "--key FILE")
	report := l.Report()
	session := report.Run.Sessions[0]
	if ran := session.Images[0]; ran.Digest != digest.String() || !ran.Pinned ||
		ran.Reference != older || !session.Offline ||
		session.Kit == nil || session.Kit.ID != made.ID || len(report.Values("one", "score")) != 1 {
		t.Errorf("the session is %+v", session)
	}
	l.Shell("grep -e '--challenge FILE' kit-README.txt; grep -e '--hosts FILE' kit-README.txt")
	l.Shell("grep -F " + session.Kit.Signer +
		" kit-README.txt; ! grep -r shell home/.cache/appliance/images/index.json")

	if again := l.Appliance(kitRun("--force", "--pubkey", "maker.pub")...).
		Exits(0); strings.Contains(again.Stderr, "Loading") || strings.Contains(again.Stderr, "Warning") {
		t.Errorf("the second run said:\n%s", again.Stderr)
	}
	l.Shell(lab.Binary() + " keys export >other.pub; rm out.tgz")
	l.Appliance(kitRun("--pubkey", "other.pub")...).Exits(4).Says("not the key in other.pub")
	l.Appliance(kitRun("--suite", "auto")...).Exits(2).Says("another suite")
	l.Appliance(kitRun("--engine", "process")...).Exits(2).Says("not the kit's")
	l.Shell("mv kit.tar.002 elsewhere")
	l.Appliance(kitRun()...).Exits(4).Says("lacks kit.tar.002")
	l.Shell("mv elsewhere kit.tar.002; last=$(ls kit.tar.??? | tail -1); printf rot | dd of=$last bs=1 conv=notrunc seek=$(($(stat -c %s $last) - 2100))")
	l.Appliance(kitRun()...).Exits(4).Says("blob sha256:", "of image shell")
	l.Appliance("kit", "check", "kit.tar", "--json").Exits(4).Says(`"intact": false`)
	l.Shell("! test -e out.tgz")
}

func TestAKitsOwnEngineRunsAndLeavesNothing(t *testing.T) {
	l := packShell(lab.New(t))
	tier.Need(t, tier.Docker)
	l.Shell(`mkdir docker place; for p in dockerd containerd containerd-shim-runc-v2 runc; do ln -s $(command -v $p) docker/; done; tar -chf docker.tar docker`)
	createKit(l, suite(script("quick", "echo score 1", ""), script("slow", "echo score 2; sleep 3.01", "")),
		"--offline", "--with-engine", "docker.tar").Exits(0)
	crossTheGap(l)
	l.Env = append(l.Env, "APPLIANCE_ENGINE_DIR="+l.Path("place"))
	left := func() string {
		return l.Shell(`ls -A place; find /run | grep -E '^/run/(docker|containerd)' || true; grep "$PWD/place/" /proc/mounts || true; ls -l /proc/*/exe 2>&1 | grep "$PWD/place/" || true`)
	}
	interrupt := func(signal syscall.Signal, flags ...string) lab.Result {
		running := l.Start(kitRun(flags...)...)
		l.Until("the slow step runs", func() bool { return l.Command("pgrep", "-fx", "sleep 3.01").Run() == nil })
		if signal == syscall.SIGKILL {
			// A shim that has not ended by the next run is killed, and cannot take its socket away.
			l.Shell(`kill -STOP $(find /proc/[0-9]*/exe -lname "$PWD/place/*shim*" 2>/dev/null | cut -d/ -f3)`)
		}
		_ = running.Cmd.Process.Signal(signal)
		return running.Wait()
	}

	for options, want := range map[string]string{"noexec": "mounted noexec", "size=1m": "has 1 MB free"} {
		l.Shell("mount -t tmpfs -o " + options + " place place")
		l.Appliance(kitRun()...).Exits(2).Says(want, "APPLIANCE_ENGINE_DIR")
		l.Shell("umount place")
	}
	interrupt(syscall.SIGINT).Exits(3).Says("--kit kit.tar --resume")
	if remains := left(); remains != "" {
		t.Errorf("Ctrl-C left:\n%s", remains)
	}
	l.Appliance("run", "--offline", "--bundle", "out.tgz", "--resume").Exits(2).Says("give that one with --kit")
	interrupt(syscall.SIGKILL, "--resume")
	l.Appliance(kitRun("--resume")...).Exits(0).Says("Removed the engine that an earlier run left")
	if remains := left(); remains != "" {
		t.Errorf("the run after kill -9 left:\n%s", remains)
	}
	if report := l.Report(); !report.Run.Sessions[2].Engine.Private || len(report.Values("slow", "score")) != 1 {
		t.Errorf("the sessions are %+v", report.Run.Sessions)
	}
}

func TestAKitThatCouldNotWorkIsRefusedBeforeTheTrip(t *testing.T) {
	l := packShell(lab.New(t))
	tier.Need(t, tier.Root)
	order := suite(script("one", "echo score 7", ""))
	createKit(l, strings.Replace(order, "[sh,", "[bash,", 1), "--offline").Exits(2).Says("image shell",
		"no executable bash")
	l.Appliance("images", "pack", "hpl-cpu", "sh").Exits(0)
	createKit(l, suite("\n  - use: hpl-cpu\n"), "--offline").Exits(2).Says("no executable hpcc, mpirun")
	l.Appliance("kit", "create", "--offline", "kit.tar").Exits(3).
		Says("--without nccl-tests", "--without perftest-ascend")
	l.Appliance("kit", "create", "--offline", "--without", "gpus", "kit.tar").Exits(2).Says("gpus")
	createKit(l, order, "--offline", "--with-engine", "order.yaml").Exits(2).Says("tarball of Docker")

	l.Shell("mkdir stick; mount -t tmpfs -o size=4m stick stick")
	if full := l.Appliance("kit", "create", "--offline", "--suite", "order.yaml", "stick/kit.tar").Exits(2).
		Says("stick has 4 MB free"); strings.Contains(full.Stderr, "Writing") {
		t.Error("the copy began")
	}
	l.Shell(`test -z "$(ls -A stick)"; ! ls kit*`)

	other, machine := "arm64", elf.EM_AARCH64
	if runtime.GOARCH == other {
		other, machine = "amd64", elf.EM_X86_64
	}
	foreign := []string{"kit", "create", "--offline", "--without", "gpu,npu,rdma", "--platform", other, "kit.tar"}
	l.Appliance(foreign...).Exits(2).Says("--binary")
	l.Appliance(append(foreign, "--binary", lab.Binary())...).Exits(2).Says("the kit is for linux/" + other)
	program, _ := os.ReadFile("/bin/true")
	binary.LittleEndian.PutUint16(program[18:], uint16(machine))
	foreign = append(foreign, "--binary", l.Write("foreign", string(program)))
	l.Appliance(foreign...).Exits(0).Says("gpu, npu, rdma")
	l.Appliance(foreign...).Exits(2).Says("--force")
	l.Appliance(kitRun()...).Exits(2).Says("the kit is for linux/" + other)
}

func TestARunFromAKitUsesNoOtherImageAndFillsNoDisk(t *testing.T) {
	l := packShell(lab.New(t))
	tier.Need(t, tier.Docker)
	l.Shell("mkdir engine; mount -t tmpfs -o size=4m engine engine")
	l.StartDocker()
	order := suite(script("one", "echo score 7", ""))
	createKit(l, order, "--offline", "--without", "shell").Exits(0)
	l.Appliance(kitRun()...).Exits(3).Says("the kit was made without it")
	l.Appliance("images", "pack", "other", "sh", "--pin").Exits(0)
	createKit(l, order, "--offline", "--force").Exits(0).Says("Image shell is not in the lock")
	if verdict := l.Appliance(kitRun("--force")...).Exits(3).
		Says("loading image shell needs at least"); l.Report().Verdict != record.VerdictIncomplete {
		t.Error(verdict.Stdout)
	}
}

func TestAKitBuildsOurOwnImage(t *testing.T) {
	l := lab.New(t).StartDocker().LoadBase()
	l.Shell("docker tag " + lab.Base + " $(sed -n 's/^ARG BASE=//p' " + tier.Repository(t) +
		"/images/perftest/Dockerfile)")
	createKit(l, suite("\n  - use: perftest\n"), "--offline").Exits(0).Says("Building image perftest", "built")
}
