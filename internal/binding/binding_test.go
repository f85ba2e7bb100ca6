package binding_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/test/sim/bound"
)

// The logs are a real H200's. Its programs were given a UUID of zeros in the one function that reads it.
const (
	seed = 12345678901234567890
	uuid = "GPU-00000000-0000-0000-0000-000000000000"
)

func programs() []string {
	return []string{"gemm", "memory", "linpack", "soak", "sm", "train", "infer", "layers"}
}

func realLog(t testing.TB, program string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/h200-" + program + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestRealLogsVerify(t *testing.T) {
	for _, program := range programs() {
		log, exact := realLog(t, program), 0
		v := binding.Verify([]string{program}, log)
		if v.Altered+v.Miscomputed != 0 || len(v.Starts) != 1 || v.Starts[0].Seed != seed || v.Starts[0].Device != uuid {
			t.Fatalf("%s: %+v", program, v)
		}
		for line := range strings.Lines(log) {
			if v.Starts[0].Exact([]string{program}, line) != "" {
				exact++
			}
		}
		if want := map[string]int{"gemm": 1, "memory": 8}[program]; exact != want || !strings.Contains(log, `"sample":"`) {
			t.Errorf("%s has no sample, or %d exact ones and not %d", program, exact, want)
		}
	}
}

func TestEveryDigitOfARealLogIsCovered(t *testing.T) {
	for _, program := range programs() {
		log := realLog(t, program)
		for at := 0; at < len(log); at++ {
			if c := log[at]; c >= '1' && c <= '8' {
				if v := binding.Verify(nil, log[:at]+string(c+1)+log[at+1:]); v.Altered != 1+strings.Count(log[:at], "\n") {
					t.Fatalf("%s, with byte %d changed: %+v", program, at, v)
				}
			}
		}
	}
}

func TestNewCheckValuesDoNotMoveExactResults(t *testing.T) {
	for _, program := range []string{"gemm", "memory"} {
		for old, with := range map[string]string{`"seed":"1`: `"seed":"`, "GPU-0": "GPU-1", `"started_ms":1`: `"started_ms":2`} {
			v := binding.Verify([]string{program}, bound.Rechecked(strings.Replace(realLog(t, program), old, with, 1)))
			if v.Altered != 0 || v.Miscomputed == 0 {
				t.Errorf("%s with %s: %+v", program, with, v)
			}
		}
	}
}

func TestOnlyLinesThatClaimSomethingNeedACheckValue(t *testing.T) {
	first, rest, _ := strings.Cut(realLog(t, "linpack"), "\n")
	for line, altered := range map[string]int{
		"": 0, "a library's warning": 0, `{"event":"result","seco`: 0, `{"level":"warn"}`: 0, `{"event":"error","message":"no"}`: 0,
		`{"event":"result","seconds":1}`: 2, ` { "Event" : "result" }`: 2, `{"event":"end","event":"result"}`: 2,
		strings.Split(realLog(t, "soak"), "\n")[1]: 2, strings.Split(realLog(t, "soak"), "\n")[0]: 2,
	} {
		// The reader is the judge of what a line is.
		var read struct{ Event string }
		if record.Unmarshal([]byte(line), &read) != nil || read.Event == "" {
			altered = 0
		}
		if v := binding.Verify(nil, first+"\r\n"+line+"\n"+rest); v.Altered != altered {
			t.Errorf("%q: %+v", line, v)
		}
	}
}

func TestIdentifyNamesOnlyTheHostsPrograms(t *testing.T) {
	processes := []record.Process{
		{Name: "numa-1", Command: []string{"appliance", "internal", "hostbench", "memory"}}, {Command: []string{"soak"}},
	}
	binding.Identify(&record.Fingerprint{Hostname: `机 "a"<1>`}, processes)
	if got := binding.DevicesOf(processes[0]); !slices.Equal(got, []string{"___a__1_/numa-1"}) || len(processes[1].Command) != 1 {
		t.Errorf("%q, %v", got, processes)
	}
}

func FuzzVerify(f *testing.F) {
	for _, program := range programs() {
		f.Add(realLog(f, program))
	}
	f.Add(`{"event":"result","uuid":"a","seed":"1","started_ms":1,"n":1,"kernel":"add","checked":-1,"filled_bytes":9}`)
	f.Fuzz(func(t *testing.T, log string) {
		log = bound.Rechecked(log)
		for _, command := range []string{"gemm", "memory", "a b hostbench gemm", "a b hostbench memory", "a b hostbench memtest"} {
			if v := binding.Verify(strings.Fields(command), log); max(v.Altered, v.Miscomputed) > 1+strings.Count(log, "\n") {
				t.Errorf("%+v names a line past the end", v)
			}
		}
	})
}

// BenchmarkNode verifies the real logs of all programs, eight times over.
func BenchmarkNode(b *testing.B) {
	logs := map[string]string{}
	for _, program := range programs() {
		logs[program] = realLog(b, program)
	}
	for b.Loop() {
		for range 8 {
			for program, log := range logs {
				binding.Verify([]string{program}, log)
			}
		}
	}
}
