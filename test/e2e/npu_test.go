//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// The Ascend driver gives its nodes to its own user, and a container's root has no capability to open them.
func TestAContainerOpensAnNPUOfAnotherUser(t *testing.T) {
	l := packShell(lab.New(t).PlugIn(rig.Ascend())).InstallAscend().StartDocker()
	l.Shell("chown 1000:1001 /dev/davinci*; chmod 660 /dev/davinci*")
	l.Run(suite(script("open", "echo >/dev/davinci3 && echo score 1", "npus: all") +
		"    limits: {metric: score, min: 1}\n")).Exits(0)
	l.Appliance("audit", "out.tgz").Exits(0)
}

// The lists are those of ascend-docker-runtime: base.list, and its nodes for a 910B.
func TestAContainerGetsWhatHuaweisRuntimeGives(t *testing.T) {
	l := packShell(lab.New(t).PlugIn(rig.Ascend())).InstallAscend().StartDocker()
	const check = "set -- /dev/davinci[0-9]*; test $# = 1 && test $ASCEND_RT_VISIBLE_DEVICES = 0 && " +
		"test -c /dev/davinci_manager -a -c /dev/devmm_svm -a -c /dev/hisi_hdc && " +
		"cd /usr/local && test -d Ascend/driver/lib64/driver -a -d Ascend/driver/include -a -d dcmi -a -f bin/npu-smi && " +
		"! (echo >dcmi/written) && case $LD_LIBRARY_PATH in *driver/lib64/common*driver/lib64/driver*) echo score 1; esac"
	l.Run(suite(script("inside", check, "npus: each") + "    limits: {metric: score, min: 1}\n")).Exits(0)
	l.Appliance("audit", "out.tgz").Exits(0)
}

func TestACaptureKeepsTheLayoutAndNoIdentifier(t *testing.T) {
	for want, host := range map[string]*record.Fingerprint{
		"vendor serial number : 00000000": rig.Ascend(), `"name": "NVIDIA H100 80GB HBM3"`: rig.H100(),
	} {
		t.Run(host.Hostname, func(t *testing.T) {
			l := lab.New(t).PlugIn(host)
			if len(host.NPUs) > 0 {
				l.InstallAscend()
			} else {
				l.InstallDriver(host, rig.Stub{})
			}
			l.Appliance("doctor", "--capture", "capture.txt", "--hosts", "a,b").Exits(2)
			l.Appliance("doctor", "--capture", "capture.txt").Exits(0)
			l.Appliance("doctor", "--capture", "capture.txt").Exits(2)
			data, err := os.ReadFile(l.Path("capture.txt"))
			if err != nil || !strings.Contains(string(data), want) {
				t.Errorf("%v: it lacks %q:\n%s", err, want, data)
			}
			secrets := []string{host.Hostname, host.System.Serial, "EO25N"}
			for _, npu := range host.NPUs {
				secrets = append(secrets, npu.Serial, npu.IP)
			}
			for _, gpu := range host.GPUs {
				secrets = append(secrets, gpu.Serial, gpu.UUID[4:12], gpu.UUID[28:])
			}
			for _, secret := range secrets {
				if strings.Contains(string(data), secret) {
					t.Errorf("it has %s", secret)
				}
			}
		})
	}
}
