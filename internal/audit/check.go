package audit

import (
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Status is the outcome of a check.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Unchecked means that an earlier check left nothing to go on.
	Unchecked Status = "unchecked"
	// Incomplete evidence may well be honest, but is not all that was ordered.
	Incomplete Status = "incomplete"
	Breached   Status = "breach"
)

// The checks, in the order in which they are made.
const (
	Integrity     = "integrity"
	Signer        = "signer"
	Order         = "order"
	Recomputation = "recomputation"
	Plausibility  = "plausibility"
)

// Check is one line of an audit, with what it found.
type Check struct {
	Name    string   `json:"name"`
	Status  Status   `json:"status"`
	Summary string   `json:"summary"`
	Remarks []Remark `json:"remarks,omitempty"`
}

// Remark is one thing that a check found. With the status OK it is for information.
type Remark struct {
	Status Status `json:"status"`
	// Code is a stable word for programs, such as "step-missing".
	Code    string `json:"code"`
	Message string `json:"message"`
	// Phrase is Message in a form that can be translated.
	Phrase *record.Phrase `json:"-"`
}

// A bundle chooses how many remarks there are, so their number for each code and their length are bounded.
const (
	mostRemarks   = 100
	longestRemark = 600
)

func (c *Check) remark(status Status, code, format string, args ...any) {
	if status == Breached || status == Incomplete && c.Status != Breached {
		c.Status, c.Summary = status, ""
	}
	phrase := record.Say(format, args...)
	remark, same := Remark{status, code, text.Clip(phrase.String(), longestRemark), phrase}, 0
	for _, earlier := range c.Remarks {
		if earlier.Status == status && earlier.Code == code && earlier.Message == remark.Message {
			return
		} else if earlier.Code == code {
			same++
		}
	}
	if same < mostRemarks {
		c.Remarks = append(c.Remarks, remark)
	}
}

func (c *Check) breach(code, format string, args ...any) { c.remark(Breached, code, format, args...) }

// finish marks the check as made. The summary is for one that found nothing wrong.
func (c *Check) finish(format string, args ...any) {
	if c.Status == Unchecked {
		c.Status, c.Summary = OK, fmt.Sprintf(format, args...)
	}
}
