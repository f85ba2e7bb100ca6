package hostbench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// loopDevice attaches a file that holds these bytes, and gives the device and the file.
func loopDevice(t testing.TB, content []byte) (device, file string) {
	t.Helper()
	tier.Need(t, tier.Root)
	file = filepath.Join(t.TempDir(), "drive")
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	device = output(t, "losetup", "--find", "--show", file)
	t.Cleanup(func() { output(t, "losetup", "--detach", device) })
	return device, file
}

func output(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).Output()
	if err != nil {
		t.Fatalf("%s: %v", program, err)
	}
	return strings.TrimSpace(string(out))
}

func TestDiskCountsBlankBlocksAndKeepsTheDataToItself(t *testing.T) {
	content := slices.Concat(bytes.Repeat([]byte("private."), 1<<17), make([]byte, 2<<20), bytes.Repeat([]byte{0xff}, 1<<20))
	device, file := loopDevice(t, content)
	var out bytes.Buffer
	if err := Main([]string{"disk", "--device", device, "--seconds", "0.1"}, &out); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(lines) != 3 || strings.Contains(out.String(), "private") {
		t.Fatal(&out)
	}
	for _, line := range lines[:2] {
		var result struct{ Reads, Blank, Seconds float64 }
		err := json.Unmarshal([]byte(line), &result)
		if share := result.Blank / result.Reads; err != nil || result.Seconds < 0.1 || !(share > 0.6 && share < 0.9) {
			t.Errorf("three quarters of the drive are blank: %s", line)
		}
	}
	if after, err := os.ReadFile(file); err != nil || !bytes.Equal(after, content) {
		t.Errorf("the drive changed (%v)", err)
	}
}

func TestDiskThatShrinksIsAReadError(t *testing.T) {
	device, file := loopDevice(t, make([]byte, 8<<20))
	d, done := &disk{patience: time.Minute}, make(chan error)
	var out bytes.Buffer
	go func() { done <- execute(d, []string{"--device", device, "--seconds", "60"}, &out) }()
	for d.finished.Load() == 0 {
		time.Sleep(time.Millisecond)
	}
	if err := os.Truncate(file, 0); err != nil {
		t.Fatal(err)
	}
	output(t, "losetup", "--set-capacity", device)
	if err := <-done; err != nil || !strings.HasPrefix(out.String(), `{"event":"read-error"`) {
		t.Errorf("%v: %s", err, &out)
	}
}

func TestDiskThatHangsIsGivenUp(t *testing.T) {
	// Opening a pipe that has no writer blocks, as any call on a hung drive may.
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	err := execute(&disk{patience: 30 * time.Millisecond}, []string{"--device", pipe}, &out)
	if want := `{"event":"hung","message":"30ms"}` + "\n" + `{"event":"end"}` + "\n"; err != nil || out.String() != want {
		t.Errorf("%v: %s", err, &out)
	}
}

func TestOnlyErrorsOfTheDriveBlameIt(t *testing.T) {
	for errno, want := range map[unix.Errno]bool{
		unix.EIO: true, unix.ENODATA: true, unix.ETIMEDOUT: true,
		unix.EINVAL: false, unix.ENOMEM: false, unix.EPERM: false, unix.EAGAIN: false, unix.EBADE: false,
	} {
		if _, blamed := errors.AsType[driveFault](readError(-int64(errno), 0)); blamed != want {
			t.Errorf("%v: blamed is %t", errno, blamed)
		}
	}
	var out bytes.Buffer
	if err := Main([]string{"disk", "--device", filepath.Join(t.TempDir(), "none")}, &out); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%v: %s", err, &out)
	}
}

func TestOnlyADriveThatRefusesEveryReadMayBeLocked(t *testing.T) {
	const good, medium, other = 4096, -int64(unix.ENODATA), -int64(unix.EIO)
	for results, want := range map[[3]int64]string{
		{good, good, good}: "", {medium, medium, medium}: "refused", {medium, medium, good}: "read-error",
		{good, medium, good}: "read-error", {medium, other, medium}: "read-error", {other, other, other}: "read-error",
	} {
		var a answers
		var err error
		for i := 0; err == nil && i < len(results); i++ {
			err = a.add(results[i], diskTest{block: good, depth: len(results)}, 0)
		}
		if fault, _ := errors.AsType[driveFault](err); fault.kind != want {
			t.Errorf("%v gives %q, want %q", results, fault.kind, want)
		}
	}
}

// A field at another place could turn a read into a write.
func TestReadRequestHasTheKernelsLayout(t *testing.T) {
	var r readRequest
	got := []uintptr{unsafe.Offsetof(r.file), unsafe.Offsetof(r.buffer), unsafe.Offsetof(r.offset), unsafe.Sizeof(r)}
	if !slices.Equal(got, []uintptr{20, 24, 40, 64}) {
		t.Error(got)
	}
}

// BenchmarkDiskAgainstFio takes turns with fio on a loop device, and reports the median ratio of the rates.
func BenchmarkDiskAgainstFio(b *testing.B) {
	tier.Need(b, tier.Fio)
	content := make([]byte, 256<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	device, _ := loopDevice(b, content)
	for _, test := range diskTests() {
		b.Run(test.name, func(b *testing.B) {
			var ours, theirs, ratios []float64
			for b.Loop() {
				result, err := (&disk{device: device}).measure(common{seconds: 0.5, seed: 1}, test)
				if err != nil {
					b.Fatal(err)
				}
				reads, _ := result["reads"].(int)
				seconds, _ := result["seconds"].(float64)
				own, fio := float64(reads)/seconds, fioRate(b, device, test)
				ours, theirs, ratios = append(ours, own), append(theirs, fio), append(ratios, own/fio)
			}
			for unit, values := range map[string][]float64{"reads/s": ours, "fio-reads/s": theirs, "×fio": ratios} {
				slices.Sort(values)
				b.ReportMetric(values[len(values)/2], unit)
			}
		})
	}
}

func fioRate(b *testing.B, device string, test diskTest) float64 {
	b.Helper()
	var report struct {
		Jobs []struct{ Read struct{ IOPS float64 } }
	}
	text := output(b, "fio", "--name=r", "--filename="+device, "--readonly", "--direct=1", "--ioengine=libaio",
		"--rw="+map[bool]string{false: "read", true: "randread"}[test.random], "--norandommap",
		fmt.Sprint("--bs=", test.block), fmt.Sprint("--iodepth=", test.depth),
		// These let fio work in batches, as we do, and spare it the timing of each read.
		fmt.Sprint("--iodepth_batch_submit=", test.depth), fmt.Sprint("--iodepth_batch_complete_max=", test.depth),
		"--gtod_reduce=1", "--runtime=500ms", "--time_based", "--output-format=json")
	if err := json.Unmarshal([]byte(text), &report); err != nil || len(report.Jobs) != 1 {
		b.Fatalf("%v: %s", err, text)
	}
	return report.Jobs[0].Read.IOPS
}
