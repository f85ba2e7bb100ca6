package bmc

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

func read(raw collect.Raw, f *record.Fingerprint) {
	facts := factsOf(raw)
	collect.SetFacts(f, Name, facts)
	if facts.exists() && facts.State != StateOK {
		collect.AddGaps(f, record.Gap{What: Name, Why: facts.Why})
	}
}

func factsOf(raw collect.Raw) *Facts {
	switch {
	case len(raw) == 0:
		return &Facts{State: StateAbsent}
	case raw[rawDevice].Failure == collect.FailureAbsent:
		return &Facts{State: StateNoDriver, Why: "the server has a BMC, and /dev/ipmi0 is missing"}
	case raw[rawDevice].Failure == collect.FailureDenied:
		return &Facts{State: StateDenied, Why: "permission denied: run as root"}
	}
	r := reader{Facts: Facts{State: StateOK}}
	for _, stage := range []struct {
		name, what string
		read       func(records [][]byte) error
	}{
		{rawDevice, "version", r.device},
		{rawSDR, "sensor list", r.repository},
		{rawReadings, "sensors", r.readings},
		{rawLogInfo, "event log", r.logInfo},
		{rawLog, "event log", r.log},
		{rawFRU, "FRUs", r.frus},
	} {
		records, err := recordsOf(raw, stage.name)
		if err = cmp.Or(err, stage.read(records)); err == nil {
			continue
		}
		if r.State == StateOK {
			r.State, r.Why = StateBroken, fmt.Sprintf("reading its %s: %v", stage.what, err)
		}
		if stage.name == rawLog || stage.name == rawLogInfo {
			r.Log = nil
		}
	}
	r.Supplies = suppliesOf(r.Sensors, r.FRUs)
	r.keepNotable()
	return &r.Facts
}

// recordsOf gives the records of an output up to the first that is damaged.
func recordsOf(raw collect.Raw, name string) (records [][]byte, err error) {
	out, there := raw[name]
	if !there {
		return nil, errors.New("nothing was recorded")
	} else if out.Failure != "" {
		err = errors.New(out.Why)
	}
	for line := range strings.Lines(out.Text) {
		digits, whole := strings.CutSuffix(line, "\n")
		data, bad := hex.DecodeString(digits)
		if bad != nil || !whole {
			return records, cmp.Or(err, errCutOff)
		}
		records = append(records, data)
	}
	return records, err
}

// reader builds the facts. Each of its stages keeps what came before an error.
type reader struct {
	Facts
	sdr repository
	// logged is how many records the log said it had.
	logged int
}

func (r *reader) device(records [][]byte) error {
	if len(records) != 1 || len(records[0]) < 11 {
		return errCutOff
	}
	id := records[0]
	r.Firmware = fmt.Sprintf("%d.%02x", id[2]&0x7f, id[3])
	r.Manufacturer = int(binary.LittleEndian.Uint32(id[6:]) & 0xfffff)
	r.Product = int(binary.LittleEndian.Uint16(id[9:]))
	return nil
}

// ends checks that the last record of a chain says that it is the last.
func ends(chain [][]byte) error {
	if len(chain) > 0 && binary.LittleEndian.Uint16(chain[len(chain)-1]) != lastRecord {
		return errCutOff
	}
	return nil
}

func (r *reader) repository(records [][]byte) (err error) {
	for _, entry := range records[:min(len(records), mostRecords)] {
		if !wholeSDR(entry) {
			return errCutOff
		} else if !r.sdr.add(entry[2:]) {
			err = errCutOff
		}
	}
	if len(records) > mostRecords {
		return errCutOff
	}
	return cmp.Or(err, ends(records))
}

func (r *reader) readings(records [][]byte) (err error) {
	responses := map[[2]byte][]byte{}
	for _, line := range records {
		if len(line) >= 3 {
			responses[[2]byte(line)] = line[2:]
		}
	}
	answered := 0
	for _, s := range r.sdr.sensors {
		sensor := s.Sensor
		switch response := responses[[2]byte{s.LUN, s.Number}]; {
		case s.EventOnly:
		case response == nil || response[0] == 0 && len(response) < 3:
			err = cmp.Or(err, errCutOff)
		case response[0] == 0:
			sensor = s.with(response[1:])
		case code(response[0]).passing() && s.Type == TypeSupply && s.Kind != KindThreshold:
			// Any other refusal is an empty slot. This one must not be counted as a missing supply.
			err = cmp.Or(err, fmt.Errorf("%s: %w", s.Name, code(response[0])))
		}
		if sensor.States != nil {
			answered++
		}
		r.Sensors = append(r.Sensors, sensor)
	}
	if answered == 0 && len(responses) > 0 {
		return cmp.Or(err, errors.New("none of them has a reading"))
	}
	return err
}

func (r *reader) logInfo(records [][]byte) error {
	if len(records) != 1 || len(records[0]) < 14 {
		return errCutOff
	}
	info := records[0]
	r.logged = int(binary.LittleEndian.Uint16(info[1:]))
	r.Log = &Log{
		Full:   r.logged > 0 && int(binary.LittleEndian.Uint16(info[3:])) < len(Event{}),
		Erased: binary.LittleEndian.Uint32(info[9:]),
	}
	return nil
}

func (r *reader) log(records [][]byte) error {
	if r.Log == nil || len(records) == 0 && r.logged > 0 {
		return errCutOff
	}
	for _, entry := range records {
		if len(entry) != 2+len(Event{}) {
			return errCutOff
		}
		r.Log.Events = append(r.Log.Events, Event(entry[2:]))
	}
	return ends(records)
}

func (r *reader) frus(records [][]byte) error {
	for i, place := range r.sdr.frus() {
		if i >= len(records) || len(records[i]) < 2 {
			return errCutOff
		}
		if fru := place.with(records[i][2:]); fru != place.FRU {
			r.FRUs = append(r.FRUs, fru)
		}
	}
	return nil
}

// keepNotable keeps the facts small, since a delivery holds those of every server.
func (r *reader) keepNotable() {
	logged := map[[2]byte]bool{}
	if r.Log != nil {
		for _, e := range r.Log.Events {
			logged[[2]byte{e[10], e[11]}] = true
		}
	}
	r.Sensors = slices.DeleteFunc(r.Sensors, func(s Sensor) bool {
		notable := s.ofSupply() || s.Kind == KindRedundancy || s.isFan() || s.isInlet() || len(s.faults()) > 0 ||
			logged[[2]byte{s.Type, s.Number}]
		if !notable && s.States != nil {
			r.Others++
		}
		return !notable
	})
}
