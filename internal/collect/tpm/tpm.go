// Package tpm names a host's TPM 2.0 by a key that only that TPM can make, and takes and checks quotes with that key.
// docs/reference/tpm.md says what they prove.
package tpm

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"errors"
	"io/fs"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

//go:embed zh.json
var chinese string

// Kind is the noun of the part.
const Kind = "TPM"

const (
	name = "tpm"
	// The raw outputs: a TPM2B_PUBLIC, and an X.509 certificate as the TPM stores it.
	keyOutput, certificateOutput = "key", "ek-certificate"
)

// The failures that are the TPM's own.
const (
	failureOld      collect.Failure = "tpm-1.2"
	failurePassword collect.Failure = "password"
	failureSilent   collect.Failure = "no-answer"
)

// Source lists the TPM as a part, whose serial is the ID of its key.
func Source() collect.Source {
	return collect.Source{
		Name: name, Since: 3, Capture: capture, Read: read, Parts: parts, Chinese: chinese,
		Applies: func(f *record.Fingerprint) bool { return f.Facts[name] != nil },
	}
}

// Facts are those of a TPM that is there.
type Facts struct {
	// Key is the public half of the key that signs its quotes. Without one, Failure and Why say what went wrong.
	Key     []byte          `json:"key,omitempty"`
	Failure collect.Failure `json:"failure,omitempty"`
	Why     string          `json:"why,omitempty"`
	// Certificate is true if the raw output has its EK certificate, which nothing checks.
	Certificate bool `json:"ek_certificate,omitempty"`
}

// Of gives the facts of a host's TPM, which are empty if it has none.
func Of(f *record.Fingerprint) Facts {
	if f.Facts[name] != nil {
		if facts := collect.Facts[Facts](f, name); facts != nil {
			return *facts
		}
	}
	return Facts{Failure: collect.FailureAbsent}
}

// ID is the first half of the key's name, as the TPM works that out. It is empty without a key.
func (f Facts) ID() string {
	const sizeField = 2
	if len(f.Key) <= sizeField {
		return ""
	}
	sum := sha256.Sum256(f.Key[sizeField:])
	return hex.EncodeToString(sum[:16])
}

// Lack says why there is no key. It is nil if there is one.
func (f Facts) Lack() *record.Phrase {
	switch {
	case f.ID() != "":
		return nil
	case f.Failure == collect.FailureAbsent:
		return record.Say("the host has no TPM 2.0, or its firmware has turned it off")
	case f.Failure == collect.FailureDenied:
		return record.Say("only root or the group tss may open the TPM")
	case f.Failure == failureOld:
		return record.Say("the host's TPM is of version 1.2")
	case f.Failure == failurePassword:
		return record.Say("the TPM's owner has set an endorsement password")
	case f.Failure == failureSilent:
		return record.Say("the TPM did not answer in time")
	}
	return record.Say("the TPM could not be used: %s", collect.OneLine(f.Why))
}

func capture(ctx context.Context, m *collect.Machine, _ *record.Fingerprint) collect.Raw {
	const class = "sys/class/tpm/tpm0"
	raw, err := use(ctx, m, func(d *device) (collect.Raw, error) {
		key, err := d.publicKey()
		if err != nil {
			return nil, err
		}
		raw := collect.Raw{keyOutput: {Text: string(key)}}
		if certificate := d.certificate(); len(certificate) > 0 {
			raw[certificateOutput] = collect.Output{Text: string(certificate)}
		}
		return raw, nil
	})
	if err == nil {
		return raw
	}
	out := collect.NewOutput("", err)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && !m.Exists(class):
		return nil
	// Kernels before 5.6 do not give the version, and have "caps" for a TPM 1.2 alone.
	case absent && (m.Text(class, "tpm_version_major") == "1" || m.Exists(class, "device/caps")):
		out.Failure = failureOld
	case absent:
		out.Failure = collect.FailureError
	case errors.Is(err, errPassword):
		out.Failure = failurePassword
	case errors.As(err, new(collect.Overdue)):
		out.Failure = failureSilent
	}
	return collect.Raw{keyOutput: out}
}

func read(raw collect.Raw, f *record.Fingerprint) {
	out, there := raw[keyOutput]
	if !there {
		return
	}
	facts := Facts{Failure: out.Failure, Why: out.Why, Certificate: raw[certificateOutput].Text != ""}
	if out.Failure == "" {
		facts.Key = []byte(out.Text)
	}
	if lack := facts.Lack(); lack != nil {
		collect.AddGaps(f, record.Gap{What: name, Why: lack.String()})
	}
	collect.SetFacts(f, name, facts)
}

func parts(f *record.Fingerprint) []collect.Part {
	id := Of(f).ID()
	if id == "" {
		return nil
	}
	return []collect.Part{{Kind: Kind, Label: record.PartComponent, ID: "tpm0", Number: "0", Model: "TPM 2.0", Serial: id}}
}
