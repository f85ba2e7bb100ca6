package bmc

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// The raw outputs. Each has a line of hexadecimal for each record.
const (
	// rawDevice is the response to Get Device ID, and rawLogInfo that to Get SEL Info.
	rawDevice  = "device"
	rawLogInfo = "sel-info"
	// In rawSDR and rawLog, a record follows the ID of the next one, as the BMC sends it.
	rawSDR = "sdr"
	rawLog = "sel"
	// rawReadings has a sensor's logical unit and number, the completion code, and the response.
	rawReadings = "readings"
	// rawFRU has a FRU's logical unit and number, and as much of its data as the BMC gave.
	rawFRU = "fru"
)

// code is a completion code other than success.
type code byte

const (
	codeBusy        code = 0xc0
	codeTimeout     code = 0xc3
	codeReservation code = 0xc5
	codeNotPresent  code = 0xcb
	codeUnspecified code = 0xff
)

func (c code) Error() string {
	if c == codeTimeout {
		return "it did not answer in time"
	}
	return fmt.Sprintf("it answered with error 0x%02x", byte(c))
}

// passing reports whether the same request may succeed a moment later.
func (c code) passing() bool { return c == codeBusy || c == codeTimeout || c == codeUnspecified }

func refused(err error) bool { return errors.As(err, new(code)) }

var errCutOff = errors.New("a record is cut off")

const (
	lastRecord = 0xffff
	wholeBytes = 0xff
	// chunkBytes is what any BMC can send at once.
	chunkBytes = 16
	// Raw output is limited to 1 MiB, and these keep within it.
	mostRecords = 1900
	mostEvents  = 25000
	mostFRUs    = 120
	tries       = 3
)

func capture(ctx context.Context, m *collect.Machine, _ *record.Fingerprint) collect.Raw {
	line, err := m.OpenIPMI(m.Path("dev/ipmi0"))
	if errors.Is(err, fs.ErrNotExist) && !declared(m) {
		return nil
	} else if err != nil {
		return collect.Raw{rawDevice: collect.NewOutput("", err)}
	}
	defer line.Close()

	s, raw := &session{line: line}, collect.Raw{}
	for _, stage := range []struct {
		name string
		read func(context.Context) error
	}{
		{rawDevice, s.readDevice},
		{rawSDR, s.readSDR},
		{rawReadings, s.readSensors},
		{rawLogInfo, s.readLogInfo},
		{rawLog, s.readLog},
		{rawFRU, s.readFRUs},
	} {
		s.out.Reset()
		err := stage.read(ctx)
		raw[stage.name] = collect.NewOutput(s.out.String(), err)
		if err != nil && (stage.name == rawDevice || !refused(err) && !errors.Is(err, errCutOff)) {
			break // each further request would only wait as long
		}
	}
	return raw
}

// declared reports whether the firmware or the kernel knows of a BMC.
func declared(m *collect.Machine) bool {
	for _, dir := range []string{"sys/class/ipmi", "sys/bus/platform/devices", "sys/bus/i2c/devices"} {
		names, _ := m.List(dir)
		if slices.ContainsFunc(names, func(name string) bool {
			return name == "ipmi0" || strings.Contains(name, "IPI0001") || strings.HasPrefix(name, "dmi-ipmi-")
		}) {
			return true
		}
	}
	return false
}

// session is one reading of a BMC.
type session struct {
	line collect.IPMI
	out  strings.Builder
	sdr  repository
	// reservation is set once the BMC has refused to send a whole sensor record.
	reservation []byte
	// emptyLog is true if the BMC has said that its log has no record.
	emptyLog bool
}

func (s *session) keep(parts ...[]byte) { fmt.Fprintf(&s.out, "%x\n", slices.Concat(parts...)) }

// ask gives a response without its completion code.
func (s *session) ask(ctx context.Context, command collect.IPMICommand, lun byte, data ...byte) ([]byte, error) {
	for try := 1; ctx.Err() == nil; try++ {
		response, err := s.line.Ask(ctx, collect.IPMIRequest{Command: command, LUN: lun, Data: data})
		switch {
		case err != nil:
			return nil, err
		case len(response) == 0:
			return nil, errCutOff
		case response[0] == 0:
			return response[1:], nil
		case !code(response[0]).passing() || try == tries:
			return nil, code(response[0])
		}
		time.Sleep(time.Duration(try) * 20 * time.Millisecond)
	}
	return nil, context.Cause(ctx)
}

func (s *session) keepAnswer(ctx context.Context, command collect.IPMICommand) ([]byte, error) {
	response, err := s.ask(ctx, command, 0)
	if err == nil {
		s.keep(response)
	}
	return response, err
}

func (s *session) readDevice(ctx context.Context) error {
	_, err := s.keepAnswer(ctx, collect.IPMIGetDeviceID)
	return err
}

func (s *session) readLogInfo(ctx context.Context) error {
	info, err := s.keepAnswer(ctx, collect.IPMIGetSELInfo)
	s.emptyLog = len(info) >= 3 && binary.LittleEndian.Uint16(info[1:]) == 0
	return err
}

// follow keeps a chain of records, each of which begins with the ID of the next.
func (s *session) follow(most int, get func(id []byte) ([]byte, error)) error {
	seen := map[uint16]bool{}
	for id := uint16(0); id != lastRecord; {
		if seen[id] || len(seen) == most {
			return fmt.Errorf("%w: the records do not end", errCutOff)
		}
		seen[id] = true
		entry, err := get(binary.LittleEndian.AppendUint16(nil, id))
		switch {
		case id == 0 && errors.Is(err, codeNotPresent): // there are none
			return nil
		case err != nil:
			return err
		case len(entry) < 2:
			return errCutOff
		}
		s.keep(entry)
		id = binary.LittleEndian.Uint16(entry)
	}
	return nil
}

func (s *session) readLog(ctx context.Context) (err error) {
	// A log that wraps may drop the record that was to come next.
	for range tries {
		s.out.Reset()
		if err = s.follow(mostEvents, func(id []byte) ([]byte, error) {
			entry, err := s.ask(ctx, collect.IPMIGetSELEntry, 0, 0, 0, id[0], id[1], 0, wholeBytes)
			return entry[:min(len(entry), 2+len(Event{}))], err
		}); !errors.Is(err, codeNotPresent) {
			break
		}
	}
	if s.emptyLog && s.out.Len() == 0 && refused(err) {
		return nil // ipmitool never asks an empty log for a record, so no one answer can be relied on
	}
	return err
}

func (s *session) readSDR(ctx context.Context) error {
	return s.follow(mostRecords, func(id []byte) (entry []byte, err error) {
		if s.reservation == nil {
			entry, err = s.ask(ctx, collect.IPMIGetSDR, 0, 0, 0, id[0], id[1], 0, wholeBytes)
		}
		if s.reservation != nil || refused(err) || err == nil && !wholeSDR(entry) {
			entry, err = s.sdrInChunks(ctx, id)
		}
		if err == nil {
			entry = entry[:2+sdrLength(entry[2:])]
			s.sdr.add(entry[2:])
		}
		return entry, err
	})
}

func (s *session) sdrInChunks(ctx context.Context, id []byte) ([]byte, error) {
	entry, cancelled := make([]byte, 2), 0
	for !wholeSDR(entry) {
		if len(s.reservation) < 2 {
			reservation, err := s.ask(ctx, collect.IPMIReserveSDR, 0)
			if err != nil && !refused(err) {
				return nil, err
			}
			s.reservation = slices.Concat(reservation, []byte{0, 0}) // a BMC without reservations takes 0
		}
		have, count := len(entry)-2, sdrHeader
		if have >= sdrHeader {
			count = min(sdrLength(entry[2:])-have, chunkBytes)
		}
		chunk, err := s.ask(ctx, collect.IPMIGetSDR, 0,
			s.reservation[0], s.reservation[1], id[0], id[1], byte(have), byte(count))
		switch {
		case errors.Is(err, codeReservation) && cancelled < 10: // another program is reading too
			s.reservation, cancelled = []byte{}, cancelled+1
		case err != nil:
			return nil, err
		case len(chunk) <= 2:
			return nil, errCutOff
		default:
			copy(entry, chunk[:2])
			entry = append(entry, chunk[2:]...)
		}
	}
	return entry, nil
}

func (s *session) readSensors(ctx context.Context) error {
	for _, sensor := range s.sdr.sensors {
		if sensor.EventOnly {
			continue
		}
		response, err := s.ask(ctx, collect.IPMIGetSensorReading, sensor.LUN, sensor.Number)
		var completion code
		if err != nil && !errors.As(err, &completion) {
			return err
		}
		s.keep([]byte{sensor.LUN, sensor.Number, byte(completion)}, response)
	}
	return nil
}

// readFRUs takes a refusal for an empty slot, since BMCs have no one way to say that.
func (s *session) readFRUs(ctx context.Context) error {
	for _, place := range s.sdr.frus() {
		data, err := s.readFRU(ctx, place)
		if err != nil && !refused(err) && !errors.Is(err, errCutOff) {
			return err
		}
		s.keep([]byte{place.lun, place.ID}, data)
	}
	return nil
}

func (s *session) readFRU(ctx context.Context, place locator) (data []byte, err error) {
	info, err := s.ask(ctx, collect.IPMIGetFRUInfo, place.lun, place.ID)
	if err != nil || len(info) < 3 {
		return nil, err
	}
	// Some devices count in words of two bytes.
	size, shift := int(binary.LittleEndian.Uint16(info)), info[2]&1
	for len(data) < min(size, fruLength(data)) {
		at, count := len(data)>>shift, min(size-len(data), chunkBytes)>>shift
		chunk, err := s.ask(ctx, collect.IPMIReadFRU, place.lun, place.ID, byte(at), byte(at>>8), byte(count))
		if err != nil || len(chunk) < 2 {
			return data, err
		}
		data = append(data, chunk[1:]...)
	}
	return data, nil
}
