package hostbench

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/internal/hostbench/simd"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const maxN = 8192

// gemm multiplies two matrices again and again on each allowed CPU, and checks every tile of every product.
type gemm struct {
	unit simd.Unit
	n    int
	cpus string
}

// cpuResult is what one thread did.
type cpuResult struct {
	// Place is nil if the thread could not be held to one CPU.
	Place *cpuPlace `json:"place,omitempty"`
	Tiles int64     `json:"tiles"`
	Wrong int64     `json:"wrong"`
	// CPUSeconds leaves out the time that the CPU gave to other programs.
	CPUSeconds float64 `json:"cpu_seconds"`
}

func (g *gemm) flags(f *flag.FlagSet) {
	f.IntVar(&g.n, "n", 1024, "side of the matrices")
	f.StringVar(&g.cpus, "cpus", "", "which of the allowed CPUs to use, such as 2-23,50-71; all by default")
}

// chosen gives the CPUs to test. Where the system does not name them, each is -1.
func (g *gemm) chosen() ([]int, error) {
	if g.cpus != "" {
		return allowedAmong(g.cpus)
	}
	if cpus := allowedCPUs(); cpus != nil {
		return cpus, nil
	}
	return slices.Repeat([]int{-1}, threads()), nil
}

func (g *gemm) run(c common, emit func(event)) error {
	if g.n < side || g.n > maxN || g.n%side != 0 {
		return fmt.Errorf("--n %d is out of range: give a multiple of %d, up to %d", g.n, side, maxN)
	}
	cpus, err := g.chosen()
	if err != nil {
		return err
	}
	emit(event{"event": "setup", "threads": len(cpus), "vector": g.unit.Name})
	p := newProduct(g.unit, g.n, c.seed)
	results := make([]cpuResult, len(cpus))

	var all sync.WaitGroup
	began := time.Now()
	for i, cpu := range cpus {
		all.Go(func() {
			runtime.LockOSThread() // The thread ends with the goroutine, and its affinity with it.
			pinned := cpu >= 0 && pin(cpu)
			// The threads' first shares make one whole product.
			results[i] = p.repeat(len(p.want)*i/len(cpus), len(p.want)/len(cpus)+1, began.Add(c.duration()))
			// The kernel moves a thread whose CPU is taken from it.
			if pinned && slices.Equal(allowedCPUs(), []int{cpu}) {
				results[i].Place = &cpuPlace{CPU: cpu}
			}
		})
	}
	all.Wait()
	seconds := time.Since(began).Seconds()

	var tiles, wrong int64
	for _, result := range results {
		tiles, wrong = tiles+result.Tiles, wrong+result.Wrong
		if result.Place != nil {
			machine{os.DirFS("/")}.locate(result.Place)
		}
	}
	result := event{
		"event": "result", "n": g.n, "tile": side, "tiles": tiles, "seconds": seconds,
		"checked": tiles, "wrong": wrong, "cpus": results,
	}
	// A bit that flips in memory makes sound cores give wrong results.
	if wrong > 0 && !reflect.DeepEqual(p.operands, newProduct(g.unit, g.n, c.seed).operands) {
		result["inputs_changed"] = true
	}
	emit(result)
	return nil
}

// repeat makes and checks tiles in turn until the deadline, and no fewer than least.
func (p *product) repeat(first, least int, deadline time.Time) (result cpuResult) {
	c := (*tile)(allocate(len(tile{})))
	began := threadTime()
	for done := 0; done < least || time.Now().Before(deadline); done++ {
		index := (first + done) % len(p.want)
		p.multiply(c, index)
		result.Tiles++
		if !p.matches(c, index) {
			result.Wrong++
		}
	}
	result.CPUSeconds = (threadTime() - began).Seconds()
	return result
}

// cpuPlace says where a logical CPU is. What sysfs does not tell is left out.
type cpuPlace struct {
	CPU    int    `json:"cpu"`
	Socket string `json:"socket,omitempty"`
	Core   string `json:"core,omitempty"`
	// Siblings lists the CPUs of its core. The core's number may repeat within a socket.
	Siblings string `json:"siblings,omitempty"`
	// Kind tells the large cores of a hybrid processor from the small.
	Kind string `json:"kind,omitempty"`
}

func (m machine) locate(place *cpuPlace) {
	read := func(name string) string {
		return m.read(fmt.Sprintf("sys/devices/system/cpu/cpu%d/%s", place.CPU, name))
	}
	place.Socket, place.Core = read("topology/physical_package_id"), read("topology/core_id")
	place.Siblings = read("topology/thread_siblings_list")
	place.Kind = text.Join(" ", read("cache/index0/size"), read("cache/index2/size"), read("regs/identification/midr_el1"))
}
