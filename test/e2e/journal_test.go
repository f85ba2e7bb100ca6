//go:build linux

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
)

func TestAttemptsAreNumberedThroughOnlyADeathAndResume(t *testing.T) {
	l := lab.New(t)
	const journal = ".local/state/appliance/runs/*/evidence"
	resume := []string{"run", "--offline", "--bundle", "out.tgz", "--engine", "process", "--resume"}
	l.Run(stalling(""), "--engine", "process", "--only", "third").Exits(3)

	// The next attempt would take the lost one's number.
	l.Shell("mv " + journal + "/steps/third aside")
	l.Appliance(resume...).Exits(2).Says("it had 1 attempts when it stopped, and only 0 are left")
	l.Shell("mv aside " + journal + "/steps; cd " + journal + "/steps; mv aside third")

	running := l.Start(resume...)
	awaitStall(l)
	running.Kill()
	release(l)
	l.Appliance(resume...).Exits(0)

	if closing := l.Report().Run.Closing; *closing != (record.Closing{Sessions: 3, Attempts: 4}) {
		t.Errorf("the closing record is %+v", *closing)
	}
	for i, dir := range strings.Fields("third/1 first/1 second/1 second/2") {
		var attempt record.Attempt
		if err := json.Unmarshal([]byte(l.Member("steps/"+dir+"/step.json")), &attempt); attempt.Sequence != i+1 {
			t.Errorf("%s has the number %d, want %d: %v", dir, attempt.Sequence, i+1, err)
		}
	}
}

// The ring is a pipe here. It gives each record once, and holds the step up unless the run empties it meanwhile.
func TestARingThatWrapsDuringARunLosesNoRecord(t *testing.T) {
	l := lab.New(t).PlugInTPM("/absent")
	l.Shell("rm /dev/kmsg; mkfifo /dev/kmsg")
	l.Begin(l.Command("sh", "-c", "exec 3<>/dev/kmsg; echo '5,0,0,-;Linux' >&3; touch booted; exec sleep 600"))
	awaitFile(l, "booted")
	const flood = `echo '4,1,1,-;pci 0000:00:01.0: a line' >/dev/kmsg; i=1; while [ $((i+=1)) -lt 100 ]; do ` +
		`printf '4,%d,9,-;[UFW BLOCK] IN=eno1 OUT= %0900d\n' $i 0 >/dev/kmsg; done; echo score 1`
	l.Run(suite(script("flood", flood, "")), "--engine", "process").Exits(0)
	written := l.Member(record.KernelLogMember(2))
	if log := record.ReadKernelLog(written); len(log.Lines) != 1 || log.Records != 100 || strings.Contains(written, "lost") {
		t.Errorf("the closing log is:\n%s", written)
	}
}
