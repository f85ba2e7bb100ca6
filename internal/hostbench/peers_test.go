package hostbench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/internal/hostbench/simd"
)

// peer builds a program of testdata, and gives a function that runs it and scans its output.
func peer(b *testing.B, name string, libraries ...string) func(env string, args []string, into ...any) {
	b.Helper()
	program := filepath.Join(b.TempDir(), name)
	build := append([]string{"-O3", "-march=native", "-fopenmp", "-o", program, "testdata/" + name + ".c"}, libraries...)
	if out, err := exec.Command("gcc", build...).CombinedOutput(); err != nil {
		b.Skipf("apt-get install gcc libopenblas-dev: %v\n%s", err, out)
	}
	return func(env string, args []string, into ...any) {
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(), strings.Fields(env)...)
		out, err := cmd.Output()
		if _, bad := fmt.Sscan(string(out), into...); err != nil || bad != nil {
			b.Fatal(err, bad, string(out))
		}
	}
}

type ourLine struct {
	Kernel                   string
	Tiles, Elements, Seconds float64
	ArrayBytes               int64 `json:"array_bytes"`
}

func ours(b *testing.B, args ...string) (lines []ourLine) {
	b.Helper()
	var out bytes.Buffer
	if err := Main(args, &out); err != nil {
		b.Fatal(err)
	}
	for decoder := json.NewDecoder(&out); decoder.More(); {
		var l ourLine
		if err := decoder.Decode(&l); err != nil {
			b.Fatal(err)
		}
		lines = append(lines, l)
	}
	return lines
}

// The two take turns, and the best of each counts. OpenBLAS gets the better of two sizes.
func BenchmarkGEMMAgainstOpenBLAS(b *testing.B) {
	dgemm, env := peer(b, "dgemm", "-lopenblas", "-lm"), ""
	if simd.Units()[0].Name == "avx512" {
		env = "OPENBLAS_CORETYPE=SkylakeX" // It falls back to SSE on a processor that is newer than itself.
	}
	var own, theirs float64
	for b.Loop() {
		l := ours(b, "gemm", "--seconds", "0.5")[1]
		own = max(own, 2*side*side*1024*l.Tiles/l.Seconds/1e9)
		for _, n := range []int{1024, min(1024*threads(), 4096)} {
			var rate float64
			dgemm(env, []string{fmt.Sprint(n), "0.5"}, &rate)
			theirs = max(theirs, rate)
		}
	}
	b.ReportMetric(own, "GFLOPS")
	b.ReportMetric(theirs, "OpenBLAS-GFLOPS")
	b.ReportMetric(own/theirs, "ratio")
}

// STREAM gets the better of small and huge pages.
func BenchmarkMemoryAgainstSTREAM(b *testing.B) {
	stream := peer(b, "stream")
	var own, theirs [4]float64
	for b.Loop() {
		lines := ours(b, "memory", "--seconds", "0.25")
		for _, huge := range []string{"0", "1"} {
			var rates [4]float64
			stream("OMP_PROC_BIND=true GLIBC_TUNABLES=glibc.malloc.hugetlb="+huge,
				[]string{fmt.Sprint(lines[0].ArrayBytes)}, &rates[0], &rates[1], &rates[2], &rates[3])
			for i, l := range lines[1:5] {
				own[i], theirs[i] = max(own[i], float64(16+i/2*8)*l.Elements/l.Seconds/1e9), max(theirs[i], rates[i])
			}
		}
	}
	for i, kernel := range []string{"copy", "scale", "add", "triad"} {
		b.ReportMetric(own[i], kernel+"-GB/s")
		b.ReportMetric(theirs[i], kernel+"-STREAM-GB/s")
	}
}
