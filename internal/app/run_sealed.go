package app

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/report"
)

// Sealed is a run's bundle. It is whole, whatever else went wrong.
type Sealed struct {
	Path, ID string
	// Verdict is the Assessment's, which is empty after a breach. With no Assessment it is the one that was sealed.
	Verdict record.Verdict
	// Assessment and Report are nil if this machine could not read the bundle again. Unread then says why.
	Assessment *audit.Assessment
	Report     *report.Report
	Unread     error
	// Page is the file of the HTML report. If one was wanted and not written, PageErr says why.
	Page    string
	PageErr error
	Lang    string
	// Resume is the command that runs the unfinished steps, if there are any.
	Resume []string
	// Repair is the command that tests a cluster's failed nodes again, if it has any.
	Repair []string
}

// Breach is a BadEvidence error if the bundle does not pass its own audit, and else nil.
func (s *Sealed) Breach() error {
	if s.Assessment == nil || s.Assessment.Exit != audit.ExitBreach {
		return nil
	}
	return BadEvidence.Errorf("%s is sealed, but does not pass its audit, so its receiver will refuse it", s.Path)
}

func (s *Setup) finish(done execution) *Sealed {
	sealed := &Sealed{Path: s.Bundle, ID: done.ID, Verdict: done.verdict, Lang: *s.request.Lang}
	if done.Resumable {
		sealed.Resume = s.resumeCommand()
	}
	sealed.Unread = s.assess(sealed)
	if s.OnCluster() && s.Replay == nil && sealed.Verdict == record.VerdictFail {
		sealed.Repair = s.repairCommand()
	}
	if sealed.Report != nil && !s.request.NoPage {
		sealed.Page, sealed.PageErr = writePage(sealed, s.Force, done.EarlierIDs)
	}
	return sealed
}

// assess does what `audit FILE` does, so that `run` and `audit` show one verdict.
func (s *Setup) assess(sealed *Sealed) error {
	bundle, err := ReadBundle(sealed.Path, nil, bundles.Open)
	if err != nil {
		return err
	}
	defer bundle.Close()
	if bundle.ID != sealed.ID {
		return fmt.Errorf("%s is no longer the bundle that this run sealed", sealed.Path)
	}
	table, err := s.app.Hardware()
	if err != nil {
		return err
	}
	// The bundle is sealed, so keys that cannot be read only leave its signer unnamed.
	trusted, _ := s.app.Trusted(nil)
	options := audit.Options{Trusted: trusted, Signers: trusted, Hardware: &table, Visit: s.visit}
	assessment, err := assessOwn(bundle, sealed.Path, options)
	if err != nil {
		return err
	}
	sealed.Assessment, sealed.Verdict = assessment, assessment.Verdict
	sealed.Report = report.New(assessment)
	return nil
}

var bundleEnding = regexp.MustCompile(`(?i)(\.tar)?\.\w+$`)

// writePage puts the HTML report beside the bundle. Without force, it replaces only an earlier page of the same run.
func writePage(sealed *Sealed, force bool, earlierIDs []string) (string, error) {
	var page bytes.Buffer
	if err := sealed.Report.Render(&page, report.HTML, sealed.Lang); err != nil {
		return "", err
	}
	path := bundleEnding.ReplaceAllString(sealed.Path, "") + ".html"
	write := atomicfile.WriteNew
	if force || mentions(path, earlierIDs) {
		write = atomicfile.Write
	}
	if err := write(path, page.Bytes(), 0o644); errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s already exists, and is not this run's report", path)
	} else if err != nil {
		return "", err
	}
	return path, nil
}

// mentions reports whether a regular file holds any of the IDs.
func mentions(path string, ids []string) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || len(ids) == 0 {
		return false
	}
	page, _ := os.ReadFile(path)
	return slices.ContainsFunc(ids, func(id string) bool { return bytes.Contains(page, []byte(id)) })
}
