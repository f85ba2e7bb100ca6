//go:build linux

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/native"
	"github.com/gpu-acceptance/appliance/test/lab"
)

// endlessSoak stands in for the program.
// It works at 600 TFLOPS, gets a product wrong in bf16, and runs until it is stopped.
const endlessSoak = `
echo '{"event":"device","uuid":"'$2'"}'
echo '{"event":"start","type":"'$4'","m":10000,"n":10000,"k":5000,"checked":100000000,"wrong":0}'
echo '{"event":"progress","seconds":1,"products":600,"compared":600,"wrong_products":0,"wrong":0}'
[ $4 != bf16 ] || echo '{"event":"progress","seconds":2,"products":1200,"compared":1200,"wrong_products":1,"wrong":1}'
exec sleep 100
`

func withEndlessSoak(t *testing.T, numberType string) (l *lab.Lab, args []string) {
	t.Helper()
	l = withGPUs(t, smallHost()).StartDocker()
	l.Appliance("images", "pack", "cuda", l.Write("bin/soak", standIn(native.Revision, endlessSoak)), "sleep").Exits(0)
	return l, l.RunArgs("name: test\nbenchmarks: [{use: soak, with: {duration: 72h, type: " + numberType + "}}]")
}

func TestSoakShowsAWrongResultAtOnce(t *testing.T) {
	l, args := withEndlessSoak(t, "bf16")
	run := l.Start(args...)
	l.Until("the wrong results show", func() bool { return strings.Count(run.Output(), "WRONG RESULT on gpu=") == 3 })
	_ = run.Cmd.Process.Signal(syscall.SIGINT)
	run.Wait().Exits(1)
	l.Report().Finds(record.Fail, "output", "wrong arithmetic in 1 of 1200")
}

func TestSoakShowsItsFiguresOnATerminal(t *testing.T) {
	l, args := withEndlessSoak(t, "fp16")
	command := "stty cols 80 rows 24; exec " + lab.Binary() + " " + strings.Join(args, " ")
	terminal := l.Command("script", "--quiet", "--return", "--command", command, "/dev/null")
	keys, err := terminal.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	run := l.Begin(terminal)
	l.Until("the figures show", func() bool { return strings.Contains(run.Output(), "s, 600 TFLOPS, 61 °C, 0 wrong") })
	_, _ = keys.Write([]byte("\x03"))
	run.Wait().Exits(3)
	if got := l.Report().Values("soak", "max_temperature"); len(got) != 3 || got[0] != 61 {
		t.Errorf("the temperatures are %v", got)
	}
	if telemetry := l.Member("steps/soak.001/1/telemetry.csv"); strings.Count(telemetry, ",612.5,612.5,612.5,") < 3 {
		t.Errorf("want a bucket for each GPU:\n%s", telemetry)
	}
}
