package replay

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Outcome is the Result of one server's replay, with all that was compared.
type Outcome struct {
	Result
	compare.Diff
	Digests []compare.Digest `json:"digests"`
	// UnlikeDigests counts those that cannot be compared, since the GPU's model, the driver or the image differs.
	UnlikeDigests int `json:"unlike_digests,omitempty"`

	stopped bool
}

// shortfall counts the figures that do not bear their claim out.
func shortfall(figures []compare.Figure) (worse, missing int) {
	for _, f := range figures {
		if f.Movement == compare.Worse && !f.Tolerance.Advisory {
			worse++
		} else if f.Movement == compare.Missing {
			missing++
		}
	}
	return worse, missing
}

// Judge compares the run of this plan with the bundle. audited is the verdict of the bundle's audit.
func (p *Plan) Judge(theirs, ours compare.Run, audited record.Verdict) Outcome {
	o := Outcome{Result: newResult(p.Notes, ours.Results.Findings), Diff: compare.Compare(theirs, ours)}
	o.A.Verdict, o.Digests = audited, compare.Digests(theirs, ours, o.Hardware)
	like, unlike := compare.LikeDigests(theirs, ours, o.Hardware)
	o.Digests, o.UnlikeDigests = append(o.Digests, like...), unlike
	run := ours.Evidence.Run
	stopped := run.Sessions[run.LastOfSuite()-1].Stopped != "" && ours.Results.Verdict == record.VerdictIncomplete
	worse, missing := shortfall(o.Figures)
	if worse > 0 {
		o.fallsShort(false, "%s worse than claimed, by more than the tolerance", text.Count(worse, "figure"))
	}
	if missing > 0 {
		o.fallsShort(stopped, "%s claimed and not measured again", text.Count(missing, "figure"))
	}
	for _, d := range o.Digests {
		if d.A != d.B {
			o.fallsShort(stopped && d.B == "", "the digest of %s in %s is %s in the bundle, and %s here",
				d.Device(), d.Step, d.A, cmp.Or(d.B, "missing"))
		}
	}
	for _, part := range o.Hardware.Parts {
		// A disk may be the stick that brought the kit.
		if part.Fate == compare.Removed && part.Kind != compare.Disk {
			o.fallsShort(false, "the bundle lists %s %s, and this host has none for it", part.Kind, part.A.Place)
		}
	}
	// A step may claim no figure, only that it found nothing wrong.
	for _, step := range theirs.Results.Steps {
		planned := slices.ContainsFunc(ours.Results.Steps, func(s record.StepResult) bool { return s.ID == step.ID })
		ofStep := func(m record.Measurement) bool { return m.Step == step.ID }
		if !planned && step.Status.Verdict() == record.VerdictPass &&
			!slices.ContainsFunc(theirs.Results.Measurements, ofStep) {
			o.fallsShort(false, "step %s passed in the bundle, and does not fit this host", step.ID)
		}
	}
	// An honest server's TPM may have a password or new firmware by now, so this refutes nothing.
	if theirs.TPM.Required && o.TPM != "" && o.TPM != compare.SameTPM {
		o.fallsShort(true, "the challenge requires a TPM, and %s", cmp.Or(ours.TPM.Why, "another one signed here"))
	}
	o.stopped = stopped
	o.decide(audited, ours.Results.Verdict, stopped)
	return o
}

func isOther(identity compare.Identity) bool {
	return identity == compare.ChangedHardware || identity == compare.OtherHardware
}

// WriteText prints the outcome, with the result last.
func (o Outcome) WriteText(w io.Writer) {
	head := text.Table{
		{"Bundle", o.A.String()}, {"Replay", o.B.String()}, {"Hardware", o.Hardware.String()}, {"Figures", o.Tally()},
	}
	if len(o.Digests) > 0 {
		equal := slices.DeleteFunc(slices.Clone(o.Digests), func(d compare.Digest) bool { return d.A != d.B })
		head.Add("Digests", fmt.Sprintf("%d of %d equal", len(equal), len(o.Digests)))
	}
	if o.UnlikeDigests > 0 {
		head.Add("Not compared", text.Count(o.UnlikeDigests, "digest")+" of another GPU model, driver or image")
	}
	if o.TPM != "" {
		head.Add("TPM", o.TPM.Sentence().String())
	}
	noted(head, o.Notes).Write(w)
	o.WriteChanges(w, "claimed", "here")
	if len(o.Findings) > 0 {
		fmt.Fprintln(w, "\nFindings of the replay")
		report.FindingTable(o.Findings).Write(w)
	}
	unfinished := "the bundle's TPM was not shown to be here"
	if o.stopped {
		unfinished = "the replay was stopped"
	}
	o.write(w, isOther(o.Hardware.Identity), unfinished)
}

// WriteText prints what is taken from the bundle.
func (p *Plan) WriteText(w io.Writer) {
	noted(text.Table{{"Hardware", p.Hardware.String()}, {"Seed", fmt.Sprint(p.Seed)}}, p.Notes).Write(w)
}

func noted(table text.Table, notes []string) text.Table {
	for _, note := range notes {
		table.Add("Note", note)
	}
	return table
}
