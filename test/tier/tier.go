// Package tier lets a test say what it needs of the machine. Where that is
// missing the test is skipped and `make test` names the tier; with
// APPLIANCE_TEST_ALL=1, as in CI, the test fails.
package tier

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Tier is a group of tests with the same needs.
type Tier struct {
	name     string
	root     bool
	programs []string
	how      string
}

// The tiers.
var (
	Root      = Tier{"root", true, []string{"unshare", "nsenter", "mount", "ip"}, "apt-get install iproute2, and run the tests as root"}
	Docker    = Tier{"docker", true, []string{"dockerd", "docker", "unshare"}, "apt-get install docker.io, and run the tests as root"}
	Podman    = Tier{"podman", true, []string{"podman", "unshare"}, "apt-get install podman, and run the tests as root"}
	CUDA      = Tier{"cuda", false, []string{"nvcc"}, "put nvcc on PATH (conda-forge: cuda-nvcc cuda-cudart-dev libcublas-dev libcusolver-dev)"}
	Cosign    = Tier{"cosign", false, []string{"cosign"}, "put cosign on PATH (conda-forge: cosign)"}
	Recipe    = Tier{"recipe", false, []string{"bash", "tar", "openssl", "jq", "sha256sum", "zstd"}, "apt-get install openssl jq zstd"}
	MPI       = Tier{"mpi", false, []string{"mpirun", "hpcc"}, "apt-get install openmpi-bin hpcc"}
	Skopeo    = Tier{"skopeo", true, []string{"skopeo"}, "apt-get install skopeo, and run the tests as root"}
	Fio       = Tier{"fio", false, []string{"fio"}, "apt-get install fio"}
	LinkTools = Tier{"link-tools", false, []string{"mstlink", "ethtool", "smpquery", "jq"}, "apt-get install mstflint ethtool infiniband-diags jq"}
	SoftRDMA  = Tier{
		"soft-roce", true, []string{"qemu-system-x86_64", "mmdebstrap", "mke2fs", "cpio", "depmod", "ib_write_bw"},
		"apt-get install qemu-system-x86 mmdebstrap e2fsprogs cpio kmod perftest ibverbs-providers, and run the tests as root",
	}
)

// TPM is the tier of tests against a software TPM.
var TPM = Tier{"tpm", false, []string{"swtpm", "tpm2_checkquote", "jq", "openssl"}, "apt-get install swtpm tpm2-tools jq openssl"}

// Server is the tier of tests in a guest that has an NVMe drive, a BMC and a TPM.
var Server = Tier{
	"server", true, []string{"qemu-system-x86_64", "mmdebstrap", "mke2fs", "cpio", "depmod", "swtpm"},
	"apt-get install qemu-system-x86 mmdebstrap e2fsprogs cpio kmod swtpm, and run the tests as root",
}

// The tiers that make a release and use its files.
var (
	Dist     = Tier{"dist", false, []string{filepath.Join(DistTools(), "nfpm"), "git", "zip"}, "apt-get install git zip, and run make dist-tools"}
	Packages = Tier{"packages", false, []string{"dpkg", "rpm", "zsh", "fish", "systemd-analyze"}, "apt-get install rpm zsh fish bash-completion systemd"}
	Arm64    = Tier{"arm64", false, []string{"qemu-aarch64"}, "apt-get install qemu-user"}
	Wine     = Tier{"wine", true, []string{"wine", "wineserver", "unzip"}, "apt-get install wine wine64 unzip, and run the tests as root"}
)

// DistTools is the folder that `make dist-tools` fills.
func DistTools() string {
	return cmp.Or(os.Getenv("APPLIANCE_DIST_TOOLS"), filepath.Join(os.Getenv("HOME"), ".cache", "appliance-dist-tools"))
}

// DebianBase is the tier of tests that build Dockerfiles on a base of their own.
var DebianBase = Tier{"debian-base", true, []string{"mmdebstrap", "make", "gcc"}, "on Debian, apt-get install mmdebstrap, and run the tests as root"}

// Browser is the tier of tests that load pages in Chromium, and read what it prints.
var Browser = Tier{"browser", false, []string{"chromium", "pdfinfo", "pdftotext"}, "apt-get install chromium fonts-liberation fonts-wqy-microhei poppler-utils"}

// Registry is the tier of tests that pull from a real registry.
var Registry = Tier{"registry", true, []string{"docker-registry", "openssl"}, "apt-get install docker-registry openssl, and run the tests as root"}

// CDI is the tier of tests that need an engine whose Docker API takes CDI devices.
var CDI = Tier{cdi, true, []string{"podman"}, "put Podman 5.4 or later on PATH (conda-forge: podman), and run the tests as root"}

const cdi = "cdi"

func recentPodman() bool {
	var major, minor int
	version, _ := exec.Command("podman", "--version").Output()
	_, err := fmt.Sscanf(string(version), "podman version %d.%d", &major, &minor)
	return err == nil && major*100+minor >= 504
}

// Slow leaves a test out of the quick tier.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("not in the quick tier")
	}
}

// Need ends the test unless the machine has all that the tiers need.
func Need(t testing.TB, tiers ...Tier) {
	t.Helper()
	Slow(t)
	for _, tier := range tiers {
		if tier.met() {
			continue
		}
		if os.Getenv("APPLIANCE_TEST_ALL") != "" {
			t.Fatalf("tier %s may not be skipped: %s", tier.name, tier.how)
		}
		skip(t, tier.name, tier.how)
	}
}

func (t Tier) met() bool {
	if t.root && (runtime.GOOS != "linux" || os.Geteuid() != 0) {
		return false
	}
	for _, program := range t.programs {
		_, onPath := exec.LookPath(program)
		_, inSbin := exec.LookPath("/usr/sbin/" + program)
		if onPath != nil && inSbin != nil {
			return false
		}
	}
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil && t.name == kubernetes {
		return false
	}
	return t.name != cdi || recentPodman()
}

// Repository returns the root of the checkout.
func Repository(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	t.Fatalf("no go.mod above the test's folder (%v)", err)
	return ""
}

// PublicOutputs returns the folder of other projects' benchmark logs. They are
// not ours to ship, so their absence is a skip even in CI.
func PublicOutputs(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(Repository(t), "..", "shared", "outputs", "public")
	if _, err := os.Stat(dir); err != nil {
		skip(t, "public-logs", "put the third-party logs in ../shared/outputs/public")
	}
	return dir
}

// skip also notes the tier in the file that `make test` prints at its end.
func skip(t testing.TB, name, how string) {
	t.Helper()
	line := name + ": " + how
	if log, err := os.OpenFile(os.Getenv("APPLIANCE_TEST_SKIPPED"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		fmt.Fprintln(log, line)
		log.Close()
	}
	t.Skip("skipped tier " + line)
}

// Curl is the tier of tests that call the server as its manual does.
var Curl = Tier{"curl", false, []string{"bash", "curl", "jq"}, "apt-get install curl jq"}

// Strace is the tier of tests that watch the order of a program's system calls.
var Strace = Tier{"strace", true, []string{"strace"}, "apt-get install strace, and run the tests as root"}

// The tiers of tests that run on several hosts.
var (
	SSH   = Tier{"ssh", true, []string{"ssh", "sshd", "ssh-keygen"}, "apt-get install openssh-client openssh-server, and run the tests as root"}
	Slurm = Tier{
		"slurm", true, []string{"slurmctld", "slurmd", "sbatch", "srun", "munged", "mungekey"},
		"apt-get install slurmctld slurmd slurm-client munge, and run the tests as root",
	}
)

// Kubernetes is the tier of tests against a real API server and kubelets. Its rig needs cgroup v1.
var Kubernetes = Tier{
	kubernetes, true, []string{filepath.Join(KubernetesBin(), "kubelet"), "containerd", "/usr/lib/cni/ptp", "/bin/busybox", "openssl"},
	"apt-get install containernetworking-plugins busybox-static openssl, set APPLIANCE_KUBERNETES to the bin folder of " +
		"conda-forge's etcd and kubernetes, and run the tests as root on a host with cgroup v1",
}

const kubernetes = "kubernetes"

// KubernetesBin is the folder of etcd and Kubernetes' programs. The default is where .ci/run puts them.
func KubernetesBin() string {
	return cmp.Or(os.Getenv("APPLIANCE_KUBERNETES"), "/opt/appliance-ci/kubernetes/bin")
}

// PyTorch is the tier of tests that run the model workloads on the CPU.
var PyTorch = Tier{"pytorch", false, []string{Python(), "g++"}, "apt-get install g++, and set APPLIANCE_PYTORCH to a Python that has PyTorch (conda-forge: pytorch-cpu)"}

// Python is the one that has PyTorch. The default is where .ci/run puts it.
func Python() string {
	return cmp.Or(os.Getenv("APPLIANCE_PYTORCH"), "/opt/appliance-ci/pytorch/bin/python3")
}
