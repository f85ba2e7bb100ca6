package cable

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/collect"
)

// parseEthtool reads what `ethtool -m` prints of an SFP, a QSFP or a CMIS module.
func parseEthtool(printed string, link *Link) error {
	// The keys of QSFP and CMIS differ only in the space before a channel.
	fields := collect.Pairs(strings.ReplaceAll(printed, "power(", "power ("), ":")
	// The thresholds come last, and those of the received power are the last of them.
	cut := strings.Contains(printed, " threshold") && fields["laser rx power low warning threshold"] == ""
	if _, decoded := fields["vendor sn"]; !decoded || cut || !strings.HasSuffix(printed, "\n") {
		return errors.New("the output of ethtool is cut off, or it cannot decode the module")
	}
	m := &Module{
		Vendor: stated(fields["vendor name"]), PartNumber: stated(fields["vendor pn"]),
		Serial: stated(fields["vendor sn"]), Kind: Optical, SpareLanes: true,
		Celsius:    ethtoolSensor(fields, "degrees C", 1, "module temperature", "module temperature"),
		Millivolts: ethtoolSensor(fields, "V", 1000, "module voltage", "module voltage"),
	}
	link.Listed, link.Module = true, m
	medium := strings.ToLower(fields["transmitter technology"] + fields["connector"])
	if _, passive := fields["passive cu cmplnce."]; passive || strings.Contains(medium, "copper") ||
		strings.Contains(medium, "rj45") {
		m.Kind = Copper
		return nil
	}
	m.BiasMA = ethtoolSensor(fields, "mA", 1, "laser bias current", "laser bias current", "laser tx bias current")
	m.TxDBm = ethtoolSensor(fields, "dBm", 1, "laser output power", "laser output power", "transmit avg optical power")
	m.RxDBm = ethtoolSensor(fields, "dBm", 1, "laser rx power",
		"receiver signal average optical power", "receiver signal oma", "rcvr signal avg optical power", "rcvr signal oma")
	return nil
}

// ethtoolSensor reads the lanes that have one of the names, and the thresholds that begin with limits.
func ethtoolSensor(fields map[string]string, unit string, scale float64, limits string, names ...string) *Sensor {
	value := func(key string) *float64 { // "0.8183 mW / -0.87 dBm"
		for form := range strings.SplitSeq(fields[key], "/") {
			if digits, ok := strings.CutSuffix(strings.TrimSpace(form), " "+unit); ok {
				if n := number(digits); n != nil && *n < 1e9 && *n > -1e9 {
					return new(*n * scale)
				}
			}
		}
		return nil
	}
	s := &Sensor{}
	for _, name := range names {
		for channel := 1; channel <= mostLanes; channel++ {
			lane := value(fmt.Sprintf("%s (channel %d)", name, channel))
			if channel == 1 {
				lane = cmp.Or(lane, value(name))
			}
			if lane == nil {
				break
			}
			s.Lanes = append(s.Lanes, *lane)
		}
	}
	if s.Lanes == nil {
		return nil
	}
	s.Alarm = between(value(limits+" low alarm threshold"), value(limits+" high alarm threshold"))
	s.Warning = between(value(limits+" low warning threshold"), value(limits+" high warning threshold"))
	return s
}
