//go:build linux

package images

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// scriptedNVCC stands in for a toolkit. It runs script, in the folder that it returns, with $program set,
// and then writes a program that does nothing, with the stamp that it was given.
func scriptedNVCC(t *testing.T, script string) string {
	home := t.TempDir()
	must(0, os.WriteFile(home+"/nvcc", []byte(`#!/bin/bash
		case $1 in --list-gpu-code) echo sm_90; exit;; --dryrun | --version) exit;; esac
		stamp=$(grep -o 'soname=[^ ]*' <<<"$*")
		while [ "$1" != -o ]; do shift; done
		out=$PWD/$2 program=${2#bin/}
		cd `+home+`
		echo $program >>calls
		`+script+`
		cp /bin/true "$out"
		echo "$stamp" >>"$out"`), 0o755))(t)
	t.Setenv("PATH", home+":"+os.Getenv("PATH"))
	return home
}

func TestProgramsAreCompiledSideBySide(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	scriptedNVCC(t, `until [ $(wc -l <calls) -gt 1 ]; do [ $SECONDS -lt 60 ] || exit 1; sleep 0.05; done`)
	image := must(newStore(t).Obtain(t.Context(), CUDA, Options{}))(t)
	if !slices.Equal(image.Programs, []string{"gemm", "linpack", "memory", "sm", "soak"}) {
		t.Error(image.Programs)
	}
}

func TestProgramThatDoesNotCompileIsNamedAndNoneIsKept(t *testing.T) {
	s := newStore(t)
	scriptedNVCC(t, `[ $program != memory ] || { echo out of registers; exit 1; }`)
	_, err := s.Obtain(t.Context(), CUDA, Options{})
	if wantError(t, err, "memory: ", "out of registers"); len(cudaPrograms(s.compiledDir(Options{}))) > 0 {
		t.Error("some programs were kept")
	}
}

func TestToolkitWithoutCuSOLVERCostsOnlyLinpack(t *testing.T) {
	home := scriptedNVCC(t, `[ $program != linpack -o -e installed ] || { echo "main.cu:3:10: fatal error: cusolverDn.h: No such file or directory"; exit 1; }`)
	var told []string
	s, opts := newStore(t), Options{Log: func(line string) { told = append(told, line) }}
	must(s.Obtain(t.Context(), CUDA, opts))(t)
	if log := strings.Join(told, "\n"); !strings.Contains(log, "Leaving out linpack") || !strings.Contains(log, "lacks cusolver: install libcusolver-dev") {
		t.Error(log)
	}
	for _, check := range []func(string) error{
		func(program string) error { return s.CheckProgram(CUDA, program, true, opts) },
		func(program string) error { return s.CheckCompiled(CUDA, program, opts) },
	} {
		must(0, check("gemm"))(t)
		wantError(t, check("linpack"), "linpack could not be compiled", "libcusolver-dev")
	}

	t.Run("and then no toolkit", func(t *testing.T) {
		t.Setenv("PATH", t.TempDir())
		t.Setenv("CUDA_HOME", "")
		if _, err := findNVCC(); err == nil {
			t.Skip("this host has a toolkit in /usr/local/cuda")
		}
		must(0, must(s.Obtain(t.Context(), CUDA, opts))(t).CheckProgram("gemm"))(t)
	})

	shell(t, home, "touch installed; rm calls")
	must(0, s.CheckProgram(CUDA, "linpack", false, opts))(t)
	image := must(s.Obtain(t.Context(), CUDA, opts))(t)
	if calls := shell(t, home, "cat calls"); calls != "linpack\n" || len(image.Programs) != 5 {
		t.Errorf("with cuSOLVER, it compiled %q and has %v", calls, image.Programs)
	}
}

func TestLackedLibrary(t *testing.T) {
	for said, want := range map[string]string{
		"product.cuh:4:10: fatal error: cublasLt.h: No such file or directory":                "cublas",
		"fatal error: 'cusolverDn.h' file not found":                                          "cusolver",
		"/usr/bin/ld: cannot find -lcusolver: No such file or directory":                      "cusolver",
		"ld: warning: libcusparse.so.12, needed by /cuda/lib/libcusolver.so, not found (try)": "cusparse",
		"fatal error: cuda_runtime.h: No such file or directory":                              "",
		`cusolverDn.h(12): error: identifier "x" is undefined`:                                "",
	} {
		if got := lackedLibrary(said); got != want {
			t.Errorf("%s: got %q, want %q", said, got, want)
		}
	}
}
