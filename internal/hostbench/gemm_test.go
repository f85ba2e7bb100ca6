package hostbench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/internal/hostbench/simd"
	"github.com/gpu-acceptance/appliance/test/tier"
)

func flip(value *float64, bit int) { *value = math.Float64frombits(math.Float64bits(*value) ^ 1<<bit) }

func TestEachUnitMakesTheExactProduct(t *testing.T) {
	const n, row, column = depth + side, 1, 2
	for _, unit := range simd.Units() {
		t.Run(unit.Name, func(t *testing.T) {
			p, index := newProduct(unit, n, 7), row*n/side+column
			var c tile
			p.multiply(&c, index)
			for at, got := range c {
				var want int64
				for k := range n {
					a, _ := binding.ProductInputs(7, n, row*side+at/side, k)
					_, b := binding.ProductInputs(7, n, column*side+at%side, k)
					want += a * b
				}
				if got != float64(want) {
					t.Fatalf("element %d is %v, want %d", at, got, want)
				}
			}
			if !p.matches(&c, index) || p.matches(&c, index+1) {
				t.Fatal("the checksums do not tell this tile from its neighbour")
			}
		})
	}
}

func TestEachUnitRunsSTREAM(t *testing.T) {
	for _, unit := range simd.Units() {
		t.Run(unit.Name, func(t *testing.T) {
			kernels := streamKernels(unit)
			for i := range kernels {
				kernels[i].loops = kernels[i].loops[:1]
			}
			var out bytes.Buffer
			// The size leaves elements that fill no vector.
			args := []string{"--size", "1048664", "--seconds", "0.001"}
			if err := execute(&memory{kernels: kernels}, args, &out); err != nil {
				t.Errorf("%v\n%s", err, &out)
			}
		})
	}
}

func TestNEONUnderQEMU(t *testing.T) {
	tier.Need(t, tier.Arm64)
	cmd := exec.Command("go", "test", "-vet=off", "-exec", "qemu-aarch64", "-v", "-run", "EachUnit|FlippedBit", ".")
	cmd.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "PASS: TestEachUnitMakesTheExactProduct/neon") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestInputsAreAsWideAsExactnessAllows(t *testing.T) {
	for _, n := range []int{side, 192, 1024, maxN} {
		var worst uint64
		var widest [2]int
		for k := range n {
			a, b := binding.ProductInputs(3, n, k%side, k)
			widths := [2]int{bits.Len64(uint64(max(a, -a))), bits.Len64(uint64(max(b, -b)))}
			worst += 1 << (widths[0] + widths[1])
			widest = [2]int{max(widest[0], widths[0]), max(widest[1], widths[1])}
			if a&b&1 == 0 {
				t.Fatalf("%d × %d leaves the lowest bit unused", a, b)
			}
		}
		if worst > 1<<53 || worst <= 1<<52 || min(widest[0], widest[1]) < 38 {
			t.Errorf("n = %d: sums reach %#x, and inputs %v bits", n, worst, widest)
		}
	}
}

func TestAnyFlippedBitOfATileIsCaught(t *testing.T) {
	p := newProduct(simd.Units()[0], side, 7)
	var c tile
	p.multiply(&c, 0)
	for bit := range 64 {
		for i := range side {
			cell := &c[i*side+(i+bit)%side]
			if flip(cell, bit); p.matches(&c, 0) {
				t.Fatalf("bit %d of row %d went unnoticed", bit, i)
			}
			flip(cell, bit)
		}
	}
}

type gemmResult struct {
	Wrong         int64
	CPUs          []cpuResult
	InputsChanged bool `json:"inputs_changed"`
}

// withFault runs the product with a fault that strikes once, after a call of the inner loop on the last CPU.
func withFault(t *testing.T, fault func(c, a []float64)) (victim int, result gemmResult) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux names CPUs")
	}
	unit, cpus := simd.Units()[0], allowedCPUs()
	good, victim := unit.Multiply, cpus[len(cpus)-1]
	var once sync.Once
	unit.Multiply = func(c, a, b, next []float64) {
		good(c, a, b, next)
		if slices.Equal(allowedCPUs(), []int{victim}) {
			once.Do(func() { fault(c, a) })
		}
	}
	lines := wrongLines(t, &gemm{unit: unit}, "--n", "64")
	if !strings.Contains(lines[0], `"event":"fault"`) || !strings.Contains(lines[0], `"place"`) {
		t.Errorf("no fault was told at once: %s", lines[0])
	}
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &result); err != nil {
		t.Fatal(err)
	}
	return victim, result
}

func TestAFlippedBitIsTracedToItsCPU(t *testing.T) {
	victim, result := withFault(t, func(c, _ []float64) { flip(&c[1], 0) })
	if result.Wrong != 1 || result.InputsChanged || len(result.CPUs) != len(allowedCPUs()) {
		t.Fatalf("%+v", result)
	}
	for _, cpu := range result.CPUs {
		if cpu.Tiles < 1 || cpu.Place == nil || (cpu.Wrong == 1) != (cpu.Place.CPU == victim) {
			t.Errorf("%+v at %+v, with the fault on CPU %d", cpu, cpu.Place, victim)
		}
	}
}

func TestAChangedInputIsToldFromAWrongCore(t *testing.T) {
	if _, result := withFault(t, func(_, a []float64) { flip(&a[0], 51) }); !result.InputsChanged {
		t.Errorf("%+v", result)
	}
}

func TestOnlyTheListedCPUsThatAreAllowedRun(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux names CPUs")
	}
	first := allowedCPUs()[0]
	var out bytes.Buffer
	err := Main([]string{"gemm", "--n", "64", "--seconds", "0.001", "--cpus", fmt.Sprint(first, ",60000")}, &out)
	if err != nil || strings.Count(out.String(), `"cpu":`) != 1 || !strings.Contains(out.String(), fmt.Sprint(`"cpu":`, first)) {
		t.Errorf("%v\n%s", err, &out)
	}
	for list, want := range map[string]string{"60000": "none of the CPUs", "3-1": "not a list"} {
		if err := Main([]string{"gemm", "--cpus", list}, &out); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", list, err, want)
		}
	}
}

func TestACPUIsLocatedFromSysfs(t *testing.T) {
	const dir = "sys/devices/system/cpu/cpu70/"
	got := *fakeMachine(map[string]string{
		dir + "topology/physical_package_id": "1", dir + "topology/core_id": "6", dir + "cache/index0/size": "48K",
		dir + "topology/thread_siblings_list": "6,70", dir + "cache/index2/size": "2048K",
	}).locate(70)
	if want := (cpuPlace{70, "1", "6", "6,70", "48K 2048K"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
