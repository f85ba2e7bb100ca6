//go:build linux

package server

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// describeBMC writes the records that QEMU's BMC loads.
func describeBMC(l *lab.Lab) {
	b := rig.HealthyBMC()
	// QEMU answers only for a sensor that has a compact record, and takes its number from any owner's.
	b.Sensors = append(b.Sensors, bmc.Sensor{Name: "twin", Owner: 0x2c, Number: rig.SensorFan, Kind: bmc.KindSpecific})
	l.Write("bmc.sdr", string(slices.Concat(rig.NewController(b).Records...)))
	var frus []byte
	for _, fru := range b.FRUs {
		const size = 1024
		frus = append(frus, append(rig.FRUData(fru), make([]byte, size)...)[:size]...)
	}
	l.Write("bmc.fru", string(frus))
}

// bmcSuite runs a shell command as its one step.
func bmcSuite(command string) string {
	return fmt.Sprintf(`
name: bmc
expect: {bmc: {firmware: "1.23"}}
benchmarks:
  - use: custom
    with: {image: host, command: [sh, -c, %q], metrics: [{name: score, pattern: 'score (\S+)'}]}
`, command+"; echo score 1")
}

// logSupplyEvent is Add SEL Entry for the first supply.
func logSupplyEvent(offset int) string {
	return fmt.Sprintf("ipmitool raw 0x0a 0x44 0 0 2 0 0 0 0 0x20 0 4 8 0 0x6f %d 0xff 0xff", offset)
}

func testBMC(t *testing.T) {
	const failed, inputLost = 1, 3
	l := lab.Serial(t)
	// QEMU can set a sensor's reading, but none of its states. So no supply is ever present.
	l.Shell("ipmitool raw 4 0x30 8 1 62; " + logSupplyEvent(inputLost))
	const state = "ipmitool sel info; ipmitool sel list"
	before := l.Shell(state)
	// ipmitool reads the same records, so the simulated BMC and our reader do not share a mistake.
	l.Shell("ipmitool sensor reading FAN1 | grep -w 6200; ipmitool fru print 1 | grep 'Product Serial *: EP30K00421'")

	l.Run(bmcSuite("true"), "--engine", "process").Exits(0).Says("6200 rpm", "records before the run: 1; new: 0")
	if after := l.Shell(state); after != before {
		t.Errorf("the run changed the log from\n%s\nto\n%s", before, after)
	}

	l.Run(bmcSuite(logSupplyEvent(failed)), "--engine", "process", "--force").Exits(1)
	// The audit has only the bundle.
	l.Shell("rmmod ipmi_devintf")
	t.Cleanup(func() { l.Shell("modprobe ipmi_devintf; ipmitool sel clear") })
	r := l.Report().Finds(record.Fail, "bmc-event", "PSU1 Status: failure detected")
	if len(r.Parts) != 1 || r.Parts[0].Name != "PSU1" {
		t.Errorf("the parts to act on are %+v", r.Parts)
	}
	if b := bmc.Of(r.Host); b.FRUs[0].ProductSerial != "ES2603A0117" || b.Supplies[0].Serial != "EP30K00421" {
		t.Errorf("the FRUs are %+v", b.FRUs)
	}
	l.Appliance("fingerprint").Exits(0).Says("the server has a BMC, and /dev/ipmi0 is missing")
}
