package host

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// Types of SMBIOS structure.
const (
	smbiosMemoryArray  = 16
	smbiosMemoryDevice = 17
	smbiosEnd          = 127
)

// structure is one entry of the SMBIOS table: fixed fields, then the strings that they refer to.
type structure struct {
	fields  []byte
	strings []string
}

// number reads a field. One that an older firmware lacks reads 0, SMBIOS's own "unknown".
func (s structure) number(offset, size int) uint64 {
	var value [8]byte
	if offset+size <= len(s.fields) {
		copy(value[:], s.fields[offset:offset+size])
	}
	return binary.LittleEndian.Uint64(value[:])
}

func (s structure) text(offset int) string { return collect.Stated(s.rawText(offset)) }

func (s structure) bankAndSlot() string { return strings.TrimSpace(s.text(0x11) + " " + s.text(0x10)) }

func (s structure) rawText(offset int) string {
	if n := int(s.number(offset, 1)); n >= 1 && n <= len(s.strings) {
		return s.strings[n-1]
	}
	return ""
}

func parseStructures(table []byte) ([]structure, error) {
	var all []structure
	for len(table) > 0 && table[0] != smbiosEnd {
		if len(table) < 4 || table[1] < 4 || int(table[1]) > len(table) {
			return nil, errors.New("the SMBIOS table is damaged")
		}
		texts, rest, ok := bytes.Cut(table[table[1]:], []byte{0, 0})
		if !ok {
			return nil, errors.New("the SMBIOS table is cut short")
		}
		all = append(all, structure{table[:table[1]], strings.Split(string(texts), "\x00")})
		table = rest
	}
	return all, nil
}

// parseDIMMs lists the fitted modules of a raw SMBIOS table. A damaged table
// gives none, since a part of the list would understate the memory.
func parseDIMMs(table []byte) ([]record.DIMM, error) {
	all, err := parseStructures(table)
	if err != nil {
		return nil, err
	}
	notSystemMemory := map[uint64]bool{} // by handle: video, flash, non-volatile and cache arrays
	slotsNamed := map[string]int{}
	for _, s := range all {
		switch s.fields[0] {
		case smbiosMemoryArray:
			notSystemMemory[s.number(0x02, 2)] = s.number(0x05, 1) > 3
		case smbiosMemoryDevice:
			slotsNamed[s.text(0x10)]++
		}
	}
	var dimms []record.DIMM
	for _, s := range all {
		if s.fields[0] != smbiosMemoryDevice || s.number(0x0c, 2) == 0 || notSystemMemory[s.number(0x04, 2)] {
			continue
		}
		slot := s.text(0x10)
		if slotsNamed[slot] > 1 { // some boards repeat the slots' names in each bank
			slot = s.bankAndSlot()
		}
		dimms = append(dimms, record.DIMM{
			Slot: slot, Bytes: s.moduleBytes(), Type: memoryType(s.number(0x12, 1)),
			// The speed that it runs at, or else the one that it is rated for.
			SpeedMTs: cmp.Or(s.speed(0x20, 0x58), s.speed(0x15, 0x54)),
			Vendor:   s.text(0x17), Serial: s.text(0x18), PartNumber: s.text(0x1a),
		})
	}
	if len(dimms) == 0 {
		return nil, errors.New("the SMBIOS table lists no memory module")
	}
	return dimms, nil
}

func (s structure) moduleBytes() *uint64 {
	switch size := s.number(0x0c, 2); {
	case size == 0xffff:
		return nil
	case size == 0x7fff:
		return collect.Positive(s.number(0x1c, 4) & 0x7fffffff << 20)
	case size&0x8000 != 0:
		return collect.Positive(size & 0x7fff << 10)
	default:
		return new(size << 20)
	}
}

func (s structure) speed(offset, extended int) *int {
	if speed := s.number(offset, 2); speed != 0xffff {
		return collect.Positive(int(speed))
	}
	return collect.Positive(int(s.number(extended, 4) & 0x7fffffff))
}

func memoryType(code uint64) string {
	if code <= 2 { // "other" and "unknown"
		return ""
	}
	names := map[uint64]string{
		0x03: "DRAM", 0x07: "RAM", 0x18: "DDR3", 0x1a: "DDR4", 0x1d: "LPDDR3", 0x1e: "LPDDR4",
		0x1f: "non-volatile", 0x20: "HBM", 0x21: "HBM2", 0x22: "DDR5", 0x23: "LPDDR5", 0x24: "HBM3",
	}
	return cmp.Or(names[code], fmt.Sprintf("type %#02x", code))
}
