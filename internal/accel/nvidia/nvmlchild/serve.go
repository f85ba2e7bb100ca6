//go:build linux && cgo

package nvmlchild

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gpu-acceptance/appliance/internal/accel/nvidia"
	"github.com/gpu-acceptance/appliance/internal/collect"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/prometheus/procfs"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Serve is the body of the child process that probe.Prober.Helper starts. The
// process must end when it returns, since a call into NVML may still be stuck.
func Serve(args []string, stdin io.Reader, stdout io.Writer) error {
	return serve(nvml.New(nvml.WithLibraryPath(nvidia.Library(&collect.Machine{Root: "/"}))), args, stdin, stdout)
}

// VisibleGPUs gives the sorted UUIDs of the GPUs that this process can open.
// It calls NVML directly, so it is for a process that something else watches.
func VisibleGPUs() ([]string, error) { return visible(nvml.New()) }

func visible(lib nvml.Interface) ([]string, error) {
	indexes, failure := start(lib)
	if failure != nil {
		return nil, failure
	}
	defer func() { _ = lib.Shutdown() }()
	var uuids []string
	for _, index := range indexes {
		switch r := open(lib, index); {
		case r.fault == nil:
			uuids = append(uuids, r.uuid)
		case r.fault.State != record.DriverUnasked:
			return nil, fmt.Errorf("%s: %w", nvidia.Message{Index: index}.Name(), r.fault)
		}
	}
	slices.Sort(uuids)
	return uuids, nil
}

type responder struct {
	lib nvml.Interface

	mu  sync.Mutex
	out *json.Encoder
	err error
}

func (s *responder) send(m nvidia.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = s.out.Encode(m)
	}
}

func serve(lib nvml.Interface, args []string, stdin io.Reader, stdout io.Writer) error {
	var only *int
	if len(args) == 2 && args[0] == nvidia.VerbInventory {
		only = collect.Whole(args[1])
	}
	verbs := []string{nvidia.VerbInventory, nvidia.VerbWatch, nvidia.VerbTrack}
	if only == nil && (len(args) != 1 || !slices.Contains(verbs, args[0])) {
		return fmt.Errorf("the arguments are %q, and must be `%s [INDEX]`, `%s` or `%s`",
			args, nvidia.VerbInventory, nvidia.VerbWatch, nvidia.VerbTrack)
	}
	s := &responder{lib: lib, out: json.NewEncoder(stdout)}
	s.send(nvidia.Message{Started: true})
	indexes, failure := start(lib)
	if failure != nil {
		s.send(nvidia.Message{Fault: failure})
		return s.err
	}
	if only != nil {
		indexes = []int{*only}
	}
	s.send(nvidia.Message{Driver: describeDriver(lib), Indexes: indexes})
	switch args[0] {
	case nvidia.VerbWatch:
		return s.watch(indexes, stdin)
	case nvidia.VerbTrack:
		return s.track(indexes, stdin)
	}
	// A thread for each GPU, so that one that hangs holds up no other.
	var gpus sync.WaitGroup
	for _, index := range indexes {
		gpus.Go(func() {
			r, gpu := s.introduce(index)
			r.describe(gpu)
			s.send(nvidia.Message{Index: index, GPU: gpu, Unread: r.unread, Fault: r.fault, Final: true})
		})
	}
	gpus.Wait()
	return s.err
}

func (s *responder) introduce(index int) (*reader, *record.GPU) {
	r := open(s.lib, index)
	gpu := r.identity()
	s.send(nvidia.Message{Index: index, GPU: gpu})
	return r, gpu
}

// watch samples on request until stdin ends. A slow GPU skips to the newest round.
func (s *responder) watch(indexes []int, stdin io.Reader) error {
	var round atomic.Int64
	var requests []chan struct{}
	for _, index := range indexes {
		request := make(chan struct{}, 1)
		defer close(request)
		requests = append(requests, request)
		go func() {
			r, _ := s.introduce(index)
			for range request {
				asked := int(round.Load())
				sample := r.sample()
				if r.fault != nil {
					s.send(nvidia.Message{Index: index, Fault: r.fault, Final: true})
					return
				}
				s.send(nvidia.Message{Index: index, Round: asked, Sample: &sample})
			}
		}()
	}
	lines := bufio.NewScanner(stdin)
	for lines.Scan() {
		n := collect.Whole(lines.Text())
		if n == nil {
			return fmt.Errorf("%q is not the number of a round", collect.OneLine(lines.Text()))
		}
		round.Store(int64(*n))
		for _, request := range requests {
			select {
			case request <- struct{}{}:
			default:
			}
		}
	}
	return lines.Err()
}

// start loads NVML and gives its GPUs' indexes.
func start(lib nvml.Interface) ([]int, *nvidia.Fault) {
	if ret := lib.Init(); ret != nvml.SUCCESS {
		return nil, explain(ret)
	}
	count, ret := lib.DeviceGetCount()
	if ret != nvml.SUCCESS {
		_ = lib.Shutdown()
		return nil, explain(ret)
	}
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes, nil
}

// explain turns an error that leaves the driver or a GPU unusable into a state and a fix.
func explain(ret nvml.Return) *nvidia.Fault {
	switch ret {
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return &nvidia.Fault{
			State: record.DriverAbsent,
			Why:   "libnvidia-ml.so.1 was not found: the NVIDIA driver is not installed",
		}
	case nvml.ERROR_DRIVER_NOT_LOADED:
		return &nvidia.Fault{
			State: record.DriverAbsent,
			Why:   "the NVIDIA kernel module is not loaded, or its device nodes are missing: modprobe nvidia",
		}
	case nvml.ERROR_NO_PERMISSION, nvml.ERROR_OPERATING_SYSTEM:
		return &nvidia.Fault{
			State: record.DriverUnasked,
			Why:   "this process may not open the NVIDIA device nodes: run as root, outside any container",
		}
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return &nvidia.Fault{
			State: record.DriverBroken,
			Why: "the NVIDIA library and kernel module are of different versions: " +
				"reboot, or install the driver again",
		}
	case nvml.ERROR_GPU_IS_LOST:
		return &nvidia.Fault{
			State: record.DriverBroken,
			Why:   "the GPU has fallen off the bus: check its seating and power, then power-cycle the host",
		}
	case nvml.ERROR_RESET_REQUIRED:
		return &nvidia.Fault{State: record.DriverBroken, Why: "the GPU needs a reset: nvidia-smi --gpu-reset"}
	}
	return &nvidia.Fault{
		State: record.DriverBroken,
		Why:   fmt.Sprintf("NVML error %d (%v): see the kernel log", int(ret), ret),
	}
}

func describeDriver(lib nvml.Interface) *record.Driver {
	r := &reader{lib: lib}
	driver := &record.Driver{
		State: record.DriverOK, LibraryDir: libraryDir(),
		Version: r.text("nvmlSystemGetDriverVersion", lib.SystemGetDriverVersion),
	}
	if cuda := ask(r, "nvmlSystemGetCudaDriverVersion", lib.SystemGetCudaDriverVersion); cuda != nil {
		driver.CUDA = fmt.Sprintf("%d.%d", *cuda/1000, *cuda%1000/10)
	}
	return driver
}

// libraryDir asks the kernel which file the loader chose.
func libraryDir() string {
	self, err := procfs.Self()
	if err != nil {
		return ""
	}
	mappings, _ := self.ProcMaps()
	for _, mapping := range mappings {
		if strings.HasPrefix(filepath.Base(mapping.Pathname), "libnvidia-ml.so") {
			return filepath.Dir(mapping.Pathname)
		}
	}
	return ""
}
