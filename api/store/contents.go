package store

// This file and cluster.go hold all that the store knows of a bundle's insides.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Entry is the summary of a stored bundle.
type Entry struct {
	ID string `json:"id"`
	// Kind and Nodes are set for a cluster bundle. Its Host names the first node, and counts the others.
	Kind  bundles.Kind `json:"kind,omitempty"`
	Nodes int          `json:"nodes,omitempty"`
	// Verdict is the audit's, under the limits that Limits names. Claimed is the bundle's own.
	Verdict record.Verdict `json:"verdict,omitempty"`
	Limits  audit.Limits   `json:"limits,omitempty"`
	// Reason says why a stored bundle has no Verdict now: Pending, Untrusted or Breach. Headline has the detail.
	Reason   string         `json:"reason,omitempty"`
	Headline string         `json:"headline"`
	Claimed  record.Verdict `json:"claimed_verdict"`
	Host     string         `json:"host"`
	Serial   string         `json:"serial,omitempty"`
	Suite    string         `json:"suite"`
	Signer   keys.Signer    `json:"signer"`
	// Decision is the customer's, if one stands. It is never in the index.
	Decision countersign.Decision `json:"decision,omitempty"`
	// Caveat is what the report adds to the verdict, such as "no GPU was tested".
	Caveat string `json:"caveat,omitempty"`
	// Covers says in one line what the verdict covers.
	Covers string `json:"covers,omitempty"`
	// Why has a line for each thing that keeps the bundle from passing.
	Why string `json:"why,omitempty"`
	// Started is by the tested host's clock, and Stored is the time of the file.
	Started time.Time `json:"started"`
	Stored  time.Time `json:"stored"`
	// Continued is when the run was last resumed, repaired or added to, if it ever was.
	Continued time.Time `json:"continued,omitzero"`
	// Replays is the ID of the bundle that this run repeated, if it did.
	Replays string `json:"replays,omitempty"`
	// Size, SHA256 and Compression are those of the file.
	Size        int64               `json:"size"`
	SHA256      string              `json:"sha256"`
	Compression bundles.Compression `json:"compression"`
}

// FileName is the name that the store gives the bundle.
func (e Entry) FileName() string {
	if e.Compression == bundles.Zstd {
		return e.ID + ".tar.zst"
	}
	return e.ID + ".tgz"
}

// Latest is when the last part of the run began. A repair keeps Started, so only this tells before from after.
func (e Entry) Latest() time.Time {
	if e.Continued.IsZero() {
		return e.Started
	}
	return e.Continued
}

// Before reports whether e is the earlier run of the two. A replay follows its original, whatever the clocks say.
func (e Entry) Before(other Entry) bool {
	if e.Replays == other.ID || other.Replays == e.ID {
		return other.Replays == e.ID
	}
	return cmp.Or(e.Latest().Compare(other.Latest()), e.Stored.Compare(other.Stored)) < 0
}

// The index is held in memory, so a bundle may not choose how much of it is taken.
const (
	longestFact = 256
	mostParts   = 2048
)

// open unpacks a file for assess. The error is a *Refusal if the bundle gives no verdict.
func (p *policy) open(file io.ReaderAt, assess func(*bundles.Bundle) (*audit.Assessment, error)) error {
	bundle, err := bundles.Open(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return unreadable(err, p)
	}
	defer bundle.Close()
	assessment, err := assess(bundle)
	if err != nil {
		return unreadable(err, p)
	}
	if assessment.Exit == audit.ExitBreach {
		return refuse(assessment)
	}
	return nil
}

func unreadable(err error, p *policy) error {
	if newer, ok := errors.AsType[*bundles.NewerError](err); ok {
		// Anybody can sign a claim to a newer format, so only a trusted signer's is believed.
		signer := keys.NewSigner(newer.Signer, p.Signers)
		if signer.Trusted {
			return &Refusal{Reason: Newer, Detail: err.Error()}
		}
		result := audit.Damaged(fmt.Errorf("%w; its signer %s is not trusted", err, signer.Fingerprint))
		result.Signer = &signer
		return refuse(result)
	}
	if errors.Is(err, bundles.ErrNewer) || errors.Is(err, challenge.ErrNewer) {
		return &Refusal{Reason: Newer, Detail: err.Error()}
	}
	if errors.Is(err, bundles.ErrDamaged) {
		return refuse(audit.Damaged(err))
	}
	return explain(err)
}

func (s *Store) verify(ctx context.Context, r io.Reader) (*bundles.Info, error) {
	release, err := s.slot(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer release()
	return bundles.Verify(r)
}

// examine verifies and audits a file that is new to the store, and fills in its item.
// An intact bundle that is refused gets only its ID, hash and compression.
func (s *Store) examine(ctx context.Context, file *os.File, p *policy, it *item) error {
	// A first pass writes nothing, so that a stranger's bundle is never unpacked onto the disk.
	sum := sha256.New()
	info, err := s.verify(ctx, io.TeeReader(io.NewSectionReader(file, 0, math.MaxInt64), sum))
	if err != nil {
		return unreadable(err, p)
	}
	it.ID, it.SHA256, it.Compression = info.ID, hex.EncodeToString(sum.Sum(nil)), info.Compression
	if _, trusted := info.SignedBy(p.Signers); !trusted {
		result, err := audit.Assess(&bundles.Bundle{Info: *info}, p.Options)
		if err != nil {
			return err
		}
		return refuse(result)
	}
	for _, member := range info.Members {
		it.Unpacked += member.Size
	}
	if info.Kind == bundles.KindCluster {
		// Its audit takes every core.
		it.Unpacked += large
	}
	release, err := s.slot(ctx, it.Unpacked)
	if err != nil {
		return err
	}
	defer release()
	return p.open(file, func(bundle *bundles.Bundle) (*audit.Assessment, error) {
		a, err := audit.Assess(bundle, p.Options)
		if err == nil && a.Exit != audit.ExitBreach {
			it.describe(a)
		}
		return a, err
	})
}

func (it *item) describe(a *audit.Assessment) {
	it.ID, it.Signer, it.Verdict, it.Limits, it.Claimed = a.ID, *a.Signer, a.Verdict, a.Limits, a.Claimed
	it.Headline, it.Caveat = text.Clip(report.Headline(a), 2*longestFact), report.Caveat(a)
	it.Covers = text.Clip(report.Covers(a), 4*longestFact)
	if a.Verdict != record.VerdictPass {
		it.Why = text.Clip(strings.Join(Why(a), "\n"), 8*longestFact)
	}
	it.Host, it.Serial = text.Clip(a.Host, longestFact), text.Clip(a.Serial, longestFact)
	it.Suite = text.Clip(a.Suite, longestFact)
	if a.Kind == bundles.KindCluster {
		it.describeCluster(a)
		return
	}
	server := a.Servers[0]
	it.describeRun(server.Own.Run.Sessions, nil, server.Own.Run.Replays)
	it.Parts = strings.Join(partLines(server.Host, a.Verdict, a.Results.Parts), "\n")
}

// Why says what keeps a bundle from passing. Where no part is to blame, it gives the worst finding.
func Why(a *audit.Assessment) (lines []string) {
	lines = report.Obstacles(a)
	if len(lines) == 0 && a.Verdict != record.VerdictPass && len(a.Findings) > 0 {
		lines = []string{a.Findings[0].Message}
	}
	for i, line := range lines {
		lines[i] = text.Safe(line)
	}
	return lines
}

func (it *item) describeRun(sessions []record.Session, merges []record.Merge, replays *record.Replayed) {
	var times []time.Time
	for _, session := range sessions {
		times = append(times, session.Started.UTC())
	}
	for _, merge := range merges {
		times = append(times, merge.Time.UTC())
	}
	for i, began := range times {
		switch {
		case i == 0:
			it.Started = began
		case began.After(it.Latest()):
			it.Continued = began
		default:
			// It came later, even if a repair has reset the host's clock.
			it.Continued = it.Latest().Add(time.Millisecond)
		}
	}
	if replays != nil {
		it.Replays = text.Clip(replays.ID, longestFact)
	}
}

// partLines gives a line for each serial, UUID and GUID. A Sighting's Kind, Place and Status follow it, after tabs.
// The server as a whole has the status of its verdict.
func partLines(host *record.Fingerprint, verdict record.Verdict, faults []record.Diagnosis) []string {
	field := func(s string) string { return text.Clip(strings.Join(strings.Fields(s), " "), longestFact) }
	inventory := compare.Inventory(host)
	var lines []string
	for _, kind := range slices.Sorted(maps.Keys(inventory)) {
		for _, part := range inventory[kind] {
			var worst record.Status
			for _, d := range faults {
				same := d.Serial != "" && d.Serial == part.Serial || d.ID != "" && d.ID == part.Place ||
					d.Kind == record.PartPort && strings.HasPrefix(d.ID, part.Place+":") && kind == compare.Adapter
				if same && (worst == "" || d.Status.Rank() > worst.Rank()) {
					worst = d.Status
				}
			}
			switch server := inventory[compare.Server][0]; {
			case part == server && verdict == record.VerdictFail:
				worst = record.Fail
			case part == server && verdict != record.VerdictPass:
				worst = record.Incomplete
			case kind == compare.Board && strings.EqualFold(part.Serial, server.Serial):
				// A board often has the server's serial, and is then taken for the server.
				continue
			}
			for _, serial := range []string{part.Serial, part.UUID} {
				if serial != "" && len(lines) < mostParts {
					lines = append(lines, strings.Join([]string{
						serialKey(field(serial)), kind, field(part.Place), string(worst),
					}, "\t"))
				}
			}
		}
	}
	return lines
}
