//go:build linux

package toy

import (
	"os"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/test/lab"
)

// labWith gives a lab that has a tool on its PATH, which prints these lines.
func labWith(t *testing.T, tool string, lines ...string) *lab.Lab {
	l := lab.New(t)
	script := l.Write(tool, "#!/bin/sh\necho '"+strings.Join(lines, "\n")+"'\n")
	if err := os.Chmod(script, 0o755); err != nil {
		t.Fatal(err)
	}
	l.Env = append(l.Env, "PATH="+l.Dir+":"+os.Getenv("PATH"))
	return l
}

func rendersEverywhere(l *lab.Lab, code int, inPage ...string) {
	for _, format := range report.Formats() {
		l.Appliance("report", "out.tgz", "--format", format).Exits(code)
	}
	l.Appliance("report", "out.tgz", "--format", "html").Says(inPage...)
}

func TestCollectorIsStoredAuditedAndShown(t *testing.T) {
	l := labWith(t, "toy-fans", "front FS100 9000", "rear FS200 8700")
	l.Appliance("fingerprint").Exits(0).Says("Fan 1", "serial FS200", "8700 rpm")
	spin(l, 57).Exits(0)
	if got := l.Member("host/2/toy-fans/list.out"); got != "front FS100 9000\nrear FS200 8700\n" {
		t.Errorf("the raw output is %q", got)
	}
	l.Appliance("audit", "out.tgz").Exits(0)
	rendersEverywhere(l, 0, "FS200", "8700 rpm")
}

func TestCollectorFailsAndNamesThePart(t *testing.T) {
	l := labWith(t, "toy-fans", "front FS100 9000", "rear FS200 0")
	spin(l, 57).Exits(1).Says("Fan 1 (serial FS200, rear)", "Replace the fan")
	l.Report().Finds(record.Fail, "fan-stopped", "it does not turn")
	l.Appliance("audit", "out.tgz").Exits(1)
}

func TestCollectorHasASectionInBothLanguages(t *testing.T) {
	l := labWith(t, "toy-fans", "front FS100 9000", "<b>rear FS200 0")
	spin(l, 57).Exits(1)
	for _, format := range []string{report.Text, report.Markdown, report.HTML} {
		l.Appliance("report", "out.tgz", "--format", format).Says("Rpm after", "9000")
		l.Appliance("report", "out.tgz", "--format", format, "--lang", "zh").Says("玩具风扇", "之后转速", "风扇 1", "更换风扇")
	}
	l.Appliance("report", "out.tgz", "--format", "html").Says(`"Fan">&lt;b&gt;rear`)
	l.Appliance("report", "out.tgz", "--format", "json", "--lang", "zh").Says(`"source": "toy-fans"`, `"Rpm after"`)
}

func TestCollectorChecksItsKeyOfTheOrder(t *testing.T) {
	l := labWith(t, "toy-fans", "front FS100 9000", "rear FS200 8700")
	l.Appliance("fingerprint", "--as-suite").Says("toy_fans: 2")
	const suite = "name: fans\nexpect: {toy_fans: 3}\nbenchmarks: [{use: toy}]"
	l.Appliance("doctor", "--suite", l.Write("fans.yaml", suite), "--engine", "process").Says("ordered 3")
	l.Run(suite, "--engine", "process").Exits(1)
	l.Report().Finds(record.Fail, "order", "toy_fans: ordered 3, found 2")
}

// fansChange gives a lab whose fans are listed in one way the first time, and in another from then on.
func fansChange(t *testing.T, first, later string) *lab.Lab {
	l := labWith(t, "toy-fans")
	l.Write("later", later)
	l.Write("now", first)
	l.Write("toy-fans", "#!/bin/sh\ncd "+l.Dir+" && cat now && cp later now\n")
	return l
}

func TestCollectorsPartsAreCompared(t *testing.T) {
	l := fansChange(t, "front FS100 9000\nrear FS200 8700\n", "front FS100 9000\n")
	spin(l, 57).Exits(1).Says("Fan 1 (serial FS200, rear)")
	l.Report().Finds(record.Fail, "hardware-changed", "Fan 1 (FS200) went missing")
	l.Shell("mv out.tgz both.tgz")
	l.Write("now", "front FS100 9000\nrear FS300 8700\n")
	spin(l, 57)
	l.Appliance("diff", "both.tgz", "out.tgz").Says("FS200", "FS300")
}

func TestPartsThatCouldNotBeListedAreNotLost(t *testing.T) {
	l := fansChange(t, "front FS100 9000\nrear FS200 8700\n", "")
	spin(l, 57).Exits(0)
	l.Shell("mv out.tgz listed.tgz")
	spin(l, 57).Exits(0)
	diff := l.Appliance("diff", "listed.tgz", "out.tgz", "--json").Says("FS200")
	if strings.Contains(diff.Stdout, `"removed"`) {
		t.Errorf("a fan was taken for removed:\n%s", diff.Stdout)
	}
}

const tpuSuite = "name: tpus\nbenchmarks: [{use: tpu-echo, when: tpu}]"

func TestAcceleratorRunsAuditsAndRenders(t *testing.T) {
	l := labWith(t, "toy-smi", "tpu0 TS100 ok", "tpu1 TS200 ok")
	l.Appliance("fingerprint").Exits(0).Says("Toyco", "driver 1.0", "TPU 1", "serial TS200")
	l.Run(tpuSuite, "--engine", "process").Exits(0)
	if got := l.Report().Values("tpu-echo", "answers"); len(got) != 2 {
		t.Errorf("it measured %v, and each of two TPUs should have been given to its own process", got)
	}
	if got := l.Member("steps/tpu-echo/1/telemetry.csv"); !strings.Contains(got, "tpu0,,43") {
		t.Errorf("the telemetry is %q", got)
	}
	l.Appliance("audit", "out.tgz").Exits(0)
	rendersEverywhere(l, 0, "Toyco driver", "Toyco T1", "TS200")
}

func TestAcceleratorFailsAndNamesThePart(t *testing.T) {
	l := labWith(t, "toy-smi", "tpu0 TS100 ok", "tpu1 TS200 melted")
	l.Run(tpuSuite, "--engine", "process").Exits(1).Says("TPU 1 (serial TS200, tpu1)")
	l.Report().Finds(record.Fail, "tpu-health", "melted")
	l.Appliance("audit", "out.tgz").Exits(1)
}

func TestAcceleratorGetsTheRulesThatAllShare(t *testing.T) {
	l := labWith(t, "toy-smi", "tpu0 TS100 ok", "tpu1 TS100 ok")
	l.Run(tpuSuite, "--engine", "process")
	l.Report().Finds(record.Warn, "duplicate-serial", "tpu1 has the same serial number as tpu0")
}

func TestEntryForAnAbsentAcceleratorIsLeftOut(t *testing.T) {
	l := lab.New(t)
	l.Run("name: both\nbenchmarks: [{use: toy}, {use: tpu-echo, when: tpu}]", "--engine", "process").Exits(0)
	l.Report().Finds(record.Note, "left-out", "this host has no TPU")
}
