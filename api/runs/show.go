package runs

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const hiddenPath = "[path]"

// Show gives a run as a client sees it. Only an operator is told where the server keeps its files.
func (q *Queue) Show(run Run, operator bool) Run {
	if run.Verdict != "" {
		// The store audits again when its limits change, and a run must not keep a PASS that its bundle has lost.
		stored, err := q.cfg.Store.Get(run.Bundle)
		switch {
		case err != nil:
			stored.Caveat = "its bundle is not listed"
		case stored.Reason != "":
			run.Verdict, stored.Caveat = "", "its bundle is "+strings.ToLower(stored.Word())
		case run.Replay == "" || run.Verdict == record.VerdictPass:
			run.Verdict = stored.Verdict
		}
		run.Caveat, run.Covers = text.Join("; ", run.Caveat, stored.Caveat), stored.Covers
	}
	if !operator {
		run.Problem, run.Recovery = q.hidePaths(run.Problem), q.hidePaths(run.Recovery)
		if run.Comparison != nil {
			// It names its two bundles by their files.
			folder, _ := json.Marshal(filepath.Dir(q.cfg.Dir) + string(filepath.Separator))
			run.Comparison = bytes.ReplaceAll(run.Comparison, bytes.TrimSuffix(folder, []byte(`"`)), []byte(`"`))
		}
	}
	return run
}

// ShowEvents is Show for a run's progress.
func (q *Queue) ShowEvents(events []Event, operator bool) []Event {
	if !operator {
		events = slices.Clone(events)
		for i := range events {
			events[i].Message = q.hidePaths(events[i].Message)
		}
	}
	return events
}

var (
	absolutePath = regexp.MustCompile("(^|[\\s\"'`(=])(/[^\\s\"'`]*[^\\s\"'`.,:;)/])")
	devicePath   = regexp.MustCompile(`^/(dev|sys|proc)/`)
)

// hidePaths hides the server's files in a message, and keeps the paths that name hardware.
func (q *Queue) hidePaths(message string) string {
	// The store's own path may hold spaces.
	if folder := filepath.Dir(q.cfg.Dir); strings.Contains(folder, " ") {
		message = strings.ReplaceAll(message, folder, "/store")
	}
	return absolutePath.ReplaceAllStringFunc(message, func(match string) string {
		start := strings.IndexByte(match, '/')
		if devicePath.MatchString(match[start:]) {
			return match
		}
		return match[:start] + hiddenPath
	})
}
