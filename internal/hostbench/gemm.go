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

	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/internal/hostbench/simd"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const (
	maxN = binding.MaxN
	// unknownCPU is beyond any set of CPUs, so no thread is held to it.
	unknownCPU = 1 << 20
)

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

// chosen gives the CPUs to test. Where the system does not name them, it only counts them.
func (g *gemm) chosen() ([]int, error) {
	if g.cpus != "" {
		return allowedAmong(g.cpus)
	}
	if cpus := allowedCPUs(); cpus != nil {
		return cpus, nil
	}
	return slices.Repeat([]int{unknownCPU}, threads()), nil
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

	var telling sync.Mutex
	fresh := sync.OnceValue(func() operands { return newProduct(g.unit, g.n, c.seed).operands })
	// tell adds whether the inputs have changed: a bit that flips in memory makes sound cores give wrong results.
	tell := func(e event, wrong int64) {
		telling.Lock()
		defer telling.Unlock()
		if e["wrong"] = wrong; wrong > 0 && !reflect.DeepEqual(p.operands, fresh()) {
			e["inputs_changed"] = true
		}
		emit(e)
	}
	var all sync.WaitGroup
	began := time.Now()
	for i, cpu := range cpus {
		all.Go(func() {
			runtime.LockOSThread() // The thread ends with the goroutine, and its affinity with it.
			pin(cpu)
			// The threads' first shares make one whole product.
			first, least := len(p.want)*i/len(cpus), len(p.want)/len(cpus)+1
			results[i] = p.repeat(first, least, began.Add(c.duration()), func(sofar cpuResult) {
				// The process may be stopped before its result.
				sofar.Place = here(cpu)
				tell(event{"event": "fault", "cpus": []cpuResult{sofar}}, sofar.Wrong)
			})
			results[i].Place = here(cpu)
		})
	}
	all.Wait()
	seconds := time.Since(began).Seconds()

	var tiles, wrong int64
	for _, result := range results {
		tiles, wrong = tiles+result.Tiles, wrong+result.Wrong
	}
	sample, wrongInSample := p.sample(c.key)
	if wrong == 0 {
		wrong = wrongInSample
	}
	tell(event{
		"event": "result", "n": g.n, "tile": side, "tiles": tiles, "seconds": seconds, "checked": tiles, "cpus": results,
		"sample": sample,
	}, wrong)
	return nil
}

// repeat makes and checks tiles in turn until the deadline, and no fewer than least.
func (p *product) repeat(first, least int, deadline time.Time, firstWrong func(cpuResult)) (result cpuResult) {
	c := (*tile)(allocate(len(tile{})))
	began := threadTime()
	for done := 0; done < least || time.Now().Before(deadline); done++ {
		index := (first + done) % len(p.want)
		p.multiply(c, index)
		result.Tiles++
		if !p.matches(c, index) {
			if result.Wrong++; result.Wrong == 1 {
				firstWrong(result)
			}
		}
	}
	result.CPUSeconds = (threadTime() - began).Seconds()
	return result
}

// here locates a CPU, if the calling thread is held to it. Pinning can be refused, or undone by a change of cpuset.
func here(cpu int) *cpuPlace {
	if !slices.Equal(allowedCPUs(), []int{cpu}) {
		return nil
	}
	return machine{os.DirFS("/")}.locate(cpu)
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

func (m machine) locate(cpu int) *cpuPlace {
	read := func(name string) string { return m.read(fmt.Sprintf("sys/devices/system/cpu/cpu%d/%s", cpu, name)) }
	return &cpuPlace{
		CPU: cpu, Socket: read("topology/physical_package_id"), Core: read("topology/core_id"),
		Siblings: read("topology/thread_siblings_list"),
		Kind:     text.Join(" ", read("cache/index0/size"), read("cache/index2/size"), read("regs/identification/midr_el1")),
	}
}
