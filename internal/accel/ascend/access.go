package ascend

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// places matches all that give shows a container of the host's files.
var places = regexp.MustCompile(`^(/usr/local/Ascend/(driver|firmware|version\.info)|/usr/local/dcmi|` +
	`/usr/local/s?bin/npu-smi|/var/queue_schedule|/etc/ascend_install\.info|/etc/hccn\.conf|/etc/hccl_rootinfo\.json)(/|$)`)

const visibleDevices = "ASCEND_RT_VISIBLE_DEVICES"

// give passes NPUs, with the nodes and mounts that Huawei's ascend-docker-runtime gives. In a container
// or not, the process numbers them from 0, in the order of their physical IDs.
func give(g *accel.Grant) error {
	ids := g.Asked.NPUs
	if len(ids) == 0 {
		return nil
	}
	const remedy = "install and load the Ascend driver, and check it with `npu-smi info`"
	var visible []string
	for i, id := range slices.Sorted(slices.Values(ids)) {
		if err := g.AddNode("/dev/davinci"+strconv.Itoa(id), remedy); err != nil {
			return err
		}
		// CANN counts the NPUs that it can see: on the host all of them, in a container only those passed.
		if g.Method == accel.Plain {
			i = slices.IndexFunc(g.Host.NPUs, func(npu record.NPU) bool { return npu.ID == id })
		}
		visible = append(visible, strconv.Itoa(i))
	}
	g.Env[visibleDevices] = strings.Join(visible, ",")
	for _, node := range []string{"/dev/davinci_manager", "/dev/hisi_hdc"} {
		if err := g.AddNode(node, remedy); err != nil {
			return err
		}
	}
	// Which of these there are depends on the model.
	g.AddNodesIfPresent("/dev/devmm_svm", "/dev/dvpp_cmdlist")
	g.AddNodesIfPresent(g.Inside("/dev/uburma")...)
	g.AddNodesIfPresent(g.Inside("/dev/ummu")...)
	g.LibraryDirs = append(g.LibraryDirs, driverDir+"/lib64/common", driverDir+"/lib64/driver")
	if g.Method != accel.Plain {
		g.MountIfPresent(driverDir+"/lib64", driverDir+"/include", driverDir+"/version.info", "/usr/local/dcmi",
			"/usr/local/bin/npu-smi", "/usr/local/sbin/npu-smi", "/var/queue_schedule",
			"/etc/ascend_install.info", "/etc/hccn.conf", "/etc/hccl_rootinfo.json", driverDir+"/topo")
		// Huawei's guide to ascend-dmi in a container adds these.
		g.MountIfPresent(driverDir+"/tools", "/usr/local/Ascend/firmware", "/usr/local/Ascend/version.info")
	}
	return nil
}

// foreignNPUs lists the nodes of NPUs that a process was given and did not ask for.
func foreignNPUs(asked record.Devices, given record.Access, _ *record.Fingerprint) (foreign []string) {
	for _, node := range given.Nodes {
		number, _ := strings.CutPrefix(node, "/dev/davinci")
		if id := collect.Whole(number); id != nil && !slices.Contains(asked.NPUs, *id) &&
			!slices.Contains(asked.Paths, node) {
			foreign = append(foreign, node)
		}
	}
	return foreign
}
