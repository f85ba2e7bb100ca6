//go:build linux

package e2e

import (
	"os"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// standInDMI prints the table of -f for the device after -d, if its container has that NPU. NPU 5 is slow.
const standInDMI = `#!/bin/bash
test -c "/dev/davinci$5" || exit 1
rate=313.$5; [ "$5" != 5 ] || rate=15.6
echo "Device  Execute Times  Duration(ms)  TFLOPS@FP16  Power(W)"
echo "$5  360,000,000  1702  $rate  231.1"
`

func TestASiteSuppliesAscendDMI(t *testing.T) {
	l := lab.New(t).PlugIn(rig.Ascend()).StartDocker()
	l.Env = append(l.Env, "PATH="+l.Path("rig/usr/local/bin")+":"+os.Getenv("PATH"))
	l.Appliance("doctor", "--offline", "--suite", "ascend-910b").
		Says("appliance images build ascend-dmi --base", "appliance images pack ascend-dmi ascend-dmi bash")

	order := suite("\n  - {use: ascend-dmi, with: {tests: [compute], types: [fp16]}}\n")
	l.Run(order, "--offline").Exits(3).Says("ascend-dmi")

	if err := os.WriteFile(l.Path("ascend-dmi"), []byte(standInDMI), 0o755); err != nil {
		t.Fatal(err)
	}
	l.Shell("rm -f out.tgz")
	l.Appliance("images", "pack", "ascend-dmi", "./ascend-dmi", "bash").Exits(0)
	l.Run(order, "--offline", "--retries", "0").Exits(1).Says("NPU 5 (serial", "compute 15.6 TFLOPS")
	l.Appliance("audit", "out.tgz").Exits(1)
	l.Appliance("report", "--lang", "zh", "out.tgz").Exits(0).Says("算力 15.6 TFLOPS")
}
