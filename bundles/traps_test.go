package bundles_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/test/tamper"
)

// entry gives the blocks that archive/tar writes for a header, without content.
func entry(t *testing.T, h tar.Header) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	if err := w.WriteHeader(&h); err != nil {
		t.Fatal(err)
	}
	_ = w.Flush() // pads an extended header, and fails harmlessly where content is due
	return out.Bytes()
}

func TestTarTraps(t *testing.T) {
	for _, c := range compressions {
		plain := sample(t, c).Tar(t)
		// The last member, results.json, is a header and one block.
		head, last, end := plain[:len(plain)-2048], plain[len(plain)-2048:len(plain)-1024], plain[len(plain)-1024:]
		instead := func(h tar.Header) []byte { return slices.Concat(head, entry(t, h), last[512:], end) }
		long, rename := strings.Repeat("x", 120), map[string]string{"path": "other"}
		for name, trap := range map[string]struct {
			tar   []byte
			cause string
		}{
			"member after the end": {slices.Concat(plain, last, end), "added after the end marker"},
			"zeros after the end":  {slices.Concat(plain, end), "added after the end marker"},
			"no end marker":        {slices.Concat(head, last), "truncated before the end marker"},
			"half an end marker":   {plain[:len(plain)-512], "truncated before the end marker"},
			"inside the marker":    {slices.Concat(head, last, end[:512], last, end), `"results.json" is a duplicate`},
			"cut in a member":      {slices.Concat(head, last[:520]), `truncated in member "results.json"`},
			"padding":              {slices.Concat(head, last[:1023], []byte("x"), end), "added in the padding"},
			"PAX path":             {instead(tar.Header{Name: long, Format: tar.FormatPAX}), "extended tar header"},
			"GNU long name":        {instead(tar.Header{Name: long, Format: tar.FormatGNU}), "extended tar header"},
			"PAX global": {
				instead(tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: rename}), "extended tar header",
			},
			"USTAR prefix": {
				instead(tar.Header{Name: long + "/results.json", Size: 21}), "not the canonical one",
			},
			"symbolic link": {
				instead(tar.Header{Name: "results.json", Typeflag: tar.TypeSymlink, Linkname: "run.json"}), "is a link",
			},
			"hard link": {
				instead(tar.Header{Name: "results.json", Typeflag: tar.TypeLink, Linkname: "run.json"}), "is a link",
			},
			"folder": {instead(tar.Header{Name: "steps/", Typeflag: tar.TypeDir}), "is a folder"},
			"fifo":   {instead(tar.Header{Name: "results.json", Typeflag: tar.TypeFifo}), "special file"},
			"mode": {
				instead(tar.Header{Name: "results.json", Size: 21, Mode: 0o4755}), "not the canonical one",
			},
			"longer": {
				instead(tar.Header{Name: "results.json", Size: 22}), "22 bytes, and 21 were signed",
			},
			"parent":          {instead(tar.Header{Name: "../results.json"}), `"../results.json" was added`},
			"terminal escape": {instead(tar.Header{Name: "\x1b[2J"}), `"\x1b[2J" was added`},
			"huge envelope": {
				entry(t, tar.Header{Name: "attestation.json", Size: bundles.MaxEnvelope + 1}), "the limit is",
			},
			"huge stranger": {entry(t, tar.Header{Name: "other", Size: 1 << 32}), "missing or out of order"},
			"empty tar":     {end, `"attestation.json" is missing`},
			"no tar":        {bytes.Repeat([]byte("log "), 500), "no tar archive"},
		} {
			t.Run(string(c)+"/"+name, func(t *testing.T) {
				wantDamaged(t, tamper.Compress(t, trap.tar, c), trap.cause)
			})
		}
	}
}

func TestEveryByteOfTheTarCounts(t *testing.T) {
	a := sample(t, bundles.Gzip)
	a = tamper.Unpack(t,
		tamper.Archive{Members: a.Members[len(a.Members)-1:], Compression: bundles.Gzip}.Resign(t, sampleKey("p256")))
	plain := a.Tar(t)
	ok(verify(stored(plain)))
	for i := range plain {
		plain[i] ^= 1 << (i % 8)
		if _, err := verify(stored(plain)); !errors.Is(err, bundles.ErrDamaged) {
			t.Fatalf("byte %d: %v", i, err)
		}
		plain[i] ^= 1 << (i % 8)
	}
}

// stored wraps up to 128 KiB in a zstd frame of one raw block, with no checksum to hide behind.
func stored(plain []byte) []byte {
	block := len(plain)<<3 | 1
	return append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, 7 << 3, byte(block), byte(block >> 8), byte(block >> 16)}, plain...)
}

func TestCompressionTraps(t *testing.T) {
	skippable := []byte("\x50\x2a\x4d\x18\x02\x00\x00\x00hi")
	for _, c := range compressions {
		good := seal(sampleFiles(), sampleKey("ed25519"), c)
		plain := tamper.Unpack(t, good).Tar(t)
		for _, extra := range [][]byte{
			{0}, []byte("garbage"), good, skippable, tamper.Compress(t, nil, bundles.Gzip), stored(nil),
		} {
			wantDamaged(t, slices.Concat(good, extra), "added after the end of the "+string(c))
		}
		wantDamaged(t, slices.Concat(tamper.Compress(t, plain[:1024], c), tamper.Compress(t, plain[1024:], c)),
			"added after the end")
		for n := range good {
			if _, err := verify(good[:n]); !errors.Is(err, bundles.ErrDamaged) ||
				!strings.Contains(err.Error(), "truncated") {
				t.Fatalf("%s cut at %d: %v", c, n, err)
			}
		}
		good[len(good)-1] ^= 1
		wantDamaged(t, good, string(c)+" data is corrupt")
	}

	plain := sample(t, bundles.Gzip).Tar(t)
	wantDamaged(t, plain, "uncompressed tar")
	wantDamaged(t, []byte("<html>"), "neither gzip nor zstd")
	var zipFile bytes.Buffer
	archive := zip.NewWriter(&zipFile)
	if _, err := archive.Create("out.tgz"); err != nil || archive.Close() != nil {
		t.Fatal("cannot make a zip file:", err)
	}
	wantDamaged(t, zipFile.Bytes(), "it is a zip file; unzip it")
	wantDamaged(t, slices.Concat(skippable, stored(plain)), "skippable")
	wantDamaged(t, []byte("\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x20\x01\x00\x00"),
		"limit of 8 MiB") // one segment of 512 MiB
	frame := stored(plain)
	frame[5] = 13 << 3 // 8 MiB
	ok(verify(frame))
	frame[5]++
	wantDamaged(t, frame, "limit of 8 MiB")

	zipped := func(h gzip.Header) []byte {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		w.Header = h
		ok(w.Write(plain))
		w.Close()
		return out.Bytes()
	}
	ok(verify(zipped(gzip.Header{Name: "as gzip writes it.tar"})))
	wantDamaged(t, zipped(gzip.Header{Comment: "PASS"}), "gzip header")
	wantDamaged(t, zipped(gzip.Header{Extra: []byte("PASS")}), "gzip header")
}

func TestAFailingDiskIsNotDamage(t *testing.T) {
	for _, c := range compressions {
		good := sample(t, c).Pack(t)
		ok(bundles.Verify(iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(good)))))
		for _, fault := range []error{
			errors.New("input/output error"), io.ErrUnexpectedEOF, fmt.Errorf("link lost: %w", io.EOF),
		} {
			for _, n := range []int{0, 1, 5, 20, len(good) / 2, len(good) - 1, len(good)} {
				_, err := bundles.Verify(io.MultiReader(bytes.NewReader(good[:n]), iotest.ErrReader(fault)))
				if !errors.Is(err, fault) || errors.Is(err, bundles.ErrDamaged) {
					t.Errorf("%s, %q after %d bytes: %v", c, fault, n, err)
				}
			}
		}
	}
}

// FuzzVerify takes the input both as a file and as the tar inside one, since
// few mutations get past a checksum.
func FuzzVerify(f *testing.F) {
	a := sample(f, bundles.Gzip)
	plain, id := a.Tar(f), ok(verify(a.Pack(f))).ID
	f.Add(plain)
	f.Add(a.Pack(f))
	f.Add(sample(f, bundles.Zstd).Pack(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if info, err := verify(data); !errors.Is(err, bundles.ErrDamaged) && (err != nil || info.ID != id) {
			t.Errorf("as a file: %v, %v", info, err)
		}
		if _, err := verify(stored(data)); errors.Is(err, bundles.ErrDamaged) == bytes.Equal(data, plain) {
			t.Errorf("as a tar: %v", err)
		}
	})
}
