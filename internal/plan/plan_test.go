package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// silence is the output of processes that print nothing and exit 0.
func silence(step record.Step) []bench.Output {
	return slices.Repeat([]bench.Output{{Exit: record.Exit{Ending: record.Exited, Code: new(0)}}}, len(step.Processes))
}

func ids(steps []record.Step) string {
	var all []string
	for _, step := range steps {
		all = append(all, step.ID)
	}
	return strings.Join(all, " ")
}

func TestWhenLeavesOutAndAbsenceDoesNot(t *testing.T) {
	suite := mustLoad(t, "name: a\nbenchmarks: [{use: gemm, when: gpu, name: optional}, {use: gemm}, {use: host-tcp, timeout: 7s}]")
	planned := Build(suite, rig.Plain(), 1)
	if ids(planned.Steps) != "host-tcp" || planned.Steps[0].DeadlineSeconds != 7 {
		t.Errorf("the steps are %+v", planned.Steps)
	}
	if f := planned.Findings; len(f) != 2 || f[0].Code != "left-out" || f[1].Benchmark != "gemm" || f[1].Status != record.Incomplete {
		t.Errorf("the findings are %+v", f)
	}

	planned = Build(suite, rig.H100(), 1)
	earlier := []record.StepResult{{ID: "optional", Finished: true}, {ID: "gemm"}}
	if got := ids(planned.Next(nil, earlier)) + "|" + ids(planned.Next([]string{"host-tcp"}, earlier)); got != "gemm host-tcp|host-tcp" {
		t.Errorf("next come %s", got)
	}
}

func TestPlanTooLargeToSeal(t *testing.T) {
	steps := Build(mustLoad(t, sample), rig.H100(), 1).Steps
	if err := CheckFits(steps, bundles.MaxMembers-20); err == nil || !strings.Contains(err.Error(), "over the limit of 100000") {
		t.Errorf("got %v", err)
	}
	if err := CheckFits(append(steps, steps...), 0); err == nil {
		t.Error("two steps with one ID were accepted")
	}
}
