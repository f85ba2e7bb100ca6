package bundles

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Compression is the wrapping around a bundle's tar. It is not signed.
type Compression string

// The compressions.
const (
	Gzip Compression = "gzip"
	Zstd Compression = "zstd"
)

// CompressionFor picks the compression for a new bundle from its file name.
func CompressionFor(path string) (Compression, error) {
	switch name := strings.ToLower(path); {
	case strings.HasSuffix(name, ".tgz"), strings.HasSuffix(name, ".tar.gz"):
		return Gzip, nil
	case strings.HasSuffix(name, ".tar.zst"), strings.HasSuffix(name, ".tzst"):
		return Zstd, nil
	}
	return "", fmt.Errorf("%q cannot name a bundle: "+
		"end it with .tgz or .tar.gz for gzip, or .tar.zst or .tzst for zstd", path)
}

// compress starts no goroutine, so a writer that failed need not be closed.
func (c Compression) compress(w io.Writer) (io.WriteCloser, error) {
	switch c {
	case Gzip:
		zw := gzip.NewWriter(w)
		zw.ModTime = time.Unix(0, 0)
		return zw, nil
	case Zstd:
		return zstd.NewWriter(w, zstd.WithWindowSize(MaxWindow), zstd.WithEncoderConcurrency(1))
	}
	return nil, fmt.Errorf("unknown compression %q", string(c))
}

// Rewrap copies a verified bundle with this compression, and byte for byte if it has that already.
// Its ID and signature stay the same.
func (c Compression) Rewrap(w io.Writer, bundle io.Reader, has Compression) error {
	if has == c {
		_, err := io.Copy(w, bundle)
		return err
	}
	tar, _, err := decompress(bufio.NewReader(bundle))
	if err != nil {
		return err
	}
	defer tar.Close()
	wrapped, err := c.compress(w)
	if err != nil {
		return err
	}
	if _, err := io.Copy(wrapped, tar); err != nil {
		return err
	}
	return wrapped.Close()
}

// decompress reads one gzip member or zstd frame, and not a byte past its end.
func decompress(in *bufio.Reader) (io.ReadCloser, Compression, error) {
	const gzipMagic, zstdMagic = "\x1f\x8b", "\x28\xb5\x2f\xfd"
	start, _ := in.Peek(blockSize) // a short file gives what there is
	var first header
	var frame zstd.Header
	copy(first[:], start)
	switch {
	case bytes.HasPrefix(start, []byte(gzipMagic)):
		zr, err := gzip.NewReader(in)
		if err != nil {
			return nil, Gzip, err
		}
		if zr.Extra != nil || zr.Comment != "" {
			return nil, Gzip, damaged("unsigned data was added to the gzip header")
		}
		zr.Multistream(false)
		return zr, Gzip, nil
	case bytes.HasPrefix(start, []byte(zstdMagic)):
		if err := frame.Decode(start); err != nil {
			return nil, Zstd, err
		}
		zr, err := readFrame(in, frame)
		return zr, Zstd, err
	case len(start) == 0:
		return nil, "", damaged("it is truncated: the file is empty")
	case strings.HasPrefix(gzipMagic, string(start)), strings.HasPrefix(zstdMagic, string(start)):
		return nil, "", io.ErrUnexpectedEOF
	case frame.Decode(start) == nil && frame.Skippable:
		return nil, Zstd, damaged("unsigned data was added in a skippable zstd frame")
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return nil, "", damaged("it is a zip file; unzip it, and give the .tgz or .tar.zst file that is inside")
	case first.isTar():
		return nil, "", damaged("it is an uncompressed tar; if a download unpacked it, compress it again with gzip")
	}
	return nil, "", damaged("it is neither gzip nor zstd, so it may not be a bundle at all")
}

func readFrame(in *bufio.Reader, h zstd.Header) (io.ReadCloser, error) {
	if h.WindowSize > MaxWindow || h.SingleSegment && h.FrameContentSize > MaxWindow {
		return nil, damaged("its zstd window is larger than the limit of %d MiB", MaxWindow>>20)
	}
	zr, err := zstd.NewReader(&oneFrame{in: in, left: h.HeaderSize, checksum: h.HasCheckSum},
		zstd.WithDecoderMaxWindow(MaxWindow), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	return zr.IOReadCloser(), nil
}

// oneFrame follows the block headers of a zstd frame and ends with it. Left to
// itself the decoder joins further frames and passes over skippable ones.
type oneFrame struct {
	in       *bufio.Reader
	left     int // bytes until the next block header, or the end
	last     bool
	checksum bool
}

func (f *oneFrame) Read(p []byte) (int, error) {
	if f.left == 0 {
		if f.last {
			return 0, io.EOF
		}
		b, err := f.in.Peek(3)
		if err != nil {
			return 0, unexpected(err)
		}
		block := int(b[0]) | int(b[1])<<8 | int(b[2])<<16
		size := block >> 3
		if runLength := block>>1&3 == 1; runLength {
			size = 1
		}
		f.left, f.last = len(b)+size, block&1 == 1
		if f.last && f.checksum {
			f.left += 4
		}
	}
	n, err := f.in.Read(p[:min(len(p), f.left)])
	f.left -= n
	return n, unexpected(err)
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
