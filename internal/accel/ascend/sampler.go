package ascend

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// slowdown stretches the interval between samples. Each one starts a program, and Huawei warns
// that monitoring lowers the results of its bandwidth tests.
const slowdown = 6

// sampler runs npu-smi for each card, only while something records.
type sampler struct {
	ctx      context.Context
	cancel   context.CancelFunc
	machine  *collect.Machine
	smi      string
	interval time.Duration

	// listed is closed once cards, the chips by their card, is set.
	listed chan struct{}
	cards  map[int][]record.NPU
}

func watch(ctx context.Context, m *collect.Machine, interval time.Duration) accel.Sampler {
	s := &sampler{
		machine: m, smi: findTool(m, "npu-smi"), interval: slowdown * max(interval, time.Millisecond),
		listed: make(chan struct{}), cards: map[int][]record.NPU{},
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	go func() {
		defer close(s.listed)
		_, npus, _ := parseNPUTable(s.ask(s.ctx, "info").Text)
		for _, npu := range npus {
			s.cards[npu.Card] = append(s.cards[npu.Card], npu)
		}
	}()
	return s
}

func (s *sampler) ask(ctx context.Context, arguments ...string) collect.Output {
	ctx, cancel := context.WithTimeoutCause(ctx, s.machine.Deadline, collect.Overdue(s.machine.Deadline))
	defer cancel()
	return runTool(ctx, s.machine, append([]string{s.smi}, arguments...)...)
}

func (s *sampler) Close() { s.cancel() }

// Await waits only for the list of chips: a recording asks for its first samples at once.
func (s *sampler) Await(ctx context.Context) {
	select {
	case <-s.listed:
	case <-ctx.Done():
	}
}

// Record follows each card by itself, so that one that hangs does not silence the others. stop waits for no tool.
func (s *sampler) Record(emit func(record.Sample)) (stop func() error) {
	ctx, cancel := context.WithCancel(s.ctx)
	start := time.Now()
	var mu sync.Mutex
	var failure error
	deliver := func(sample record.Sample, err error) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case ctx.Err() != nil:
		case err == nil:
			sample.Seconds = time.Since(start).Seconds()
			emit(sample)
		case failure == nil:
			failure = fmt.Errorf("NPU telemetry: %w", err)
		}
	}
	go func() {
		<-s.listed
		if len(s.cards) == 0 {
			deliver(record.Sample{}, errors.New("npu-smi lists no NPU"))
		}
		for card := range s.cards {
			go s.follow(ctx, card, deliver)
		}
	}()
	return func() error {
		mu.Lock()
		defer mu.Unlock()
		cancel()
		return failure
	}
}

func (s *sampler) follow(ctx context.Context, card int, deliver func(record.Sample, error)) {
	ticker := time.NewTicker(s.interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		out := s.ask(ctx, "info", "-t", "common", "-i", strconv.Itoa(card))
		for _, npu := range s.cards[card] {
			if sample := parseSample(out.Text, npu); sample.TemperatureC != nil {
				deliver(sample, nil)
			} else {
				deliver(sample, fmt.Errorf("NPU %d gave no temperature: %s", npu.ID, whyUnread(out)))
			}
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// parseSample reads `npu-smi info -t common`. On an A3, the power is that of both dies.
func parseSample(out string, npu record.NPU) record.Sample {
	chip := commonOf(out, npu.Chip)
	sample := record.Sample{
		GPU: npu.SensorKey(), SMClockMHz: collect.Whole(chip["aicore curfreq(mhz)"]),
		UtilisationPct: collect.Whole(chip["aicore usage rate(%)"]),
	}
	// No chip is that hot: the sensor could not be read.
	if celsius := collect.Whole(chip["temperature(c)"]); celsius != nil && *celsius < 200 {
		sample.TemperatureC = celsius
	}
	watts, err := strconv.ParseFloat(chip["npu real-time power(w)"], 64)
	if err == nil && watts > 0 && !math.IsInf(watts, 0) {
		sample.PowerWatts = &watts
	}
	return sample
}
