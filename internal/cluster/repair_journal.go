package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// repairNumber is as in record.Series. Only a repair's journal has repairs, and the last is its own.
func (j *journal) repairNumber() int { return len(j.Cluster.Repairs) }

// repair is nil unless the run is one.
func (j *journal) repair() *record.Repair {
	if n := j.repairNumber(); n > 0 {
		return &j.Cluster.Repairs[n-1]
	}
	return nil
}

func (j *journal) runID() string { return j.Cluster.RunID(j.repairNumber()) }

// startRepair begins from a delivery's records, on that delivery's terms.
func (j *journal) startRepair(from *Repair) error {
	ev := from.Evidence
	switch {
	case len(ev.Cluster.Sessions) == 0:
		return errors.New("its nodes were tested apart: test the repaired one alone too, and use `appliance merge`")
	case ev.Cluster.Replays != nil:
		return errors.New("it is a replay, which cannot be repaired: replay the vendor's repaired bundle")
	}
	if err := j.takeChallenge(ev); err != nil {
		return err
	}
	if j.Suite = nil; j.Challenge == nil {
		j.Suite = ev.Suite
	}
	started, err := j.Start()
	if err != nil {
		return err
	}
	// A second decoding leaves the evidence as it was audited.
	if err := ev.ReadJSON(record.ClusterMember, &j.Cluster); err != nil {
		return err
	}
	bundles.MigrateCluster(&j.Cluster)
	j.Hardware = j.Hardware.With(ev.Suite.Hardware)
	j.from, j.needs, j.Cluster.Options.Only = ev, from.Summary.Needs(), nil
	for _, node := range from.Nodes {
		if node.Verdict != record.VerdictPass {
			j.needs.Retest[node.Name] = node.Why
		}
	}
	j.Cluster.Repairs = append(j.Cluster.Repairs,
		record.Repair{From: from.ID, Run: started.ID, Session: len(j.Cluster.Sessions) + 1})
	return nil
}

// takeChallenge goes on under the delivery's challenge, with the amendments of the copy that was given.
func (j *journal) takeChallenge(ev *evidence.Delivery) error {
	file, err := ev.Read(bundles.ChallengeMember, evidence.MaxRecord)
	switch none := errors.Is(err, fs.ErrNotExist); {
	case none && j.Challenge != nil:
		return errors.New("the delivery answers no challenge: leave out --challenge, or test all of it anew")
	case none:
		return nil
	case err != nil:
		return err
	}
	answered, err := challenge.Open([]byte(file))
	if err != nil {
		return err
	}
	if j.Challenge, err = challenge.Later(answered, cmp.Or(j.Challenge, answered)); err != nil {
		return fmt.Errorf("%w. The delivery answers the first: give that, or leave out --challenge", err)
	}
	return nil
}

// resumeRepair holds a resumed run to the delivery that --repair names, if it names one.
func (j *journal) resumeRepair(from *Repair) error {
	repair := j.repair()
	switch {
	case from != nil && (repair == nil || repair.From != from.ID):
		return errors.New("the unfinished run is no repair of this bundle: leave out --resume to start one")
	case repair == nil:
		return nil
	case len(j.Only) > 0:
		return errors.New("a repair runs the whole suite: leave out --only")
	}
	data, err := os.ReadFile(j.file(repairFile))
	if err == nil {
		err = json.Unmarshal(data, &j.needs)
	}
	if err != nil {
		return j.Unreadable(err)
	}
	return nil
}

// beginRepair copies the delivery's evidence in, so that --resume needs only the journal.
func (j *journal) beginRepair() error {
	if j.from != nil {
		rewritten := []string{
			record.ClusterMember, record.ResultsMember, bundles.ChallengeMember, bundles.SignerMember,
		}
		for _, m := range j.from.Listed {
			if !slices.Contains(rewritten, m.Name) {
				if err := j.copyIn(m.Name); err != nil {
					return err
				}
			}
		}
		j.from = nil
	}
	data, err := json.Marshal(j.needs)
	if err != nil {
		return err
	}
	return atomicfile.Write(j.file(repairFile), data, 0o600)
}

func (j *journal) copyIn(member string) error {
	content, err := j.from.Reader(member)
	if err != nil {
		return err
	}
	defer content.Close()
	path, err := j.MakePath(member)
	if err != nil {
		return err
	}
	file, err := atomicfile.Create(path, 0o600)
	if err != nil {
		return err
	}
	defer file.Discard()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return file.Commit(true)
}

// open reads a member. Until a new repair has begun, its members are still in the delivery's bundle.
func (j *journal) open(member string) (io.ReadCloser, error) {
	if j.from != nil {
		return j.from.Reader(member)
	}
	return j.Members().Open(member)
}
