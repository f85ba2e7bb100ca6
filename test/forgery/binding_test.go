package forgery

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
	"github.com/gpu-acceptance/appliance/test/sim/bound"
)

// ourPrograms gives the parameters of each benchmark that prints check values.
func ourPrograms() map[string]string {
	return map[string]string{
		"gemm": "types: [int8]", "memory": "", "linpack": "", "sm": "", "soak": "duration: 1m, host: true",
		"train": "models: [llama3-8b]", "infer": "", "layers": "",
		"host-gemm": "", "host-memory": "", "host-memory-test": "", "host-tcp": "", "disk-read": "",
	}
}

// oneProgram is an honest answer to a challenge for one benchmark.
type oneProgram struct {
	*deal
	use    string
	config sim.Config
	honest sim.Members
	// attempt is its first, and log the output of that attempt's first process.
	attempt record.Attempt
	log     string
}

func runProgram(t *testing.T, use string) oneProgram {
	p := oneProgram{use: use, config: sim.Config{SampleSeconds: 1}}
	if use == "disk-read" {
		p.config.Fault.Host = func(f *record.Fingerprint) { f.Disks = rig.WithDrives(f).Disks[:2] }
	}
	p.deal = newDeal(t, fmt.Sprintf("name: one\nbenchmarks: [{use: %s, with: {%s}}]", use, ourPrograms()[use]))
	p.honest = p.run(t, p.config)
	p.attempt = read[record.Attempt](t, p.honest, record.DirOf(use, 1).Record())
	p.log = record.DirOf(use, 1).Stdout(p.attempt.Step.Processes[0].Name)
	return p
}

// with audits the run with another log in its place.
func (p oneProgram) with(t *testing.T, log string) *audit.Assessment {
	m := maps.Clone(p.honest)
	m[p.log] = []byte(log)
	return ok(audit.Assess(p.seal(t, m), p.withChallenge()))
}

// withSuiteAlone does not trust the customer, so that the challenge inside counts for nothing.
func (d *deal) withSuiteAlone() audit.Options {
	return audit.Options{Trusted: d.trusted[:1], Suite: d.suite}
}

var bindingFields = regexp.MustCompile(`"seed":"\d+","started_ms":\d+,|,"check":"\w+"`)

func TestOutputIsBoundToItsRun(t *testing.T) {
	for use := range ourPrograms() {
		t.Run(use, func(t *testing.T) {
			t.Parallel()
			p := runProgram(t, use)
			own := string(p.honest[p.log])
			want(t, p.with(t, own), 0, "")

			old, elsewhere := p.config, p.config
			old.RunSeed, elsewhere.Server = 1<<63+7, 2
			oldRun := p.run(t, old)
			want(t, p.with(t, string(oldRun[p.log])), 4, "foreign-seed")
			want(t, p.with(t, string(p.run(t, elsewhere)[p.log])), 4, "foreign-device")
			// The vendor answered this same challenge an hour before.
			earlier := bound.Output(p.attempt.Step.Processes[0], p.attempt.Started.Add(-time.Hour), own)
			want(t, p.with(t, earlier), 4, "foreign-run")
			want(t, p.with(t, bindingFields.ReplaceAllString(own, "")), 4, "check-differs", "does not start with its seed")
			if processes := p.attempt.Step.Processes; len(processes) > 1 {
				want(t, p.with(t, string(p.honest[record.DirOf(use, 1).Stdout(processes[1].Name)])), 4, "foreign-device")
			}

			// A soak's seed follows from the run's, so the commands say what to write.
			seedOf := regexp.MustCompile(`"--(?:run-)?seed",\s*"(\d{3,})"`)
			step := record.DirOf(use, 1).Record()
			rewrite := strings.NewReplacer(fmt.Sprint(old.RunSeed), fmt.Sprint(p.challenge.Seed()),
				string(seedOf.FindSubmatch(oldRun[step])[1]), string(seedOf.FindSubmatch(p.honest[step])[1]))
			for name, data := range oldRun {
				oldRun[name] = []byte(rewrite.Replace(string(data)))
			}
			want(t, ok(audit.Assess(p.seal(t, oldRun), p.withChallenge())), 4, "check-differs")
			if strings.Contains(own, `"sample":`) {
				want(t, p.with(t, bound.Rechecked(string(oldRun[p.log]))), 4, "sample-differs")
			}
		})
	}
}

// scaled multiplies the figures with these keys, and lists of them, in the lines of one event. Counts stay whole.
func scaled(log, event string, factors map[string]float64) string {
	var out strings.Builder
	for line := range strings.Lines(log) {
		for key, factor := range factors {
			if !strings.Contains(line, `"event":"`+event+`"`) {
				break
			}
			line = regexp.MustCompile(`"`+key+`":(\[[^]]*|[^,}]*)`).ReplaceAllStringFunc(line, func(field string) string {
				return regexp.MustCompile(`\d[\d.e+-]*`).ReplaceAllStringFunc(field, func(number string) string {
					if whole, err := strconv.Atoi(number); err == nil {
						return fmt.Sprintf("%.0f", float64(whole)*factor)
					}
					return fmt.Sprint(ok(strconv.ParseFloat(number, 64)) * factor)
				})
			})
		}
		out.WriteString(line)
	}
	return out.String()
}

// The check values are worked out again, so it is a second source that finds each edit.
func TestARateRaisedByFivePerCent(t *testing.T) {
	const up, down = 1.05, 1 / 1.05
	type factors = map[string]float64
	runs := map[string]oneProgram{}
	for _, c := range []struct {
		use, event, says string
		factors
	}{
		{"gemm", "result", "but its work in", factors{"tflops": up}},
		{"gemm", "result", "but its samples", factors{"tflops": up, "products": up}},
		{"gemm", "result", "by the host's clock", factors{"tflops": up, "samples": up, "seconds": down, "quickest": down}},
		{"memory", "bandwidth", "but the quickest", factors{"passes": up}},
		{"memory", "bandwidth", "by the host's clock", factors{"seconds": down, "quickest": down}},
		{"linpack", "result", "but its work in", factors{"tflops": up}},
		{"linpack", "result", "by the host's clock", factors{"tflops": up, "seconds": down, "quickest": down}},
		{"soak", "result", "by the host's clock", factors{"seconds": down}},
		{"train", "result", "do not follow from", factors{"tflops": up}},
		{"train", "result", "by the GPU's clock", factors{"tflops": up, "tokens_per_second": up, "seconds": down}},
		{"infer", "result", "do not add up", factors{"seconds": down, "decode_seconds": down}},
	} {
		if runs[c.use].deal == nil {
			runs[c.use] = runProgram(t, c.use)
		}
		p := runs[c.use]
		t.Run(c.use+" "+c.says, func(t *testing.T) {
			want(t, p.with(t, bound.Rechecked(scaled(string(p.honest[p.log]), c.event, c.factors))), 4, "rate-disagrees", c.says)
		})
	}
}

func TestASlowSoakWithAHealthySummary(t *testing.T) {
	p := runProgram(t, "soak")
	log := scaled(string(p.honest[p.log]), "progress", map[string]float64{"products": 0.9, "compared": 0.9})
	want(t, p.with(t, bound.Rechecked(log)), 4, "rate-disagrees", "but the quickest")
}

// These counts have one source. Only a forger who works the check values out again gets them past the audit.
func TestACountRaisedInAnEditor(t *testing.T) {
	for use, key := range map[string]string{
		"soak": "(?:products|compared)", "layers": "calls", "host-gemm": "(?:tiles|checked)", "host-memory": "elements", "disk-read": "reads",
	} {
		p := runProgram(t, use)
		want(t, p.with(t, scaled(string(p.honest[p.log]), "result", map[string]float64{key: 1.05})), 4, "check-differs")
	}
}

func TestOutputWithoutCheckValuesIsOlderEvidence(t *testing.T) {
	p := runProgram(t, "memory")
	m := revised(t, p.honest, func(r *record.Revisions) { r.Benchmarks["memory"] = 1 })
	for name, data := range m {
		m[name] = bindingFields.ReplaceAll(data, nil)
	}
	const lacking = "the output of memory has no seed or check values"
	want(t, ok(audit.Assess(p.seal(t, m), p.withSuiteAlone())), 0, "not-recorded", "on older evidence", lacking)
	want(t, p.with(t, string(m[p.log])), 3, "older-revision", lacking)
}

func TestCheckValuesAccuseNoHonestRun(t *testing.T) {
	p := runProgram(t, "memory")
	t.Run("a faulty GPU", func(t *testing.T) {
		c := p.config
		c.Fault.Wrong = func(w sim.Work) bool { return w.On(gpu2, sim.HBM) }
		m := p.run(t, c)
		m[log2] = []byte(bound.Rechecked(strings.ReplaceAll(string(m[log2]), `"sample":"`, `"sample":"f`)))
		want(t, ok(audit.Assess(p.seal(t, m), p.withChallenge())), 1, "", "wrong data")
	})
	t.Run("a warning in the output", func(t *testing.T) {
		want(t, p.with(t, "a library's warning\n"+string(p.honest[p.log])), 3, "", "cannot be read")
	})
	t.Run("the clock is set as a program starts", func(t *testing.T) {
		edit(t, p.honest, record.FingerprintMember(2), func(f *record.Fingerprint) { f.Taken = f.Taken.Add(time.Hour) })
		late := bound.Output(p.attempt.Step.Processes[0], p.attempt.Started.Add(time.Hour), string(p.honest[p.log]))
		want(t, p.with(t, late), 0, "")
	})
}

func TestOutputBetweenNodesIsBoundToTheClustersSeed(t *testing.T) {
	d := newDeal(t, "name: rack\nbenchmarks: [{use: sm}]\ncluster: [{use: train, with: {models: [llama3-8b]}}]")
	m := d.deliver(t, sim.Delivery{})
	want(t, ok(audit.Assess(d.sealCluster(t, m), d.withSuiteAlone())), 0, "")
	seed := fmt.Sprint(d.challenge.Seed())
	replace(t, m, record.RoundDir(1, "round-00001", 1).Logs(), `"seed":"`+seed, `"seed":"`+strings.Repeat("1", len(seed)))
	want(t, ok(audit.Assess(d.sealCluster(t, m), d.withSuiteAlone())), 4, "foreign-seed")
}

func TestAWrongResultBeforeAGoodAttempt(t *testing.T) {
	d := newDeal(t, "name: one\nretries: 1\nbenchmarks: [{use: memory, with: {tests: [bandwidth]}}]")
	run := sim.Config{Fault: sim.Fault{Attempts: map[string]int{"memory": 2}, Wrong: func(w sim.Work) bool {
		return w.Attempt == 1 && w.On(gpu2, sim.HBM)
	}}}
	want(t, d.forged(t, run, nil), 1, "", "wrong data")
	want(t, d.forged(t, run, rewriting(log2, `"wrong":\d+`, `"wrong":0`)), 4, "check-differs")
	want(t, d.forged(t, run, rewriting(log2, `.*"wrong":[1-9].*\n`, "")), 3, "", "as it does after a wrong result")
	// A program that was cut short before any wrong result has told of none.
	want(t, d.forged(t, run, rewriting(log2, `(?s)(\n.{40}).*`, "$1")), 0, "", "did not finish")
	// Bad memory in the host may spoil the log that tells of a fault.
	want(t, d.forged(t, run, rewriting(log2, `"passes":`, `"passes":1`)), 1, "", "wrong data")
}
