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
