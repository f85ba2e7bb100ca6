package images

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"

	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/native"
)

// The images that the appliance makes by itself.
const (
	Host = "host"
	CUDA = "cuda"
)

// ErrMissing is wrapped by every error that says that an image cannot be had.
var ErrMissing = errors.New("image missing")

// Entry describes one of the image names that the built-in benchmarks use.
type Entry struct {
	Name    string `json:"name"`
	Purpose string `json:"purpose"`
	// Programs and With are what `images pack` needs to make it, With as Debian lays it out.
	Programs []string `json:"programs"`
	With     []string `json:"with,omitempty"`
	// Path lists the folders, beyond an image's own PATH, where publishers keep the programs.
	Path []string `json:"path,omitempty"`
}

// Catalogue lists the image names that the built-in benchmarks use.
func Catalogue() []Entry {
	lib := "/usr/lib/x86_64-linux-gnu"
	if runtime.GOARCH == "arm64" {
		lib = "/usr/lib/aarch64-linux-gnu"
	}
	verbs := []string{"/etc/libibverbs.d", lib + "/libibverbs"}
	mpi := []string{"/etc/openmpi", "/usr/share/openmpi", lib + "/openmpi/lib/openmpi3", lib + "/pmix2/lib/pmix", lib + "/pmix2/share"}
	perftest := []string{"ib_write_bw", "ib_write_lat", "ib_read_bw", "ib_read_lat", "ib_send_bw", "ib_send_lat", "ib_atomic_bw", "ib_atomic_lat"}
	var ours []string
	for _, program := range native.Programs() {
		ours = append(ours, program.Name)
	}
	return []Entry{
		{Name: CUDA, Purpose: "the appliance's own CUDA programs", Programs: ours},
		{Name: Host, Purpose: "the host benchmarks in the appliance's binary", Programs: []string{"appliance"}},
		{Name: "nvbandwidth", Purpose: "copies between the host and GPUs, and between GPUs", Programs: []string{"nvbandwidth"}},
		{
			Name: "nccl-tests", Purpose: "NCCL collectives under MPI",
			Programs: []string{"mpirun", "all_reduce_perf", "all_gather_perf", "reduce_scatter_perf", "broadcast_perf", "alltoall_perf", "sendrecv_perf"},
			With:     slices.Concat(mpi, verbs), Path: []string{"/opt/nccl-tests/build", "/opt/hpcx/ompi/bin"},
		},
		{Name: "perftest", Purpose: "RDMA bandwidth and latency from host memory", Programs: perftest, With: verbs},
		{Name: "perftest-cuda", Purpose: "RDMA from GPU memory", Programs: perftest, With: verbs},
		{Name: "perftest-ascend", Purpose: "RDMA from Ascend NPU memory", Programs: perftest, With: verbs},
		{
			Name: "hpl-cuda", Purpose: "HPL on GPUs",
			Programs: []string{"mpirun", "hpl.sh", "xhpl", "numactl", "dirname", "readlink", "tr"}, With: mpi, Path: []string{"/workspace"},
		},
		{
			Name: "hpl-cpu", Purpose: "HPL on CPUs", Programs: []string{"mpirun", "hpcc"},
			// A script runs hpcc as if it were xhpl.
			With: slices.Concat(mpi, []string{"/bin/sh", "/bin/cat", "/bin/ln", "/bin/mv", "/usr/bin/mkfifo"}),
		},
		{Name: "dcgm", Purpose: "NVIDIA's DCGM diagnostics", Programs: []string{"dcgmi", "nv-hostengine"}, With: []string{"/usr/libexec/datacenter-gpu-manager-4"}},
		{Name: "gpu-burn", Purpose: "a GPU stress test", Programs: []string{"gpu_burn"}, Path: []string{"/app", "/opt/superbench/bin"}},
	}
}

// Lookup returns the catalogue's entry for a name. For a custom name, ok is false.
func Lookup(name string) (entry Entry, ok bool) {
	for _, entry := range Catalogue() {
		if entry.Name == name {
			return entry, true
		}
	}
	return Entry{Name: name, Programs: []string{"PROGRAM..."}}, false
}

// PackCommand is the shell command that makes the image from this host's programs.
func (e Entry) PackCommand() string {
	words := append([]string{"appliance", "images", "pack", e.Name}, e.Programs...)
	for _, path := range e.With {
		words = append(words, "--with", path)
	}
	return text.ShellLine(words)
}

// CheckName refuses a name that could not be part of an image reference.
func CheckName(name string) error {
	if len(name) > 63 || !regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`).MatchString(name) {
		return fmt.Errorf("%q is no image name: use at most 63 lower-case letters and digits, with single '-', '.' or '_' between them", text.Clip(name, 80))
	}
	return nil
}

func missing(name string, cause error) error {
	if name == CUDA {
		return fmt.Errorf("%w: %s: %w; a run builds it by itself with a working CUDA toolkit (nvcc) on PATH", ErrMissing, name, cause)
	}
	entry, _ := Lookup(name)
	return fmt.Errorf("%w: %s: %w; to make it from this host's programs, run: %s", ErrMissing, name, cause, entry.PackCommand())
}
