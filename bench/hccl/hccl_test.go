package hccl

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/tier"
)

const (
	opening = "the minbytes is 268435456, maxbytes is 805306368, iters is 20, warmup_iters is 5\n"
	heading = "data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:\n"
	first   = "268435456         | 3355.44        | 80.00008             | success\n"
	second  = "536870912         | 6710.89        | 79.99996             | success\n"
	healthy = opening + heading + first + second
	ownsUp  = "total err is 7\nlocal rank_id %d, check result failed, 536870912         | 6710.89        | 79.99996             | failed\n"
)

func short(collective string) *Params {
	return &Params{Collectives: []string{collective}, MinSize: 256 << 20, MaxSize: 512 << 20, Iterations: 20}
}

// server numbers its NPUs from 4, so that a rank is not its NPU's ID.
func server(npus, address int) *record.Fingerprint {
	host := &record.Fingerprint{Interfaces: []record.Interface{
		{Name: "eno1", Addresses: []string{fmt.Sprintf("10.0.0.%d/24", address)}, Default: true},
	}}
	for i := range npus {
		host.NPUs = append(host.NPUs, record.NPU{ID: 4 + i, LinkUp: new(true)})
	}
	return host
}

func readOn(p *Params, npus int, stdout string) bench.Reading {
	return p.Read(p.Plan(server(npus, 1), 1).Steps[0], []bench.Output{{Stdout: stdout}})
}

func values(r bench.Reading, metric string) (all []float64) {
	for _, m := range r.Measurements {
		if m.Metric == metric {
			all = append(all, bench.ToDigits(m.Value, 4))
		}
	}
	return all
}

func TestBusBandwidthFollowsNCCLsFormula(t *testing.T) {
	for collective, want := range map[string]float64{
		"all_reduce": 140, "all_gather": 70, "reduce_scatter": 70, "alltoall": 70, "broadcast": 80,
	} {
		r := readOn(short(collective), 8, healthy)
		if len(r.Problems) > 0 || !slices.Equal(values(r, "busbw"), []float64{want, want}) ||
			!slices.Equal(values(r, "algbw"), []float64{80, 80}) {
			t.Errorf("%s: %+v", collective, r)
		}
	}
}

func TestOnlyAWholeCheckedRunPasses(t *testing.T) {
	replaced := func(old, with string) string { return strings.ReplaceAll(healthy, old, with) }
	for name, c := range map[string]struct {
		stdout string
		want   record.Status
		npu    string
	}{
		"a first size rounded down": {replaced("268435456  ", "268431360  "), record.Pass, ""},
		"other lines between":       {opening + "[WARN] slow start\n" + heading + first + second, record.Pass, ""},

		"a rank that the table does not show": {healthy + fmt.Sprintf(ownsUp, 3), record.Fail, "7"},
		"its line inside another":             {replaced(first, "2684"+fmt.Sprintf(ownsUp, 1)), record.Fail, "5"},
		"two ranks":                           {healthy + fmt.Sprintf(ownsUp, 3) + fmt.Sprintf(ownsUp, 4), record.Fail, ""},
		"a rank that is not there":            {healthy + fmt.Sprintf(ownsUp, 8), record.Fail, ""},
		"only the count of errors":            {healthy + "total err is 1\n", record.Fail, ""},
		"only the table":                      {replaced("success", "failed"), record.Fail, ""},

		"nothing":           {"", record.Incomplete, ""},
		"no last size":      {opening + heading + first, record.Incomplete, ""},
		"no first size":     {opening + heading + second, record.Incomplete, ""},
		"a row twice":       {healthy + second, record.Incomplete, ""},
		"cut off in a row":  {strings.TrimSuffix(healthy, "ess\n"), record.Incomplete, ""},
		"unchecked":         {replaced("success", "NULL"), record.Incomplete, ""},
		"an error after it": {healthy + "acl interface return err a.cc:9, retcode: 507015.\n", record.Incomplete, ""},
		"each rank alone":   {strings.Repeat(healthy, 8), record.Incomplete, ""},
		"another count":     {replaced("iters is 20", "iters is 1"), record.Incomplete, ""},
		"another unit":      {replaced("time(us)", "time(ms)"), record.Incomplete, ""},
		"a column more":     {replaced("| success", "| 1.0 | success"), record.Incomplete, ""},
		"a rate of its own": {replaced("80.00008", "95.00008"), record.Incomplete, ""},
		"no time":           {replaced("3355.44", "0.00"), record.Incomplete, ""},
	} {
		r := readOn(short("all_reduce"), 8, c.stdout)
		blamed := ""
		for _, problem := range r.Problems {
			blamed += problem.Labels[bench.LabelNPU]
		}
		if r.Status() != c.want || blamed != c.npu || c.want == record.Fail && len(r.Measurements) > 0 {
			t.Errorf("%s: %s, NPU %q: %+v", name, r.Status(), blamed, r)
		}
	}
}

func TestLogsMadeElsewhere(t *testing.T) {
	const command = "mpirun -f hostfile -n 16 ./bin/all_reduce_test -p 8 -b 256M -e 768M -f 2 -n 20\n"
	for name, c := range map[string]struct {
		log   string
		want  record.Status
		busbw []float64
	}{
		"alone":            {healthy, record.Pass, nil},
		"with its command": {command + healthy, record.Pass, []float64{150, 150}},
		"at a prompt":      {"[root@node1 hccl_test]# " + command + healthy, record.Pass, []float64{150, 150}},
		"two runs":         {command + healthy + command + healthy, record.Pass, []float64{150, 150, 150, 150}},
		"cut short":        {strings.Replace(healthy, "805306368", "1073741824", 1), record.Incomplete, nil},
		"wrong":            {healthy + fmt.Sprintf(ownsUp, 2), record.Fail, nil},
	} {
		r := readLog(bench.Lines(strings.ReplaceAll(c.log, "\n", "\r\n")))
		if r.Status() != c.want || !slices.Equal(values(r, "busbw"), c.busbw) {
			t.Errorf("%s: %s: %+v", name, r.Status(), r)
		}
	}
}

func TestPublicSamples(t *testing.T) {
	read := func(file string) bench.Reading {
		data, err := os.ReadFile(filepath.Join(tier.PublicOutputs(t), "ascend", file))
		if err != nil {
			t.Fatal(err)
		}
		return readLog(bench.Lines(string(data)))
	}
	r := read("hccl-allreduce-8-manual.log")
	if rates, times := values(r, "algbw"), values(r, "time"); r.Status() != record.Pass ||
		len(rates) != 14 || rates[13] != 23.76 || times[13] != 2630 {
		t.Errorf("the manual's example gives %+v", r)
	}
	r = read("hccl-init-error.log")
	if r.Status() != record.Incomplete || len(r.Measurements) > 0 || !strings.Contains(r.Problems[0].Message, "retcode: 7") {
		t.Errorf("the failed start gives %+v", r)
	}
}

func TestGroupsThatCannotRun(t *testing.T) {
	down := server(8, 2)
	down.NPUs[1].LinkUp = new(false)
	for says, other := range map[string]*record.Fingerprint{
		"same number of NPUs": server(4, 2), "no Ascend NPU": server(0, 2), "port is down": down,
	} {
		nodes := []bench.Node{{Name: "a", Host: server(8, 1)}, {Name: "b", Host: other}}
		plan := short("all_reduce").PlanGroup(nodes, manifests.Hardware{}, 1)
		if len(plan.Steps) > 0 || len(plan.Problems) != 1 || plan.Problems[0].Status != record.Incomplete ||
			!strings.Contains(plan.Problems[0].Message, says) {
			t.Errorf("%s: %+v", says, plan)
		}
	}
}

func TestASweepMustReachItsLastSize(t *testing.T) {
	p := defaults()
	if err := p.Check(); err != nil {
		t.Error(err)
	}
	if p.MaxSize = 3 << 20; p.Check() == nil {
		t.Error("1 MiB never doubles to 3")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(healthy)
	f.Add("mpirun -n 0 alltoall_test\n" + healthy + fmt.Sprintf(ownsUp, 3))
	f.Fuzz(func(t *testing.T, log string) {
		readLog(bench.Lines(log))
		if r := readOn(short("all_reduce"), 8, log); r.Status() == record.Pass && len(values(r, "busbw")) != 2 {
			t.Errorf("it passes with %v", r.Measurements)
		}
	})
}
