//go:build linux && cgo

package nvmlchild

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/nvidia"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// track reads the counters on request until stdin ends. A GPU that hangs holds up no other.
func (s *responder) track(indexes []int, stdin io.Reader) error {
	type request struct {
		round      int
		withErrors bool
	}
	var queues []chan request
	for _, index := range indexes {
		queue := make(chan request, 16)
		defer close(queue)
		queues = append(queues, queue)
		go func() {
			r, _ := s.introduce(index)
			listening := s.listen(index, r)
			for asked := range queue {
				reading := r.reading(asked.withErrors)
				if r.fault != nil {
					s.send(nvidia.Message{Index: index, Fault: r.fault, Final: true})
					return
				}
				reading.Listening = listening.Load()
				s.send(nvidia.Message{Index: index, Round: asked.round, Reading: &reading})
			}
		}()
	}
	lines := bufio.NewScanner(stdin)
	for lines.Scan() {
		number, withErrors := strings.CutSuffix(lines.Text(), nvidia.WithErrors)
		round := collect.Whole(number)
		if round == nil {
			return fmt.Errorf("%q is not the number of a round", collect.OneLine(lines.Text()))
		}
		for _, queue := range queues {
			select {
			case queue <- request{*round, withErrors}:
			default:
			}
		}
	}
	return lines.Err()
}

// listen sends each number of Xid that the GPU raises, once. The result is true for as long as it does.
func (s *responder) listen(index int, r *reader) *atomic.Bool {
	listening := new(atomic.Bool)
	set := ask(r, "nvmlEventSetCreate", s.lib.EventSetCreate)
	if set == nil || !r.has(r.newest("nvmlEventSetWait")) || !r.call("nvmlDeviceRegisterEvents", func() nvml.Return {
		return r.device.RegisterEvents(nvml.EventTypeXidCriticalError, *set)
	}) {
		return listening
	}
	listening.Store(true)
	go func() {
		sent := map[uint64]bool{}
		for {
			event, ret := (*set).Wait(uint32(time.Minute.Milliseconds()))
			answered := ret == nvml.SUCCESS || ret == nvml.ERROR_TIMEOUT
			listening.Store(answered)
			if ret != nvml.SUCCESS {
				time.Sleep(100 * time.Millisecond) // the call may return at once, again and again
			} else if event.EventType == nvml.EventTypeXidCriticalError && !sent[event.EventData] {
				sent[event.EventData] = true
				s.send(nvidia.Message{Index: index, Xid: new(int(min(event.EventData, math.MaxInt32)))})
			}
		}
	}()
	return listening
}

// reading takes the totals last, since the parent dates it as it arrives.
func (r *reader) reading(withErrors bool) record.Reading {
	reading := record.Reading{GPU: r.uuid}
	if r.fault != nil {
		return reading
	}
	if withErrors {
		var gpu record.GPU
		r.errorCounters(&gpu)
		reading.SetErrors(gpu.ErrorCounts())
	}
	reading.PCIeGeneration, reading.PCIeWidth = r.link()
	reading.Totals = r.totals()
	return reading
}

func (r *reader) totals() record.Totals {
	const (
		powerCap        = nvml.FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP
		softwareThermal = nvml.FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN
		hardwareThermal = nvml.FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN
		powerBrake      = nvml.FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN
	)
	nanoseconds := r.fields(0, powerCap, softwareThermal, hardwareThermal, powerBrake)
	seconds := func(field uint32) *float64 {
		if n, known := nanoseconds[field]; known {
			return new(float64(n/1e6) / 1e3)
		}
		return nil
	}
	return record.Totals{
		EnergyJoules: derive(ask(r, "nvmlDeviceGetTotalEnergyConsumption", r.device.GetTotalEnergyConsumption),
			func(millijoules uint64) float64 { return float64(millijoules / 1000) }),
		PowerCapSeconds: seconds(powerCap), SoftwareThermalSeconds: seconds(softwareThermal),
		HardwareThermalSeconds: seconds(hardwareThermal), PowerBrakeSeconds: seconds(powerBrake),
	}
}
