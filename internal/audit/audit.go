// Package audit is the one path from a bundle to its verdict. It does not take the signer's word: it plans the steps
// again, grades the raw output again, and holds both against what the reader ordered and what the bundle claims.
package audit

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Options hold all that comes from the reader, and not from the bundle.
type Options struct {
	// Trusted are the keys that the reader knows. Signers, unless nil, are the only ones that may sign the bundle.
	Trusted, Signers []keys.Trusted
	// Challenge is the reader's own copy, which the bundle must answer. It may be nil.
	Challenge *challenge.Signed
	// Suite, unless nil, decides the limits, even beside a challenge.
	Suite *plan.Suite
	// Hardware is the reader's table. Nil means the built-in one.
	Hardware *manifests.Hardware
	// One of the Countersignatures must count for each role in Require.
	Countersignatures []*countersign.Signed
	Require           []keys.Role
	// Unread says why files that lie among the countersignatures could not be read.
	Unread []string

	// Visit, unless nil, sees each server while its bundle is open, so that nobody has to unpack a cluster again.
	// Several calls run at once, and a breach may still be found afterwards. i is the index in Assessment.Servers.
	Visit func(i int, server *Server)
}

// Damaged is the assessment of a file that bundles.Open refused.
func Damaged(err error) *Assessment {
	a := newAssessment()
	a.Check(Integrity).breach("damaged", "%v", err)
	return a.conclude()
}

// Assess gives the assessment of a bundle, of a server or a cluster. What is wrong with the bundle is a breach,
// and no error. An error says that this release is too old for it (bundles.ErrNewer), or that this machine failed.
func Assess(bundle *bundles.Bundle, o Options) (*Assessment, error) {
	if o.Signers == nil {
		o.Signers = o.Trusted
	}
	if o.Hardware == nil {
		table, err := manifests.BuiltInHardware()
		if err != nil {
			return nil, err
		}
		o.Hardware = &table
	}
	x := &examination{Assessment: newAssessment(), options: o, shared: &shared{}}
	if bundle.Kind == bundles.KindCluster {
		x.Kind = bundle.Kind
		return x.examine(bundle, x.examineCluster)
	}
	return x.examine(bundle, x.examineAlone)
}

// examination is the audit of one bundle, while it is being made. A cluster has one more for each of its nodes.
type examination struct {
	*Assessment
	options Options
	shared  *shared

	// answered is the challenge that the bundle is held to, or nil.
	answered *challenge.Signed
	// revisions are the oldest that made the bundle.
	revisions record.Revisions
	// testedPortsAcross is true if a step between nodes used an RDMA port.
	testedPortsAcross bool
	// added are the findings that only an audit can make. They count towards the verdict.
	added []record.Finding
}

// examine makes the checks that both kinds of bundle have, around those that read the evidence.
func (x *examination) examine(bundle *bundles.Bundle, read func(*bundles.Bundle) error) (*Assessment, error) {
	x.ID = bundle.ID
	// Nothing that a stranger signed is parsed.
	if x.checkSigner(bundle.Signer) {
		err := x.findChallenge(bundle)
		if err == nil {
			err = read(bundle)
		}
		if x.isOurs(err) {
			return nil, err
		} else if err != nil {
			x.Check(Integrity).breach("unreadable",
				"it is as its signer sealed it, but its evidence cannot be read: %v", err)
		}
	}
	if x.Kind == bundles.KindCluster {
		x.TPM = tpmOfCluster(x.Servers, len(x.Nodes))
	}
	x.Check(Integrity).finish("%s, each as it was signed", text.Count(len(bundle.Members), "member"))
	return x.conclude(), nil
}

// isOurs reports whether an error is the fault of this release or this machine, and so accuses nobody.
func (x *examination) isOurs(err error) bool {
	// Anybody can sign a claim to a newer format, so only a trusted signer's is believed.
	if newer, ok := errors.AsType[*bundles.NewerError](err); ok {
		return keys.NewSigner(newer.Signer, x.options.Signers).Trusted
	}
	_, ofDisk := errors.AsType[*fs.PathError](err)
	return ofDisk || errors.Is(err, bundles.ErrNewer) || errors.Is(err, challenge.ErrNewer)
}

// checkSigner reports whether the signer is trusted.
func (x *examination) checkSigner(key keys.Public) bool {
	check, o := x.Check(Signer), x.options
	x.Signer = new(keys.NewSigner(key, o.Signers))
	if !x.Signer.Trusted {
		check.breach("signer-untrusted", "it was signed by %s, which is not a trusted key", x.Signer.Fingerprint)
	}
	x.checkCountersignatures()
	check.finish("%s", x.Signer)
	return x.Signer.Trusted
}

// shortfall records what accuses nobody, but keeps the bundle from passing.
func (x *examination) shortfall(check, code, format string, args ...any) {
	x.Check(check).remark(Incomplete, code, format, args...)
	f := record.NewFinding(record.Incomplete, code, format, args...)
	f.Message = text.Clip(f.Message, longestRemark)
	if len(x.added) < mostRemarks {
		x.added = record.AddOnce(x.added, f)
	}
}

// keepFaults adds the failures, such as wrong results, of steps that the reader's suite did not grade.
// It leaves out missed limits, since those limits were the vendor's alone.
func (x *examination) keepFaults(found []record.Finding, graded func(step string) bool) {
	for _, f := range found {
		if f.Status == record.Fail && f.Check == nil && f.Step != "" && !graded(f.Step) {
			x.added = append(x.added, f)
		}
	}
}

// decide sets the results that give the verdict. more go last, since the parts hold indexes into the other findings.
func (x *examination) decide(results record.Results, more []record.Finding) {
	results.Findings = slices.Concat(results.Findings, more)
	sorted := slices.Clone(results.Findings)
	results.Verdict = grade.Judge(sorted)
	x.Results = results
	x.Findings = slices.DeleteFunc(sorted, func(f record.Finding) bool { return f.Status.Rank() < record.Warn.Rank() })
}

// finishOrder closes the check of the order. what counts the things that were checked.
func (x *examination) finishOrder(what string) {
	check, c := x.Check(Order), x.answered
	switch {
	case c != nil && len(c.Serials) == 0:
		check.finish("%s with the seed and images of challenge %.12s, within %s; "+
			"it names no serial, so any server can answer it",
			what, c.ID, c.Window())
	case c != nil:
		check.finish("%s with the seed, images and serials of challenge %.12s, within %s", what, c.ID, c.Window())
	case x.Limits == OfSuite:
		check.finish("%s as your suite plans them; with no challenge, nothing shows when or on which server", what)
	default:
		check.finish("%s as the vendor's suite plans them; with no challenge, nothing shows when or on which server",
			what)
	}
}
