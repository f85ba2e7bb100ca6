package bundles

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
)

// maxInMemory is the most that Open holds without a spool file.
const maxInMemory = 16 << 20

// Bundle is a verified bundle whose members can be read, by several goroutines at once.
type Bundle struct {
	Info
	// data holds the members end to end, so no name from a bundle becomes a path.
	data io.ReaderAt
	// memory is the same data, unless that is spooled.
	memory []byte
	places map[string]place
	spool  *spool
}

type place struct{ offset, size int64 }

// Open verifies as Verify does, and keeps the members until Close. The
// bundles inside a cluster bundle are verified only when a Nest opens them.
func Open(r io.Reader) (*Bundle, error) { return open(r, nil) }

func open(r io.Reader, within *Nest) (*Bundle, error) {
	b := &Bundle{}
	var memory bytes.Buffer
	info, err := read(r, within, func(members []Member) (_ io.Writer, err error) {
		var total int64
		b.places = make(map[string]place, len(members))
		for _, m := range members {
			b.places[m.Name] = place{total, m.Size}
			total += m.Size
		}
		if total <= maxInMemory {
			memory.Grow(int(total))
			return &memory, nil
		}
		b.spool, err = newSpool()
		return b.spool, err
	})
	if err != nil {
		b.Close()
		return nil, err
	}
	b.Info, b.memory, b.data = *info, memory.Bytes(), bytes.NewReader(memory.Bytes())
	if b.spool != nil {
		b.data = b.spool.file
	}
	return b, nil
}

// Names lists the members in archive order, from signer.pub on.
func (b *Bundle) Names() []string {
	names := make([]string, len(b.Members))
	for i, m := range b.Members {
		names[i] = m.Name
	}
	return names
}

// Reader streams one member, which suits a large one such as a bundle inside
// this one. The error wraps fs.ErrNotExist if there is none.
func (b *Bundle) Reader(name string) (*io.SectionReader, error) {
	at, ok := b.places[name]
	if !ok {
		return nil, fmt.Errorf("member %+q: %w", name, fs.ErrNotExist)
	}
	return io.NewSectionReader(b.data, at.offset, at.size), nil
}

// Read returns one whole member, which the caller must not change. The error wraps fs.ErrNotExist if there is none.
func (b *Bundle) Read(name string) ([]byte, error) {
	if at, ok := b.places[name]; ok && b.memory != nil {
		return slices.Clip(b.memory[at.offset : at.offset+at.size]), nil
	}
	r, err := b.Reader(name)
	if err != nil {
		return nil, err
	}
	data := make([]byte, r.Size())
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, fmt.Errorf("cannot read member %q back: %w", name, err)
	}
	return data, nil
}

// Close frees the spool file, if there is one.
func (b *Bundle) Close() error {
	s := b.spool
	if s == nil {
		return nil
	}
	b.spool = nil
	err := s.file.Close()
	if s.named {
		os.Remove(s.file.Name())
	}
	return err
}

// spool is a temporary file that has no name, so that it goes with the process.
type spool struct {
	file *os.File
	// named is true on Windows, which cannot remove an open file.
	named bool
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "appliance-bundle-")
	if err != nil {
		return nil, spoolError(err)
	}
	return &spool{file, os.Remove(file.Name()) != nil}, nil
}

func (s *spool) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	if err != nil {
		return n, spoolError(err)
	}
	return n, nil
}

func spoolError(err error) error {
	return fmt.Errorf("cannot unpack the bundle: %w; set TMPDIR (TMP on Windows) to a folder with enough room", err)
}
