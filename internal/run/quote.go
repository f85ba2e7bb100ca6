package run

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/tpm"
	"github.com/gpu-acceptance/appliance/internal/progress"
)

// quote has the TPM of the nth fingerprint, if that has one, sign the evidence so far and the run as it is about to be
// saved. It comes before saveRun, so that no crash leaves a session on record without it.
// The error is one of writing the evidence.
func (s *session) quote(n int, host *record.Fingerprint) error {
	facts := tpm.Of(host)
	if lack := facts.Lack(); lack != nil {
		if s.node == nil && n == s.record().Before {
			s.Progress.NoteAs(progress.Routine, "No TPM quote will tie the bundle to this machine: "+lack.String())
		}
		return nil
	}
	var quote tpm.Quote
	statement, err := tpm.Describe(s.folder, s.run, n, s.sum)
	if err == nil {
		quote, err = s.Prober.Quote(context.Background(), facts.Key, statement)
	}
	if err != nil {
		warning := "Warning: the TPM gave no quote: " + err.Error()
		if s.Challenge != nil && s.Challenge.RequireTPM {
			warning += ". The challenge requires it, so this run is INCOMPLETE at best: fix that, and start anew"
		}
		s.Progress.Note(warning)
		quote = tpm.Quote{Why: err.Error()}
	} else if err := s.Write(tpm.StatementMember(n), statement); err != nil {
		return err
	}
	return s.WriteJSON(tpm.QuoteMember(n), quote)
}

// sum gives a member's SHA-256. It syncs the file, since a killed run may not have: a power cut must not change it now.
func (f *folder) sum(member string) (string, error) {
	file, err := os.Open(f.path(member))
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), file.Sync()
}

// checkTPM refuses to start what could not pass for want of a quote. With Force, a resumed run goes on all the same.
func (s *session) checkTPM() error {
	lack := tpm.Of(s.host).Lack()
	if !s.Challenge.RequireTPM || lack == nil || s.Resume && s.Force {
		return nil
	}
	return fmt.Errorf("the challenge requires TPM quotes, and %s. Run as root, with a TPM 2.0 that is turned on in the "+
		"firmware and has no endorsement password, or ask the customer for a challenge without --require-tpm", lack)
}
