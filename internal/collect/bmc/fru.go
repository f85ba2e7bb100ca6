package bmc

import (
	"cmp"
	"encoding/hex"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
)

// FRU is the label that a replaceable unit stores.
type FRU struct {
	ID   byte   `json:"id"`
	Name string `json:"name,omitempty"`
	Place
	// These are the product's, or else the board's.
	Maker      string `json:"maker,omitempty"`
	Model      string `json:"model,omitempty"`
	PartNumber string `json:"part_number,omitempty"`

	ProductSerial string `json:"product_serial,omitempty"`
	BoardSerial   string `json:"board_serial,omitempty"`
	ChassisSerial string `json:"chassis_serial,omitempty"`
}

func (f FRU) serial() string { return cmp.Or(f.ProductSerial, f.BoardSerial, f.ChassisSerial) }

// The header has the offsets of the areas at these places. Offsets and lengths count 8 bytes.
const (
	areaChassis = 2
	areaBoard   = 3
	areaProduct = 4
	fruUnit     = 8
)

func sumsToZero(data []byte) bool {
	var sum byte
	for _, b := range data {
		sum += b
	}
	return sum == 0
}

func hasHeader(data []byte) bool {
	return len(data) >= fruUnit && data[0]&0x0f == 1 && sumsToZero(data[:fruUnit])
}

// fruLength gives how many bytes are worth reading, as far as those read so far tell.
func fruLength(data []byte) int {
	if !hasHeader(data) {
		return fruUnit
	}
	last := int(max(data[areaChassis], data[areaBoard], data[areaProduct])) * fruUnit
	if last == 0 || len(data) < last+2 {
		return last + 2
	}
	return last + int(data[last+1])*fruUnit
}

// fields gives the first five fields of an area, which begin at first. An area that is corrupt has none.
func fields(data []byte, area, first int) (all [5]string) {
	if !hasHeader(data) {
		return all
	}
	start := int(data[area]) * fruUnit
	if start == 0 || len(data) < start+2 {
		return all
	}
	end := start + int(data[start+1])*fruUnit
	if end <= start+first || end > len(data) || !sumsToZero(data[start:end]) {
		return all
	}
	const noMore = 0xc1
	rest := data[start+first : end]
	for i := 0; i < len(all) && len(rest) > 0 && rest[0] != noMore; i++ {
		next := 1 + int(rest[0]&0x3f)
		if next > len(rest) {
			break
		}
		all[i], rest = decode(rest[0]>>6, rest[1:next]), rest[next:]
	}
	return all
}

// with gives the FRU with what its data says.
func (f FRU) with(data []byte) FRU {
	chassis, board, product := fields(data, areaChassis, 3), fields(data, areaBoard, 6), fields(data, areaProduct, 3)
	f.Maker, f.Model = cmp.Or(product[0], board[0]), cmp.Or(product[1], board[1])
	f.PartNumber = cmp.Or(product[2], board[3])
	f.ProductSerial, f.BoardSerial, f.ChassisSerial = product[4], board[2], chassis[1]
	return f
}

const (
	encodingBinary = iota
	encodingBCD
	encodingSixBit
	encodingLatin
)

// decode reads a text in one of IPMI's encodings.
func decode(encoding byte, data []byte) string {
	var letters []rune
	switch encoding {
	case encodingBinary:
		return hex.EncodeToString(data)
	case encodingBCD:
		const digits = "0123456789 -.:,_"
		for _, b := range data {
			letters = append(letters, rune(digits[b>>4]), rune(digits[b&0x0f]))
		}
	case encodingSixBit:
		var bits, count uint
		for _, b := range data {
			for bits, count = bits|uint(b)<<count, count+8; count >= 6; bits, count = bits>>6, count-6 {
				letters = append(letters, ' '+rune(bits&0x3f))
			}
		}
	default:
		for _, b := range data {
			if b == 0 {
				break
			}
			letters = append(letters, rune(b))
		}
	}
	return text.Safe(strings.TrimSpace(string(letters)))
}
