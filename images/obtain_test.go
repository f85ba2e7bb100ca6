//go:build linux

package images

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/native"
	"github.com/gpu-acceptance/appliance/test/tier"
)

func TestHostFollowsTheBinaryAndIsNotRewritten(t *testing.T) {
	s, dir := newStore(t), t.TempDir()
	shell(t, dir, "cp /bin/ls appliance-1.0")
	opts := Options{Self: dir + "/appliance-1.0"}
	first := must(s.Obtain(t.Context(), Host, opts))(t)
	before := map[string]os.FileInfo{}
	for _, file := range append(storeFiles(t, s), s.Dir+"/index.json") {
		before[file] = must(os.Stat(file))(t)
	}
	must(s.Obtain(t.Context(), Host, opts))(t)
	for file, info := range before {
		if !os.SameFile(info, must(os.Stat(file))(t)) {
			t.Errorf("%s was rewritten", file)
		}
	}
	flipByte(t, s, first.Layers[1])
	must(0, must(s.Obtain(t.Context(), Host, opts))(t).Archive(io.Discard, "a:b"))(t)

	shell(t, dir, "cp /bin/echo appliance-1.0")
	if now := must(s.Obtain(t.Context(), Host, opts))(t); now.Digest == first.Digest || !slices.Equal(now.Programs, []string{"appliance"}) {
		t.Errorf("%+v", now)
	}
	if got := shell(t, must(s.Programs(t.Context(), Host, opts))(t), "./appliance hello"); got != "hello\n" {
		t.Error(got)
	}
	if dir, err := s.Programs(t.Context(), "perftest", opts); dir != "" || err != nil {
		t.Error(dir, err)
	}
}

// brokenNVCC stands in for a toolkit that cannot compile, and shows when one is called.
func brokenNVCC(t *testing.T) {
	home := t.TempDir()
	shell(t, home, `mkdir bin; printf '#!/bin/sh\necho unsupported GNU version >&2; exit 1' >bin/nvcc; chmod +x bin/nvcc`)
	t.Setenv("PATH", t.TempDir())
	t.Setenv("CUDA_HOME", home)
}

func TestCUDAThatCannotBeBuiltSaysWhyAndTheUsersIsKept(t *testing.T) {
	s, opts := newStore(t), Options{ComputeCapabilities: []string{"9.0"}}
	brokenNVCC(t)
	_, err := s.Obtain(t.Context(), CUDA, opts)
	if wantError(t, err, "unsupported GNU version", "CUDA toolkit"); !errors.Is(err, ErrMissing) {
		t.Error(err)
	}
	t.Setenv("CUDA_HOME", "")
	if _, err := os.Stat("/usr/local/cuda/bin/nvcc"); err != nil {
		wantError(t, s.CanObtain(CUDA, Options{}), "no nvcc", "CUDA toolkit")
	}

	theirs := pack(t, s, CUDA, "/bin/ls")
	if got := must(s.Obtain(t.Context(), CUDA, opts))(t); got.Digest != theirs.Digest || s.CanObtain(CUDA, Options{}) != nil {
		t.Error("the user's image was not used")
	}
}

func TestCUDAIsBuiltOnceForTheseSourcesAndGPUs(t *testing.T) {
	tier.Need(t, tier.CUDA)
	s, hopper := newStore(t), Options{ComputeCapabilities: []string{"9.0", "9.0"}}
	must(0, s.CanObtain(CUDA, Options{}))(t)
	image := must(s.Obtain(t.Context(), CUDA, hopper))(t)
	files := members(t, image)
	for _, want := range []string{"/usr/local/bin/gemm", "/usr/local/bin/linpack", "/libcublasLt.so", "/libcublas.so", "/libcusolver.so", "/libcusparse.so"} {
		if !holds(files, want) {
			t.Errorf("%s is not among %v", want, files)
		}
	}
	if holds(files, "/libcuda.so") || holds(files, "/stubs") {
		t.Error(files)
	}
	if image.CUDA < 11 {
		t.Errorf("the image is said to need CUDA %d", image.CUDA)
	}
	if image.revision != strconv.Itoa(native.Revision) {
		t.Errorf("the image's label gives revision %q", image.revision)
	}
	t.Run("in Docker", func(t *testing.T) {
		// With no driver mounted, getting as far as CUDA's complaint shows that every library loads.
		got := inDocker(t, t.TempDir(), "for program in gemm memory linpack sm soak; do run cuda $program || true; done", image)
		if len(regexp.MustCompile(`"event":"error".*driver`).FindAllString(got, -1)) != len(native.Programs()) {
			t.Error(got)
		}
	})

	brokenNVCC(t)
	for _, opts := range []Options{hopper, {}} {
		if again := must(s.Obtain(t.Context(), CUDA, opts))(t); again.Digest != image.Digest {
			t.Error(again)
		}
	}
	gemm := filepath.Join(must(s.Programs(t.Context(), CUDA, hopper))(t), "gemm")
	if output, _ := exec.Command(gemm, "--no-such-flag").Output(); !strings.Contains(string(output), `"event":"error"`) {
		t.Errorf("the cached program does not start: %s", output)
	}
	_, err := s.Obtain(t.Context(), CUDA, Options{ComputeCapabilities: []string{"8.0", "9.0"}})
	wantError(t, err, "unsupported GNU version")

	image.descriptor.Annotations[sourcesNote] = "sha256:of-an-older-release"
	if must(0, s.name(image.descriptor))(t); s.keepsCUDA(nil) {
		t.Error("an image from other sources is kept")
	}
	if must(s.Obtain(t.Context(), CUDA, hopper))(t); !s.keepsCUDA(nil) {
		t.Error("an image from other sources was not replaced")
	}
}

func TestGencode(t *testing.T) {
	const listed = "sm_75\nsm_80\nsm_90\nsm_90a\nsm_110\nsm_100\n"
	for capabilities, want := range map[string]string{
		"9.0 9.0": "90", "10.0 8.0": "80 100", "": "80 90 100", "13.0": "110", "8.6": "80", "6.1 9.0": "90",
	} {
		var wanted []string
		for _, code := range strings.Fields(want) {
			wanted = append(wanted, "-gencode", strings.ReplaceAll("arch=compute_N,code=[sm_N,compute_N]", "N", code))
		}
		if got := must(gencode(listed, strings.Fields(capabilities)))(t); !slices.Equal(got, wanted) {
			t.Errorf("%q: got %v, want %v", capabilities, got, wanted)
		}
	}
	_, old := gencode(listed, []string{"7.0"})
	wantError(t, old, "7.0", "older CUDA toolkit")
	_, bad := gencode(listed, []string{"90"})
	wantError(t, bad, "no compute capability")
}

func TestToolkitLibrariesOfNVIDIAsLayout(t *testing.T) {
	root := must(filepath.EvalSymlinks(t.TempDir()))(t)
	shell(t, root, "mkdir -p bin targets/x86_64-linux/lib/stubs")
	lib := root + "/bin/../targets/x86_64-linux/lib"
	got := toolkitLibraries("#$ TOP=x\n#$ LIBRARIES=  \"-L" + lib + "/stubs\" \"-L" + lib + "\"\n#$ gcc -L/usr\n")
	if !slices.Equal(got, []string{filepath.Clean(lib)}) {
		t.Error(got)
	}
}
