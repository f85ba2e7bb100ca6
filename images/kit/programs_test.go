package kit

import (
	"bytes"
	"debug/elf"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(data))
	ok(w.Close())
	return out.Bytes()
}

func TestAProgramIsFoundAsAContainerWouldFindIt(t *testing.T) {
	zstded := func(data []byte) []byte { return must(zstd.NewWriter(nil)).EncodeAll(data, nil) }
	packings := []func([]byte) []byte{gzipped, bytes.Clone, zstded}
	// Layers go from the bottom up.
	for layers, found := range map[string]bool{
		"usr/bin/tool*":                                       true,
		"./opt/extra/tool*":                                   true,
		"usr/bin/tool":                                        false,
		"usr/bin/tool/":                                       false,
		"elsewhere/tool*":                                     false,
		"usr/bin/tool*|usr/bin/other*":                        true,
		"usr/bin/tool*|usr/bin/tool":                          false,
		"usr/bin/tool*|usr/bin/.wh.tool":                      false,
		"usr/bin/tool*|usr/bin/.wh.tool|usr/bin/tool*":        true,
		"usr/bin/tool*|.wh.usr":                               false,
		"usr/bin/tool*|.wh.usr|usr/bin/other*":                false,
		"usr/bin/tool*|.wh.usr,usr/bin/other*":                false,
		"usr/bin/tool*|usr/bin/other*,.wh.usr":                false,
		"usr/bin/tool*|usr/.wh..wh..opq,usr/bin/":             false,
		"usr/bin/tool*|usr/.wh..wh..opq|usr/bin/":             false,
		"usr/bin/a|usr/bin/tool*,usr/.wh..wh..opq":            true,
		"x/real*|etc/tool -> /x/real|bin/tool -> ../etc/tool": true,
		"x/y/tool*,bin -> x/y":                                true,
		"x/real*,bin/tool -> /x/real|x/.wh.real":              false,
		"bin/tool -> tool":                                    false,
		"bin/tool -> ../../../real,real*":                     true,
		"real*,bin/tool => real|.wh.real":                     true,
	} {
		var stack []v1.Layer
		for n, entries := range strings.Split(layers, "|") {
			stack = append(stack, static.NewLayer(packings[n](archive(nil, strings.Split(entries, ",")...)), types.OCILayer))
		}
		if err := CheckPrograms(t.Context(), imageOf("amd64", stack...), []string{"tool"}, []string{"/opt/extra"}); (err == nil) != found {
			t.Errorf("%s: %v", layers, err)
		}
	}
}

func TestLayersBelowTheProgramsAreNotRead(t *testing.T) {
	image := imageOf("amd64", static.NewLayer([]byte("no tar"), types.OCILayer), static.NewLayer(archive(nil, "bin/a*", "opt/b*"), types.OCILayer))
	ok(CheckPrograms(t.Context(), image, []string{"a", "/opt/b", "./opt/b"}, nil))
	says(t, CheckPrograms(t.Context(), image, []string{"b"}, nil), "cannot be read")
}

func FuzzLayer(f *testing.F) {
	f.Add(archive(nil, "bin -> usr/bin", "usr/bin/tool*", "usr/.wh.x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := readLayer(t.Context(), static.NewLayer(data, types.OCILayer))
		if err != nil {
			return
		}
		before := root.runs("/bin/tool")
		if root.putOver(must(readLayer(t.Context(), static.NewLayer(archive(nil, "bin/tool", "usr/bin/"), types.OCILayer)))); before && !root.runs("/bin/tool") {
			t.Error("a lower layer hid a program")
		}
	})
}

func TestBothLayoutsOfAnEngineAreTaken(t *testing.T) {
	tarball := func(folder string, machine elf.Machine, more ...string) []byte {
		for _, name := range []string{"dockerd", "containerd", "containerd-shim-runc-v2", "runc", "docker"} {
			more = append(more, folder+name+"*")
		}
		return archive(program(machine), more...)
	}
	xz := exec.Command("xz", "--x86", "--lzma2")
	xz.Stdin = bytes.NewReader(tarball("docker/bin/", elf.EM_X86_64, "docker/lib/", "docker/lib/libx.so.1", "docker/start.sh*"))
	packed, official := must(xz.Output()), gzipped(tarball("docker/", elf.EM_X86_64, "docker/"))
	const programs = "bin/containerd bin/containerd-shim-runc-v2 bin/dockerd bin/runc"
	for want, data := range map[string][]byte{
		programs: official, programs + " lib/libx.so.1": packed,
		"dockerd is for linux/arm64": tarball("docker/", elf.EM_AARCH64),
		"has no docker/dockerd":      tarball("other/", elf.EM_X86_64),
		"is a link":                  archive(nil, "docker/dockerd -> /bin/sh"),
		"xz found it damaged":        packed[:len(packed)-4],
		io.ErrUnexpectedEOF.Error():  official[:len(official)-4],
	} {
		files, err := UnpackEngine(t.Context(), file(t, data), t.TempDir(), "linux/amd64")
		if strings.Join(slices.Sorted(maps.Keys(files)), " ") != want {
			says(t, err, want)
		}
	}
}
