package bundles

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	chunkSize = 32 << 10
	chunks    = 3
)

var (
	// errEnd is a file that ends with its compression. It is not io.EOF, which a failure of the file may wrap.
	errEnd = errors.New("end of the archive")
	// errTruncated is a file that ends before its compression does.
	errTruncated = errors.New("truncated")
)

// stream is a bundle's tar. It is decompressed a little ahead on a goroutine of
// its own, so that hashing costs no time where there is a second core.
type stream struct {
	compression Compression
	full, free  chan []byte
	stop        chan struct{}
	// end says why full was closed.
	end error

	chunk, unread []byte
	// last is the block that was read last.
	last header
}

// source remembers an error in reading the file. Such an error does not mean that the bundle is damaged.
type source struct {
	r      io.Reader
	failed error
}

func (s *source) Read(p []byte) (int, error) {
	if s.failed != nil {
		return 0, s.failed
	}
	n, err := s.r.Read(p)
	if err != nil && err != io.EOF {
		s.failed = err
	}
	return n, err
}

// blame decides whether an error is the fault of the disk or of the bundle.
func (s *source) blame(err error, c Compression) error {
	switch {
	case s.failed != nil:
		return fmt.Errorf("cannot read the bundle: %w", s.failed)
	case errors.Is(err, ErrDamaged):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errTruncated
	}
	return damaged("its %s data is corrupt (%v)", c, err)
}

func newStream(r io.Reader) (*stream, error) {
	file := &source{r: r}
	in := bufio.NewReaderSize(file, chunkSize)
	zr, compression, err := decompress(in)
	if err != nil {
		return nil, cut(file.blame(err, compression), "at its start")
	}
	s := &stream{
		compression: compression,
		full:        make(chan []byte, chunks),
		free:        make(chan []byte, chunks),
		stop:        make(chan struct{}),
	}
	for range chunks {
		s.free <- make([]byte, chunkSize)
	}
	go func() {
		defer close(s.full)
		defer zr.Close()
		err := s.fill(zr)
		if errors.Is(err, io.EOF) {
			if _, err = in.ReadByte(); err == nil {
				err = damaged("data was added after the end of the %s stream", compression)
			} else if file.failed == nil {
				s.end = errEnd
				return
			}
		}
		s.end = file.blame(err, compression)
	}()
	return s, nil
}

func (s *stream) fill(from io.Reader) (err error) {
	for err == nil {
		select {
		case <-s.stop:
			return io.ErrClosedPipe
		case chunk := <-s.free:
			// io.ReadFull would give the same error for a clean end and for a truncated file.
			filled := 0
			for n := 0; filled < chunkSize && err == nil; filled += n {
				n, err = from.Read(chunk[filled:chunkSize])
			}
			s.full <- chunk[:filled]
		}
	}
	return err
}

// close returns once nothing reads the caller's file any more.
func (s *stream) close() {
	close(s.stop)
	for open := true; open; {
		_, open = <-s.full
	}
}

// copy passes exactly n bytes on to w.
func (s *stream) copy(w io.Writer, n int64) error {
	for n > 0 {
		if len(s.unread) == 0 {
			if s.chunk != nil {
				s.free <- s.chunk
			}
			s.chunk = <-s.full
			if s.chunk == nil {
				return s.end
			}
			s.unread = s.chunk
		}
		part := s.unread[:min(int64(len(s.unread)), n)]
		if _, err := w.Write(part); err != nil {
			return err
		}
		s.unread, n = s.unread[len(part):], n-int64(len(part))
	}
	return nil
}

// block reads up to one tar block; the rest of the result stays zero. It is good until the next call.
func (s *stream) block(n int64) (*header, error) {
	s.last = header{}
	return &s.last, s.copy(bytes.NewBuffer(s.last[:0]), n)
}

// cut turns an early end into damage at the given place, and leaves other errors alone.
func cut(err error, format string, args ...any) error {
	if errors.Is(err, errEnd) || errors.Is(err, errTruncated) {
		return damaged("it is truncated "+format, args...)
	}
	return err
}
