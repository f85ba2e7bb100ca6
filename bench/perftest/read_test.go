package perftest

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// asCaptured are the parameters that the captures ran with.
const asCaptured = "size: 64 KiB, iterations: 5, "

func both(t testing.TB, name string) []bench.Output {
	exit := record.Exit{Ending: record.Exited, Code: new(0)}
	return []bench.Output{{Stdout: capture(t, name+".server.txt"), Exit: exit}, {Stdout: capture(t, name+".client.txt"), Exit: exit}}
}

func readFirst(t testing.TB, with string, outputs []bench.Output) bench.Reading {
	benchmark := load(t, Host(), asCaptured+with)
	return benchmark.Read(benchmark.Plan(roceHost(rig.Plain(), "rxe0", "rxe1"), 1).Steps[0], outputs)
}

func TestReadCaptures(t *testing.T) {
	for _, c := range []struct {
		name, with, metric, labels string
		value                      float64
		figures                    int
	}{
		{"write_bw_gbits", "tests: write_bw", "bandwidth", "size=65536 test=write_bw", 0.14, 1},
		{"write_bw_rdmacm", "tests: write_bw, setup: rdma_cm, pairs: none", "bandwidth", "size=65536 test=write_bw", 27.51 * mib, 1},
		{"write_bw_all", "tests: write_bw, sweep: true", "bandwidth", "size=8388608 test=write_bw", 23.11 * mib, 23},
		{"ib_send_bw", "tests: send_bw", "bandwidth", "size=65536 test=send_bw", 13.19 * mib, 1},
		{"ib_atomic_bw", "tests: atomic_bw, sweep: true", "bandwidth", "size=8 test=atomic_bw", 0.08 * mib, 1},
		{"ib_read_lat", "tests: read_lat", "latency", "size=2 test=read_lat", 87.70, 2},
		{"ib_write_lat", "tests: write_lat", "latency_p99", "size=2 test=write_lat", 4502.11, 2},
	} {
		r := readFirst(t, c.with, both(t, c.name))
		wantClean(t, r, c.figures)
		labels := "path=loopback port=rxe0:1 " + c.labels
		if c.metric == "bandwidth" {
			labels = "direction=one-way " + labels
		}
		wantFigure(t, r, c.metric, labels, c.value)
		for _, m := range r.Measurements {
			wantDeclared(t, Host(), m)
		}
	}
}

func wantDeclared(t *testing.T, definition bench.Definition, m record.Measurement) {
	t.Helper()
	metrics := definition.New().Metrics()
	metric := metrics[slices.IndexFunc(metrics, func(metric bench.Metric) bool { return metric.Name == m.Metric })]
	for key := range m.Labels {
		if !slices.Contains(metric.Labels, key) || metric.Unit != m.Unit {
			t.Errorf("%+v is not as declared: %+v", m, metric)
		}
	}
}

func TestReadHoldsOutputToThePlan(t *testing.T) {
	for _, c := range [][3]string{
		{"ib_read_bw", "tests: write_bw", "it ran read_bw one-way"},
		{"write_bw_bidir", "tests: write_bw", "it ran write_bw both"},
		{"ib_write_bw", "tests: write_bw, directions: both", "it ran write_bw one-way"},
		{"ib_write_bw", "tests: write_bw, ports: rxe1", `adapter "rxe0", not rxe1`},
		{"ib_write_bw", "tests: write_bw, loopback: false", `server: it ran on adapter "rxe0", not rxe1`},
		{"ib_write_bw", "tests: write_bw, connection: DC", "not DC"},
		{"ib_write_bw", "tests: write_bw, sweep: true", "not the 23 planned"},
		{"write_bw_all", "tests: write_bw", "not the 1 planned"},
		{"ib_write_lat", "tests: write_lat, latency_size: 8", "from 8 to 8 bytes"},
		{"write_lat_duration", "tests: write_lat", "lacks the columns"},
	} {
		r := readFirst(t, c[1], both(t, c[0]))
		if wantProblem(t, r.Problems, record.Incomplete, c[2]); len(r.Measurements) > 0 {
			t.Errorf("%s measured %v", c[1], r.Measurements)
		}
	}
	outputs := both(t, "ib_write_lat")
	outputs[1].Stdout = strings.Replace(outputs[1].Stdout, " 100 ", " 4 ", 1)
	wantProblem(t, readFirst(t, "tests: write_lat", outputs).Problems, record.Incomplete, "4 iterations of the 5")
	outputs[1].Stdout += outputs[1].Stdout
	wantProblem(t, readFirst(t, "tests: write_lat", outputs).Problems, record.Incomplete, "not that of one run")
}

func TestReadCutAtEitherEnd(t *testing.T) {
	for name, with := range map[string]string{"ib_write_bw": "tests: write_bw", "ib_read_lat": "tests: read_lat"} {
		benchmark := load(t, Host(), asCaptured+with)
		step := benchmark.Plan(roceHost(rig.Plain(), "rxe0"), 1).Steps[0]
		for side, whole := range both(t, name) {
			outputs := both(t, name)
			for n := range strings.LastIndex(whole.Stdout, fullRule) + len(rule) {
				outputs[side].Stdout = whole.Stdout[:n]
				if r := benchmark.Read(step, outputs); r.Status() != record.Incomplete || len(r.Measurements) > 0 {
					t.Fatalf("%s, end %d cut at %d, gave %+v", name, side, n, r)
				}
			}
		}
	}
}

func TestCompletionErrors(t *testing.T) {
	const (
		never   = " Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81\nscnt=128, ccnt=0\n Failed to complete run_iter_bw function successfully\n"
		midway  = " Completion with error at client\n Failed status-transport retry counter exceeded (12): wr_id 0 syndrom 0x81\n scnt=9128, ccnt=9000\n"
		refused = " Completion with error at client\n Failed status 10: wr_id 0 syndrom 0x88\nscnt=128, ccnt=0\n"
		pair    = "tests: write_bw, loopback: false"
		named   = pair + ", fabrics: [[rxe*]]"
	)
	exited := func(code int) record.Exit { return record.Exit{Ending: record.Exited, Code: &code} }
	stopped := record.Exit{Ending: record.Interrupted}
	for _, c := range []struct {
		with, stderr   string
		server, client record.Exit
		want           record.Status
	}{
		{"tests: write_bw", never, exited(1), exited(1), record.Fail},
		{"tests: write_bw", midway, exited(0), exited(0), record.Fail},
		{named, never, exited(1), exited(1), record.Fail},
		{pair, midway, stopped, exited(1), record.Fail},
		{pair, refused, exited(1), exited(1), record.Fail},
		// Two fabrics that look alike, an interrupted run and a killed server are no faults of the hardware.
		{pair, never, exited(1), exited(1), record.Incomplete},
		{named, midway, stopped, stopped, record.Incomplete},
		{named, midway, exited(137), exited(1), record.Incomplete},
	} {
		outputs := both(t, "ib_write_bw")
		outputs[0].Exit, outputs[1].Exit, outputs[1].Stderr = c.server, c.client, c.stderr
		r := readFirst(t, c.with, outputs)
		if wantProblem(t, r.Problems, c.want, "client: perftest says at line 1: Completion with error"); r.Status() != c.want || len(r.Measurements) > 0 {
			t.Errorf("%+v gave %+v", c, r)
		}
	}

	// Over a cable that loses every packet, a short run ends before the adapter gives up, and exits 0.
	outputs := both(t, "cut/cut_cable")
	wantProblem(t, readFirst(t, named, outputs).Problems, record.Fail, "not one message")
	wantProblem(t, readFirst(t, pair, outputs).Problems, record.Incomplete, "only guessed to share a fabric")
}

func TestGPUMemoryMustBeShown(t *testing.T) {
	// No GPU host with an adapter was at hand: these lines follow perftest's format strings.
	const (
		chosen    = "initializing CUDA\nListing all CUDA devices in system:\nCUDA device 0: PCIe address is 1A:00\n\nPicking device No. 0\n"
		allocated = "allocated GPU buffer of a 131072 address at 0x55d0 for type CUDA_MEM_DEVICE\n"
		exported  = "using DMA-BUF for GPU buffer address at 0x7f00 aligned at 0x7f00 with aligned size 131072\n"
	)
	for _, c := range [][3]string{
		{peermem, chosen + allocated, ""},
		{dmabuf, chosen + exported + allocated, ""},
		{peermem, "", "does not show that it used GPU memory"},
		{peermem, chosen, "does not show that it used GPU memory"},
		{peermem, allocated, "not 0000:1a:00.0"},
		{peermem, strings.Replace(chosen, "1A", "2B", 1) + allocated, `bus "2b:00"`},
		{dmabuf, chosen + allocated, "by peermem, not dmabuf"},
	} {
		benchmark := load(t, CUDA(), asCaptured+"gpudirect: "+c[0])
		outputs := both(t, "ib_write_bw")
		for i := range outputs {
			outputs[i].Stdout = c[1] + outputs[i].Stdout + "deallocating GPU buffer 00007f00\ndestroying current CUDA Ctx\n"
		}
		r := benchmark.Read(benchmark.Plan(roceHost(rig.H100(), "rxe0"), 1).Steps[0], outputs)
		if c[2] != "" {
			if wantProblem(t, r.Problems, record.Incomplete, c[2]); len(r.Measurements) > 0 {
				t.Errorf("%q measured %v", c[1], r.Measurements)
			}
		} else if wantClean(t, r, 1); r.Facts["gpudirect"] != c[0] || r.Measurements[0].Labels[bench.LabelGPU] != "0000:1a:00.0" {
			t.Errorf("%q gave %+v", c[1], r)
		}
	}
}

func FuzzRead(f *testing.F) {
	outputs := both(f, "ib_write_bw")
	f.Add(outputs[0].Stdout, outputs[1].Stdout, "")
	benchmark := load(f, Host(), asCaptured+"tests: write_bw")
	step := benchmark.Plan(roceHost(rig.Plain(), "rxe0"), 1).Steps[0]
	f.Fuzz(func(t *testing.T, server, client, stderr string) {
		r := benchmark.Read(step, []bench.Output{{Stdout: server}, {Stdout: client, Stderr: stderr}})
		if passed := r.Status().Rank() < record.Incomplete.Rank(); passed != (len(r.Measurements) == 1) {
			t.Errorf("a pass and a figure must go together: %+v", r)
		}
	})
}

func TestAFloodOfProblemsStaysSmallAndHidesNoFailure(t *testing.T) {
	r := parseText(strings.Repeat("Send BW Test\n#bytes\nCouldn't post\nCouldn't post\n", 2000) + "Completion with error at client\n")
	if len(r.Problems) > 210 {
		t.Errorf("there are %d problems", len(r.Problems))
	}
	wantProblem(t, r.Problems, record.Fail, "Completion with error")
}
