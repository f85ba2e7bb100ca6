package app

import (
	"bufio"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func TestParse(t *testing.T) {
	u := newUser(t)
	const log = `================================================================================
T/V                N    NB     P     Q               Time                 Gflops
--------------------------------------------------------------------------------
WR11C2R4       10000   192     1     1              10.00             6.6682e+01
||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   2.00000000e-03 ...... PASSED
`
	reading, err := Parse("hpl", Input{File: "-", Stdin: strings.NewReader(log)})
	if err != nil || len(reading.Measurements) == 0 {
		t.Errorf("got %+v, %v", reading, err)
	}
	for _, tool := range ParsedTools() {
		reading, err := Parse(tool, Input{File: u.write("empty.log", "")})
		if err != nil || reading.Status().Verdict() != record.VerdictIncomplete || reading.Measurements == nil {
			t.Errorf("an empty log of %s gave %+v, %v", tool, reading, err)
		}
	}
	_, err = Parse("hlp", Input{File: "empty.log"})
	u.refused(err, Invalid, "unknown tool")
	_, err = Parse("hpl", Input{File: "none.log"})
	u.refused(err, Invalid, "none.log")
}

func TestParseRefusesAnOversizedFileUnread(t *testing.T) {
	u := newUser(t)
	path := u.write("huge.log", "")
	if err := os.Truncate(path, maxLog+1); err != nil {
		t.Fatal(err)
	}
	redirected, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer redirected.Close()
	for _, in := range []Input{{File: path}, {File: "-", Stdin: redirected}} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse("hpl", in)
		runtime.ReadMemStats(&after)
		u.refused(err, Invalid, "over the limit of 256")
		if took := after.TotalAlloc - before.TotalAlloc; took > maxLog/4 {
			t.Errorf("refusing %s took %d bytes", in.File, took)
		}
	}
	_, err = Parse("hpl", Input{File: "-", Stdin: bufio.NewReader(redirected)})
	u.refused(err, Invalid, "over the limit of 256")
}
