package bundles

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
)

const blockSize = 512

// Offsets into a USTAR header.
const (
	atMode     = 100
	atSize     = 124
	atTime     = 136
	atChecksum = 148
	atType     = 156
	atMagic    = 257
	atDevice   = 329
)

// header is one tar block. The format allows exactly one header for a name and
// a size, so comparing bytes rules out links, renames and extensions at once.
// It is built here because archive/tar does not promise to keep its bytes.
type header [blockSize]byte

func headerFor(name string, size int64) (h header) {
	copy(h[:atMode], name)
	copy(h[atMode:], "0000644\x000000000\x000000000")
	if size < 8<<30 {
		copy(h[atSize:], fmt.Sprintf("%011o", size))
	} else {
		// GNU's binary form, for a kit's layers. No member of a bundle is so large.
		h[atSize] = 0x80
		binary.BigEndian.PutUint64(h[atSize+4:], uint64(size))
	}
	copy(h[atTime:], "00000000000")
	copy(h[atChecksum:], "        ")
	h[atType] = '0'
	copy(h[atMagic:], "ustar\x0000")
	copy(h[atDevice:], "0000000\x000000000")
	sum := 0
	for _, b := range h[:atDevice+16] {
		sum += int(b)
	}
	copy(h[atChecksum:], fmt.Sprintf("%06o\x00", sum))
	return h
}

func (h *header) isEnd() bool { return *h == header{} }

func (h *header) name() string {
	name, _, _ := bytes.Cut(h[:atMode], []byte{0})
	return string(name)
}

// size is -1 if the field is not a number.
func (h *header) size() int64 {
	size, err := strconv.ParseUint(string(bytes.Trim(h[atSize:atTime], " \x00")), 8, 63)
	if err != nil {
		return -1
	}
	return int64(size)
}

func (h *header) isTar() bool { return bytes.HasPrefix(h[atMagic:], []byte("ustar")) }

// kind describes an entry that is not a regular file, and is empty for one that is.
func (h *header) kind() string {
	switch h[atType] {
	case '0', 0:
		return ""
	case '1', '2':
		return "a link"
	case '5':
		return "a folder"
	case 'x', 'g', 'L', 'K':
		return "an extended tar header"
	}
	return "a special file"
}

func padding(size int64) int64 { return -size & (blockSize - 1) }
