//go:build linux && cgo

package sim

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func inBMC(change func(*bmc.Facts)) edit { return func(f *host) { rig.EditBMC(f, change) } }

func deadSupply(b *bmc.Facts) {
	const present, failed, lost = 0, 1, 1
	supply, redundancy := b.Sensors[rig.SensorSupply+2], b.Sensors[rig.SensorRedundancy]
	*supply.States, *redundancy.States = 1<<present|1<<failed, 1<<lost
	rig.LogEvent(b, supply, failed, true)
}

func TestBMC(t *testing.T) {
	suite := own("{use: host-memory}") + "expect: {bmc: {power_supplies: 6, firmware: '1.23'}}\n"
	pulled := inBMC(func(b *bmc.Facts) { *b.Sensors[rig.SensorSupply+2].States = 0 })
	for _, c := range []planted{
		{"healthy", pass, nil, nil, Fault{}},
		{"a supply dies", fail, broken("component", "PSU3"), words("PSU3 (serial EP30K00423)", "failure detected", "Reseat"), Fault{
			After: inBMC(deadSupply),
		}},
		{"a supply is pulled", fail, broken("component", "PSU3"), words("EP30K00423", "went missing"), Fault{After: pulled}},
		{"a supply short", fail, words("order host"), words("ordered 6, found 5"), Fault{Host: pulled}},
		{"a slow fan", fail, broken("component", "FAN2"), words("400 rpm", "Reseat the fan"), Fault{Host: inBMC(func(b *bmc.Facts) {
			fan := b.Sensors[rig.SensorFan+1]
			*fan.Value, *fan.States = 400, 1<<2
		})}},
		{"a hot room", fail, words("configuration host"), words("Cool the air"), Fault{After: inBMC(func(b *bmc.Facts) {
			*b.Sensors[rig.SensorInlet].States = 1 << 9
		})}},
		{"no BMC", incomplete, nil, nil, Fault{Host: func(f *host) { rig.WithBMC(f, nil) }}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			ev, results := Run(t, Config{Suite: suite, Fault: c.Fault, SampleSeconds: 8}).Grade(t)
			wantNoBreach(t, ev, results)
			check(t, c, results)
		})
	}
}

func TestABMCThatNeedsRootIsNamedAsNotTested(t *testing.T) {
	key, err := keys.Generate(keys.Ed25519)
	must(t, err)
	m := Run(t, Config{Suite: own("{use: host-memory}"), Host: rig.WithBMC(rig.Plain(), &bmc.Facts{State: bmc.StateDenied})})
	if a := Assess(t, m.Seal(t, key), audit.Options{}); a.Coverage.Untested(audit.KindBMC) == nil || a.Results.Verdict != pass {
		t.Errorf("the verdict is %s, and covers %+v", a.Results.Verdict, a.Coverage)
	}
}

func TestTheReportShowsTheBMC(t *testing.T) {
	key, err := keys.Generate(keys.Ed25519)
	must(t, err)
	sealed := Run(t, Config{Fault: Fault{After: inBMC(deadSupply)}, SampleSeconds: 8}).Seal(t, key)
	r := report.New(Assess(t, sealed, audit.Options{}))
	for lang, all := range map[string][]string{
		report.English: {"fully redundant → redundancy lost", "6200–6500 rpm (4 sensors)", "23 °C", "EC2601C0090", "input power lost"},
		report.Chinese: {"完全冗余 → 冗余丢失", "电源模块 PSU3", "输入电源丢失"},
	} {
		var out strings.Builder
		must(t, r.Render(&out, report.Markdown, lang))
		for _, want := range all {
			if !strings.Contains(out.String(), want) {
				t.Errorf("the report lacks %q", want)
			}
		}
	}
}
