package guard

import (
	"runtime"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

func TestParseList(t *testing.T) {
	if set, err := ParseList("0-2,70"); err != nil || set.Count() != 4 || !set.IsSet(2) || !set.IsSet(70) {
		t.Errorf("got %v, %v", set, err)
	}
	for _, list := range []string{"", "3-1", "1,,2", "a", "-1"} {
		if _, err := ParseList(list); err == nil {
			t.Errorf("%q was accepted", list)
		}
	}
}

func TestPlaceHoldsTheThread(t *testing.T) {
	// The thread is never unlocked, so it ends with the test.
	runtime.LockOSThread()
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	if err := (Orders{CPUs: strconv.Itoa(cpu), MemoryNodes: "0"}).place(); err != nil {
		t.Fatal(err)
	}
	if err := unix.SchedGetaffinity(0, &allowed); err != nil || allowed.Count() != 1 || !allowed.IsSet(cpu) {
		t.Errorf("the thread may run on %v (%v)", allowed, err)
	}
	if err := (Orders{CPUs: "1023"}).place(); err == nil {
		t.Error("a CPU that is not there was accepted")
	}
}

func FuzzParseList(f *testing.F) {
	f.Add("0-23,48-71")
	f.Fuzz(func(t *testing.T, list string) {
		if _, err := ParseList(list); err == nil && list == "" {
			t.Error("an empty list was accepted")
		}
	})
}
