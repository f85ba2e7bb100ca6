//go:build linux && cgo

package probe

import (
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// ledger keeps a tracker's readings by GPU.
type ledger struct {
	mu   sync.Mutex
	rows map[string][]record.Reading
}

func (l *ledger) add(r record.Reading) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rows == nil {
		l.rows = map[string][]record.Reading{}
	}
	l.rows[r.GPU] = append(l.rows[r.GPU], r)
}

// last gives a GPU's latest reading of an occasion, or nil.
func (l *ledger) last(gpu string, occasion record.Occasion) *record.Reading {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range slices.Backward(l.rows[gpu]) {
		if r.Occasion == occasion {
			return &r
		}
	}
	return nil
}

func TestTrackerReadsCountersAndXids(t *testing.T) {
	f := rig.H100()
	sick, well := &f.GPUs[2], f.GPUs[3].UUID
	sick.PCIeReplays, sick.NVLinks[4].Errors["crc"] = new(uint64(7)), 9
	sick.Totals = record.Totals{
		EnergyJoules: new(5000.0), PowerCapSeconds: new(1.5), SoftwareThermalSeconds: new(2.5),
		HardwareThermalSeconds: new(3.5), PowerBrakeSeconds: new(4.5),
	}
	helper, pid := withPID(t, stubbed(t, f, rig.Stub{Xids: map[string][]int{sick.UUID: {48, 48, 63}}}))
	var l ledger
	tracker := Prober{Helper: helper}.Track(f, l.add)
	tracker.Await(t.Context())
	opening := l.last(sick.UUID, record.SessionOpens)
	same(t, opening.Totals, sick.Totals)
	same(t, opening.Errors, map[string]uint64{"pcie_replays": 7, "nvlink4.crc": 9})
	same(t, opening.Counters, len(sick.ErrorCounts()))

	eventually(t, "a mark is read in time, and the Xids come", func() bool {
		tracker.Mark(record.SamplesBegin, "steps/gemm/1")
		r := l.last(sick.UUID, record.SamplesBegin)
		return r != nil && len(r.Xids) == 2
	})
	same(t, l.last(sick.UUID, record.SamplesBegin).Row()[3:],
		[]string{"steps/gemm/1", "5000", "1.5", "2.5", "3.5", "4.5", "5", "16", "0", "", "true", "48 63"})
	tracker.Close()
	same(t, l.last(sick.UUID, record.SessionCloses).Xids, []int{48, 63})
	same(t, l.last(well, record.SessionCloses).Xids, nil)
	same(t, l.last(well, record.SessionCloses).Listening, true)
	wantGone(t, pid())
}

func TestTrackerSaysThatItsChildDiedAndStartsAnother(t *testing.T) {
	f := rig.H100()
	helper, pid := withPID(t, stubbed(t, f, rig.Stub{}))
	var l ledger
	tracker := Prober{Helper: helper}.Track(f, l.add)
	tracker.Await(t.Context())
	must(t, syscall.Kill(pid(), syscall.SIGKILL))
	eventually(t, "its death is on record", func() bool { return l.last("", record.NoAnswer) != nil })
	tracker.Close()
	if l.last(f.GPUs[0].UUID, record.SessionCloses) == nil {
		t.Errorf("no closing reading: %v", l.rows)
	}
}

func TestTrackerFaults(t *testing.T) {
	const replays = "nvmlDeviceGetPcieReplayCounter"
	third, fourth := rig.H100().GPUs[2].UUID, rig.H100().GPUs[3].UUID
	for _, c := range []struct {
		name     string
		stub     rig.Stub
		gpu, why string
	}{
		{"one GPU hangs", rig.Stub{Hang: replays, Only: third}, third, "no answer"},
		{"one GPU is lost", rig.Stub{Fail: map[string]int{replays: gpuIsLost}, Only: third}, third, "fallen off"},
		{"one GPU is withheld", rig.Stub{Fail: map[string]int{"nvmlDeviceGetHandleByIndex_v2": 4}, Only: third},
			third, "does not give"},
		{"hangs at the start", rig.Stub{Hang: "nvmlInit_v2"}, "", "no answer"},
		{"crashes", rig.Stub{Crash: replays}, "", "NVML crashed"},
		{"no driver", rig.Stub{Fail: map[string]int{"nvmlInit_v2": notLoaded}}, "", "not loaded"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var l ledger
			helper := stubbed(t, rig.H100(), c.stub)
			Prober{Helper: helper, Deadline: 3 * time.Second}.Track(rig.H100(), l.add).Close()
			if r := l.last(c.gpu, record.NoAnswer); r == nil || !strings.Contains(r.Detail, c.why) {
				t.Errorf("the record says %v, want %q", r, c.why)
			}
			same(t, l.last(fourth, record.SessionCloses) != nil, c.gpu != "")
		})
	}
}

func TestTrackerWithoutEvents(t *testing.T) {
	for _, stub := range []rig.Stub{
		{Lack: []string{"nvmlEventSetWait_v2"}}, {Fail: map[string]int{"nvmlDeviceRegisterEvents": 3}},
	} {
		var l ledger
		Prober{Helper: stubbed(t, rig.H100(), stub)}.Track(rig.H100(), l.add).Close()
		same(t, l.last(rig.H100().GPUs[0].UUID, record.SessionCloses).Listening, false)
	}
}
