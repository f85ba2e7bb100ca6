package nvidia

import (
	"context"
	"debug/elf"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

const (
	// driverDir is where a container finds the libraries that accel.Manual mounts.
	driverDir = "/.appliance/driver"
	cdiPrefix = "nvidia.com/gpu="
)

var (
	// places matches all that give shows a container of the host's files.
	places  = regexp.MustCompile(`^(/\.appliance/driver|/usr/bin/nvidia-smi|/run/nvidia-\w+/socket)(/|$)`)
	gpuNode = regexp.MustCompile(`^/dev/nvidia\d+$`)
)

// toolkitMethods lists the methods of the NVIDIA Container Toolkit that may work here.
func toolkitMethods(m *collect.Machine, engineOffersCDI bool) []accel.Method {
	var methods []accel.Method
	static, _ := m.List("/etc/cdi")
	generated, _ := m.List("/var/run/cdi")
	if engineOffersCDI && len(static)+len(generated) > 0 {
		methods = append(methods, accel.CDI)
	}
	if program(m, "nvidia-container-runtime-hook") != "" {
		methods = append(methods, accel.Request)
	}
	return methods
}

// loadUVM has the driver's own helper make the unified-memory nodes, as the
// first CUDA program after a boot would. A container cannot.
func loadUVM(ctx context.Context, m *collect.Machine) {
	if helper := program(m, "nvidia-modprobe"); helper != "" && !accel.IsNode(m, "/dev/nvidia-uvm") {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		// If it fails, give reports the missing node with this command as its fix.
		m.Run(ctx, []string{m.Path(helper), "-u", "-c=0"})
	}
}

func program(m *collect.Machine, name string) string {
	root := operatorRoot(m)
	for _, dir := range []string{
		path.Join(root, "usr/bin"), "/usr/bin", "/usr/local/bin", "/usr/sbin", "/usr/local/nvidia/bin",
		"/usr/local/nvidia/toolkit", path.Join(root, "bin"),
	} {
		if m.Exists(dir, name) {
			return path.Join(dir, name)
		}
	}
	return ""
}

func give(g *accel.Grant) error {
	gpus, method := g.Asked.GPUs, g.Method
	// NVIDIA's images ask for every GPU, and get them where its runtime is the default.
	if method != accel.Plain && (method != accel.Request || len(gpus) == 0) {
		g.Env["NVIDIA_VISIBLE_DEVICES"] = "void"
	}
	if len(gpus) == 0 {
		return nil
	}
	uuids := make([]string, len(gpus))
	for i, gpu := range gpus {
		uuids[i] = gpu.UUID
	}
	g.Env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
	if method == accel.Plain {
		g.Env["CUDA_VISIBLE_DEVICES"] = strings.Join(uuids, ",")
		return nil
	}

	// List the nodes even when the toolkit adds them: at a reload, systemd removes those that it does not know.
	if err := addGPUNodes(g, uuids); err != nil {
		return err
	}
	switch method {
	case accel.CDI:
		g.Request = &record.DeviceRequest{Driver: string(accel.CDI)}
		for _, uuid := range uuids {
			g.Request.IDs = append(g.Request.IDs, cdiPrefix+uuid)
		}
	case accel.Request:
		g.Request = &record.DeviceRequest{Driver: string(accel.Request), IDs: uuids}
		g.Env["NVIDIA_VISIBLE_DEVICES"] = strings.Join(uuids, ",")
		// The toolkit's hook refuses every driver branch that NVIDIA's base image does not list, such as 555,
		// and GeForce on the older ones. The catalogue has each image's least driver.
		g.Env["NVIDIA_DISABLE_REQUIRE"] = "1"
	default:
		return addDriver(g)
	}
	return nil
}

func addGPUNodes(g *accel.Grant, uuids []string) error {
	const makeNodes = "run `nvidia-smi` once as root, which makes the driver's nodes"
	for _, uuid := range uuids {
		gpu := g.Host.GPU(uuid)
		if gpu == nil || gpu.Minor == nil {
			return fmt.Errorf("the driver does not say which device node belongs to %s: see `appliance fingerprint`",
				uuid)
		}
		if err := g.AddNode(fmt.Sprintf("/dev/nvidia%d", *gpu.Minor), makeNodes); err != nil {
			return err
		}
	}
	if err := g.AddNode("/dev/nvidiactl", makeNodes); err != nil {
		return err
	}
	if err := g.AddNode("/dev/nvidia-uvm", "run `nvidia-modprobe -u -c=0` as root"); err != nil {
		return err
	}
	g.AddNodesIfPresent("/dev/nvidia-uvm-tools", "/dev/nvidia-caps-imex-channels/channel0")
	return nil
}

// addDriver mounts each compute library under its soname, which the toolkit would do with links.
func addDriver(g *accel.Grant) error {
	driver := g.Host.NVIDIA
	dirs := []string{
		driver.LibraryDir, "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib",
		"/usr/lib/x86_64-linux-gnu/nvidia/current", "/usr/lib/aarch64-linux-gnu/nvidia/current",
	}
	for i, library := range []string{
		"libcuda", "libnvidia-ml",
		"libnvidia-ptxjitcompiler", "libnvidia-nvvm", "libnvidia-gpucomp",
	} {
		file := library + ".so." + driver.Version
		found := slices.IndexFunc(dirs, func(dir string) bool { return g.Machine.Exists(path.Join(dir, file)) })
		needed := i < 2
		if found < 0 && needed {
			return fmt.Errorf("the driver's %s is not in %s or the system's library folders: "+
				"install the driver's compute package", file, driver.LibraryDir)
		} else if found < 0 {
			continue
		}
		source := path.Join(dirs[found], file)
		names := []string{soname(g.Machine.Path(source))}
		if library == "libcuda" {
			// Some programs open it by its link-time name.
			names = append(names, "libcuda.so")
		}
		for _, name := range names {
			g.Mounts = append(g.Mounts, record.Mount{Source: source, Target: path.Join(driverDir, name)})
		}
	}
	g.LibraryDirs = append(g.LibraryDirs, driverDir)
	if smi := program(g.Machine, "nvidia-smi"); smi != "" {
		g.Mounts = append(g.Mounts, record.Mount{Source: smi, Target: "/usr/bin/nvidia-smi"})
	}
	for _, socket := range []string{"/run/nvidia-persistenced/socket", "/run/nvidia-fabricmanager/socket"} {
		if source := path.Join(operatorRoot(g.Machine), socket); g.Machine.Exists(source) {
			g.Mounts = append(g.Mounts, record.Mount{Source: source, Target: socket})
		}
	}
	return nil
}

func soname(library string) string {
	if file, err := elf.Open(library); err == nil {
		defer file.Close()
		if names, _ := file.DynString(elf.DT_SONAME); len(names) == 1 {
			return path.Base(names[0])
		}
	}
	return path.Base(library)
}

// foreignGPUs lists the GPUs that a process was given and did not ask for.
func foreignGPUs(asked record.Devices, access record.Access, host *record.Fingerprint) []string {
	own := map[string]bool{"void": true}
	for _, ref := range asked.GPUs {
		own[ref.UUID] = true
		if gpu := host.GPU(ref.UUID); gpu != nil && gpu.Minor != nil {
			own[fmt.Sprintf("/dev/nvidia%d", *gpu.Minor)] = true
		}
	}
	var given []string
	for _, name := range []string{"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"} {
		if value, set := access.Env[name]; set {
			given = append(given, strings.Split(value, ",")...)
		}
	}
	if access.Request != nil {
		given = append(given, access.Request.IDs...)
	}
	for _, node := range access.Nodes {
		if gpuNode.MatchString(node) && !slices.Contains(asked.Paths, node) {
			given = append(given, node)
		}
	}
	var foreign []string
	for _, gpu := range given {
		if name := strings.TrimPrefix(gpu, cdiPrefix); !own[name] {
			foreign = append(foreign, name)
		}
	}
	return foreign
}
