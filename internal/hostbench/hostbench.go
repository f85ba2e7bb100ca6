// Package hostbench holds the benchmarks that the appliance's binary runs by
// itself. Each prints JSON lines with the work that it did and the time that
// this took; bench/host works out the rates.
package hostbench

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/internal/hostbench/simd"
)

// ErrWrong says that all was measured, and that a result was not what it should be.
var ErrWrong = errors.New("a result was wrong")

// event is one line of output.
type event map[string]any

// common are the flags that all the benchmarks take.
type common struct {
	// seconds is how long each measurement lasts.
	seconds float64
	seed    uint64
	// key chooses the results that a line samples.
	key binding.Key
}

func (c common) duration() time.Duration {
	// The extra microsecond keeps rounding from ending a measurement short.
	return time.Duration(c.seconds*float64(time.Second)) + time.Microsecond
}

type benchmark interface {
	flags(*flag.FlagSet)
	run(c common, emit func(event)) error
}

// Main runs the benchmark that args name, with its flags.
// Every error is in the output too. After a wrong result it goes on to the end
// marker, and then returns ErrWrong.
func Main(args []string, stdout io.Writer) error {
	benchmarks := map[string]benchmark{
		"memory":  &memory{kernels: streamKernels(simd.Units()[0])},
		"gemm":    &gemm{unit: simd.Units()[0]},
		"disk":    newDisk(),
		"tcp":     &tcp{connect: loopback},
		"reach":   &reach{},
		"memtest": newMemtest(),

		"congestion": &congestion{},
	}
	if len(args) == 0 || benchmarks[args[0]] == nil {
		return errors.New("name a host benchmark: memory, memtest, gemm, disk, tcp or reach")
	}
	return execute(benchmarks[args[0]], args[1:], stdout)
}

func execute(b benchmark, args []string, stdout io.Writer) error {
	var c common
	flags := flag.NewFlagSet("hostbench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Float64Var(&c.seconds, "seconds", 1, "length of each measurement")
	flags.Uint64Var(&c.seed, "seed", 1, "seed of the inputs")
	id := flags.String("id", "", "the host and its part, to bind the output to")
	b.flags(flags)
	err := flags.Parse(args)
	start := binding.Start{Seed: c.seed, Device: *id, UnixMilli: time.Now().UnixMilli()}
	c.key = start.Key()

	var outcome error
	write := func(e event, checked bool) {
		line, err := json.Marshal(e)
		if err == nil && checked {
			line = []byte(c.key.Checked(string(line)))
		}
		if err == nil {
			_, err = stdout.Write(append(line, '\n'))
		}
		outcome = cmp.Or(outcome, err)
	}
	var first sync.Once
	emit := func(e event) {
		if wrong, _ := e["wrong"].(int64); wrong != 0 {
			outcome = ErrWrong
		}
		if *id != "" {
			first.Do(func() { e["seed"], e["uuid"], e["started_ms"] = strconv.FormatUint(c.seed, 10), *id, start.UnixMilli })
		}
		write(e, *id != "")
	}
	switch {
	case err != nil:
	case flags.NArg() > 0:
		err = fmt.Errorf("%q is no flag", flags.Arg(0))
	case c.seconds > 0 && c.seconds <= 24*3600:
		err = b.run(c, emit)
	default:
		err = fmt.Errorf("--seconds %v is out of range: give more than 0, and at most a day", c.seconds)
	}
	if err != nil {
		write(event{"event": "error", "message": err.Error()}, false)
		return err
	}
	write(event{"event": "end"}, false)
	return outcome
}

// threads is how many CPUs the process may use, within its cgroup's quota.
func threads() int { return min(runtime.GOMAXPROCS(0), runtime.NumCPU()) }

// parallel runs work on n threads at once. Where there is a CPU for each, a
// worker gets the same one every time, and so stays by the memory that it touched first.
func parallel(n int, work func(worker int)) {
	cpus := allowedCPUs()
	var all sync.WaitGroup
	for worker := range n {
		all.Go(func() {
			if len(cpus) == n {
				runtime.LockOSThread() // The thread ends with the goroutine, and its affinity with it.
				pin(cpus[worker])
			}
			work(worker)
		})
	}
	all.Wait()
}
