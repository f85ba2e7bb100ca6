package run

import (
	"fmt"
	"math"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// numbering places each attempt in its run, and in the time of its session.
type numbering struct {
	// attempts is how many are on disk, or 0 until the session has counted them.
	attempts int
	// began is the start of the session. busyUntil is the end of its latest attempt, in seconds from then.
	began     time.Time
	busyUntil float64
}

// waitUntil gives the seconds since the session's latest attempt.
func (n *numbering) waitUntil(seconds float64) float64 {
	waited := math.Round((seconds-n.busyUntil)*1000) / 1000
	n.busyUntil = seconds
	return max(waited, 0)
}

// BeginAttempt numbers an attempt, and writes the record that remains if the appliance dies during it.
// The number comes from the records on disk, so no death can skip a number or use one twice.
func (j *Journal) BeginAttempt(dir record.AttemptDir, attempt *record.Attempt, started time.Time) error {
	n := &j.numbering
	if n.attempts == 0 {
		n.attempts = record.CountAttempts(j.Names())
	}
	before := *n
	attempt.Sequence, attempt.Waited = n.attempts+1, n.waitUntil(float64(started.Sub(n.began).Milliseconds())/1000)
	if err := j.WriteJSON(dir.Record(), attempt); err != nil {
		*n = before
		return err
	}
	n.attempts++
	return nil
}

// EndAttempt writes the record of an attempt that has its length and exits.
func (j *Journal) EndAttempt(dir record.AttemptDir, attempt record.Attempt) error {
	j.numbering.busyUntil += *attempt.Seconds
	return j.WriteJSON(dir.Record(), attempt)
}

// CloseSession gives the last of the sessions its length, and returns the closing record.
func (j *Journal) CloseSession(sessions []record.Session) *record.Closing {
	last := &sessions[len(sessions)-1]
	last.Seconds = Since(j.numbering.began)
	last.Waited = new(j.numbering.waitUntil(*last.Seconds))
	return &record.Closing{Sessions: len(sessions), Attempts: record.CountAttempts(j.Names())}
}

// checkWhole refuses a journal that has lost attempts. The next session would give their numbers to others.
func (j *Journal) checkWhole(closing *record.Closing) error {
	if held := record.CountAttempts(j.Names()); closing != nil && held < closing.Attempts {
		return j.Unreadable(fmt.Errorf("it had %d attempts when it stopped, and only %d are left", closing.Attempts, held))
	}
	return nil
}
