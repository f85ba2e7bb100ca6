package forgery

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// forgery is a run, what the vendor does to it before signing, and how the audit names that.
type forgery struct {
	name       string
	run        sim.Config
	forge      func(*testing.T, sim.Members)
	code, says string
}

func slow() sim.Config {
	return sim.Config{Fault: sim.Fault{Scale: sim.Slow(gpu3, sim.Compute, 0.8)}}
}

// slowUntil is a gemm that misses its limit in every attempt before the given one.
func slowUntil(attempt int) sim.Config {
	return sim.Config{Fault: sim.Fault{Attempts: map[string]int{"gemm": attempt}, Scale: func(w sim.Work) float64 {
		if w.Attempt < attempt {
			return slow().Fault.Scale(w)
		}
		return 1
	}}}
}

func badMemory() sim.Config {
	return sim.Config{Fault: sim.Fault{Wrong: func(w sim.Work) bool { return w.On(gpu3, sim.HBM) }}}
}

func results(change func(*record.Results)) func(*testing.T, sim.Members) {
	return func(t *testing.T, m sim.Members) {
		claim(t, m)
		edit(t, m, record.ResultsMember, change)
	}
}

func inRun(change func(*record.Run)) func(*testing.T, sim.Members) {
	return func(t *testing.T, m sim.Members) { edit(t, m, record.RunMember, change) }
}

func inStep(step string, change func(*record.Attempt)) func(*testing.T, sim.Members) {
	return func(t *testing.T, m sim.Members) { edit(t, m, record.DirOf(step, 1).Record(), change) }
}

func inText(name, old, with string) func(*testing.T, sim.Members) {
	return func(t *testing.T, m sim.Members) { replace(t, m, name, old, with) }
}

func dropping(prefix string) func(*testing.T, sim.Members) {
	return func(_ *testing.T, m sim.Members) { drop(m, prefix) }
}

func catch(t *testing.T, d *deal, o audit.Options, forgeries []forgery) {
	for _, f := range forgeries {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			m := d.run(t, f.run)
			if f.forge != nil {
				f.forge(t, m)
			}
			r := ok(audit.Assess(d.seal(t, m), o))
			if r.Check(audit.Signer).Status != audit.OK || r.Verdict != "" {
				t.Errorf("the signer is %s and the verdict %q, want a trusted signer and no verdict",
					r.Check(audit.Signer).Status, r.Verdict)
			}
			want(t, r, audit.ExitBreach, f.code, f.says)
		})
	}
}

func TestForgeriesThatTheBundleItselfShows(t *testing.T) {
	const xid = "NVRM: Xid (PCI:0000:4d:00): 48, An uncorrectable double bit error"
	xidLine := regexp.MustCompile(`.*Xid.*\n`)
	d := newDeal(t, order)
	catch(t, d, d.withNothing(), []forgery{
		{"edited verdict", slow(), results(func(r *record.Results) { r.Verdict = record.VerdictPass }),
			"verdict-differs", "claims PASS, and its raw output gives FAIL"},
		{"edited result", sim.Config{}, results(func(r *record.Results) { r.Measurements[0].Value = 777 }),
			"measurement-differs", "claims 777 TFLOPS"},
		{"dropped result", sim.Config{}, results(func(r *record.Results) { r.Measurements = r.Measurements[1:] }),
			"measurement-differs", "leaves it out"},
		{"dropped failure", slow(), results(func(r *record.Results) {
			r.Verdict, r.Parts = record.VerdictPass, nil
			r.Findings = slices.DeleteFunc(r.Findings, func(f record.Finding) bool { return f.Status == record.Fail })
		}), "finding-differs", gpu3},
		{"blame moved to another part", slow(), results(func(r *record.Results) {
			r.Parts[0].ID = gpu2
		}), "part-differs", gpu3},
		{"older rules claimed for an edited result", slow(), func(t *testing.T, m sim.Members) {
			claim(t, revised(t, m, firstRules))
			edit(t, m, record.ResultsMember, func(r *record.Results) { r.Measurements[0].Value++ })
		}, "measurement-differs", "sustained"},
		{"dropped failing step", badMemory(), dropping("steps/memory/"), "step-missing", "memory is not in the bundle"},
		{"dropped failing step, and a stop made up", badMemory(), func(t *testing.T, m sim.Members) {
			drop(m, "steps/memory/")
			inRun(func(r *record.Run) { r.Sessions[0].Stopped = "interrupt" })(t, m)
		}, "step-missing", "did not stop before it"},
		{"dropped step that the claim counts", sim.Config{}, func(t *testing.T, m sim.Members) {
			inRun(func(r *record.Run) { r.Sessions[0].Stopped = "interrupt" })(t, m)
			claim(t, m)
			drop(m, "steps/"+lastStep)
		}, "step-missing", "yet the results count it"},
		{"GPU dropped from a step", slow(), func(t *testing.T, m sim.Members) {
			drop(m, "steps/gemm/1/gpu-0000-4d")
			inStep("gemm", func(a *record.Attempt) {
				a.Step.Processes, a.Exits = slices.Delete(a.Step.Processes, 3, 4), slices.Delete(a.Exits, 3, 4)
			})(t, m)
		}, "step-differs", "with 7 processes"},
		{"GPU dropped from the fingerprints", slow(), func(t *testing.T, m sim.Members) {
			for n := 1; n <= 2; n++ {
				edit(t, m, record.FingerprintMember(n), dropGPU)
			}
		}, "member-unplanned", "gpu-0000-4d-00-0"},
		{"dropped failing first attempt", slowUntil(2), dropping("steps/gemm/1/"), "attempt-missing", "no attempt 1"},
		{"retry renumbered as the first attempt", slowUntil(2), func(t *testing.T, m sim.Members) {
			move(m, "steps/gemm/2/", "steps/gemm/1/")
			inStep("gemm", func(a *record.Attempt) { a.Number = 1 })(t, m)
		}, "attempt-missing", "is a retry"},
		{"dropped attempt in the middle", slowUntil(3), dropping("steps/gemm/2/"), "attempt-missing",
			"an attempt 3, but no attempt 2"},
		{"other arguments", sim.Config{}, inText("steps/gemm/1/step.json", `"bf16"`, `"fp8"`), "step-differs", "fp8"},
		{"other environment", sim.Config{}, inStep(lastStep, func(a *record.Attempt) {
			a.Step.Processes[0].Env = map[string]string{"NCCL_ALGO": "Tree"}
		}), "step-differs", "NCCL_ALGO"},
		{"other image name", sim.Config{}, inStep("gemm", func(a *record.Attempt) {
			a.Step.Processes[0].Image = "tuned"
		}), "step-differs", "tuned"},
		{"a good GPU asked for in place of a slow one", sim.Config{}, inStep("gemm", func(a *record.Attempt) {
			a.Step.Processes[3].Devices = a.Step.Processes[2].Devices
		}), "step-differs", "devices"},
		{"a good GPU passed in place of a slow one", sim.Config{}, inStep("gemm", func(a *record.Attempt) {
			a.Exits[3].Access = a.Exits[2].Access
		}), "access-differs", "the device"},
		{"a library preloaded", sim.Config{}, inStep("gemm", func(a *record.Attempt) {
			a.Exits[0].Access.Env["LD_PRELOAD"] = "/x.so"
		}), "access-differs", "LD_PRELOAD"},
		{"a file mounted over the program", sim.Config{}, inStep("gemm", func(a *record.Attempt) {
			a.Exits[0].Access.Mounts = []record.Mount{{
				Source: "/tmp/gemm", Target: "/.appliance/driver/../../usr/bin/gemm",
			}}
		}), "access-differs", "usr/bin/gemm"},
		{"images struck from the record", sim.Config{}, inRun(func(r *record.Run) {
			r.Sessions[0].Images = nil
		}), "image-unrecorded", "cuda"},
		{"a member slipped in", sim.Config{}, func(_ *testing.T, m sim.Members) {
			m["report.html"] = []byte("PASS")
		}, "member-unplanned", "report.html"},
		{"dropped closing fingerprint", sim.Config{}, func(t *testing.T, m sim.Members) {
			drop(m, "host/2/")
			inRun(func(r *record.Run) { r.Sessions[0].After = 0 })(t, m)
		}, "fingerprint-missing", "closing fingerprint"},
		{"dropped kernel log", sim.Config{Fault: sim.Fault{LogDuring: []string{xid}}},
			dropping(record.KernelLogMember(2)), "log-missing", "host/2/kernel.log"},
		{"dropped kernel log line", sim.Config{Fault: sim.Fault{Log: []string{xid, "nvidia: ready"}}},
			func(_ *testing.T, m sim.Members) {
				m[record.KernelLogMember(1)] = xidLine.ReplaceAll(m[record.KernelLogMember(1)], nil)
			}, "log-unaccounted", "host/1/kernel.log"},
		{"unreadable suite", sim.Config{}, func(t *testing.T, m sim.Members) {
			claim(t, m)
			m[record.SuiteMember] = []byte("name: [")
		}, "unreadable", "suite.yaml"},
	})
}

func dropGPU(f *record.Fingerprint) {
	f.GPUs = slices.DeleteFunc(f.GPUs, func(gpu record.GPU) bool { return gpu.PCI.Address == gpu3 })
	f.Accelerators = slices.DeleteFunc(f.Accelerators, func(a record.Accelerator) bool { return a.PCI.Address == gpu3 })
}

func loosenLimit(t *testing.T, m sim.Members) {
	replace(t, m, record.SuiteMember, "min: 600 TFLOPS", "min: 400 TFLOPS")
}

func slowMemory() sim.Config {
	return sim.Config{Fault: sim.Fault{Scale: sim.Slow(gpu3, sim.HBM, 0.6)}}
}

func lowerRating(_ *testing.T, m sim.Members) {
	m[record.SuiteMember] = regexp.MustCompile(`memory_gb_per_s: \d+`).
		ReplaceAll(m[record.SuiteMember], []byte("memory_gb_per_s: 2000"))
}

func TestForgeriesThatTheChallengeShows(t *testing.T) {
	d := newDeal(t, order)
	lastYear := d.challenge.Challenge
	lastYear.Nonce = strings.Repeat("77", 32)
	backdate := func(_ *testing.T, m sim.Members) {
		for name, data := range m {
			m[name] = regexp.MustCompile(`"2026-03-`).ReplaceAll(data, []byte(`"2025-03-`))
		}
	}
	catch(t, d, d.withChallenge(), []forgery{
		{"loosened limit", slow(), loosenLimit, "suite-differs", "min: 400 TFLOPS, not 600 TFLOPS"},
		{"edited hardware row", slowMemory(), lowerRating, "suite-differs", "memory_gb_per_s: 2000"},
		{"order cut to seven GPUs", sim.Config{Suite: strings.Replace(d.challenge.Suite, "count: 8",
			"count: 7", 1), Fault: sim.Fault{Host: dropGPU}}, nil, "suite-differs", "count: 7, not 8"},
		{"raised retries", slowUntil(3), nil, "retries", "2 retries"},
		{"retries raised in the suite too", slowUntil(3), inText(record.SuiteMember, "retries: 1",
			"retries: 3"), "retries", "the challenge allows 1"},
		{"dropped failing step, and --only made up", badMemory(), func(t *testing.T, m sim.Members) {
			drop(m, "steps/memory/")
			inRun(func(r *record.Run) { r.Options.Only = []string{"gemm", "nvbandwidth", "nccl-tests"} })(t, m)
		}, "suite-differs", "--only"},
		{"other seed", sim.Config{RunSeed: 7}, nil, "seed-differs", "seed is 7"},
		{"seed edited afterwards", sim.Config{RunSeed: 7}, inRun(func(r *record.Run) {
			r.Seed = d.challenge.Seed()
		}), "step-differs", "--seed 7"},
		{"shorter run than ordered", sim.Config{Suite: strings.Replace(d.challenge.Suite,
			"duration: 6s", "duration: 2s", 1)}, nil, "step-differs", "your challenge plans"},
		{"swapped image", sim.Config{}, inRun(func(r *record.Run) {
			r.Sessions[0].Images[0].Digest = "sha256:" + strings.Repeat("0", 64)
		}), "image-differs", "image cuda"},
		{"last year's bundle", sim.Config{RunSeed: lastYear.Seed()}, func(t *testing.T, m sim.Members) {
			backdate(t, m)
			m[bundles.ChallengeMember] = signed(lastYear, d.customer).File
		}, "challenge-unanswered", "another challenge"},
		{"last year's bundle with this year's challenge put in", sim.Config{},
			backdate, "outside-window", "2025-03-02"},
		{"a run with no challenge", sim.Config{}, dropping(bundles.ChallengeMember),
			"challenge-unanswered", "no challenge"},
		{"another server's bundle", sim.Config{Server: 2}, nil, "serial-differs", rig.HGX().System.Serial},
	})
}

func TestForgeriesThatTheSuiteShows(t *testing.T) {
	d := newDeal(t, order)
	o := d.withNothing()
	o.Suite = d.suite
	catch(t, d, o, []forgery{
		{"shorter run than ordered", sim.Config{Suite: strings.Replace(order, "duration: 6s", "duration: 2s", 1)},
			nil, "step-differs", "your suite order plans"},
		{"failing entry dropped from the suite", sim.Config{Suite: orderUpTo("nccl-tests")},
			nil, "step-missing", lastStep},
	})

	// Each of these passes under the vendor's suite. The difference is listed, and the customer's suite decides.
	for _, f := range []forgery{
		{name: "loosened limit", run: slow(), forge: loosenLimit, says: "min: 400 TFLOPS, not 600 TFLOPS"},
		{name: "edited hardware row", run: slowMemory(), forge: lowerRating, says: "memory_gb_per_s: 2000, not"},
		{name: "raised retries", run: slowUntil(3), forge: inText(record.SuiteMember, "retries: 1",
			"retries: 3"), says: "retries: 2, not 1"},
	} {
		t.Run(f.name, func(t *testing.T) {
			m := d.run(t, f.run)
			f.forge(t, m)
			want(t, ok(audit.Assess(d.seal(t, m), o)), 1, "",
				"FAIL by the limits of your suite order; the bundle claims PASS", f.says)
		})
	}
}
