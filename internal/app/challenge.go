package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// ChallengeRequest describes the customer's order for one run.
type ChallengeRequest struct {
	// Suite is by default the kit's, or else the default suite.
	Suite  *string
	Limits Limits
	// The pins come from the Kit, or else from the lock of Sources.
	// With no platform there, all of the lock's are pinned.
	Sources Sources
	Kit     KitChoice
	// Without names hardware that the server lacks.
	// Binaries are the files of the appliances that may run the challenge.
	Without, Binaries    []string
	Serials, SerialFiles []string
	// SerialColumns name the columns to read, where the files are tables.
	SerialColumns []string
	Window        Window
	RequireTPM    bool
	// Out is the file to write, signed with Key.
	Out, Key string
	Force    bool
}

// ShownChallenge is a challenge whose signature has been checked.
type ShownChallenge struct {
	Path   string      `json:"path"`
	ID     string      `json:"id"`
	Signer keys.Signer `json:"signer"`
	// Challenge has the terms in force after the Amendments.
	challenge.Challenge
	Amendments []challenge.SignedAmendment `json:"amendments,omitempty"`
}

// Challenge writes a signed order with a fresh nonce. It needs no engine and no network.
func (a *App) Challenge(ctx context.Context, r ChallengeRequest) (*ShownChallenge, error) {
	c := challenge.Challenge{Nonce: challenge.NewNonce(), Revisions: revision.Today(), RequireTPM: r.RequireTPM}
	if err := r.Window.set(&c, time.Now()); err != nil {
		return nil, err
	}
	var err error
	if c.Serials, err = a.readSerials(r); err != nil {
		return nil, err
	}
	pins, err := a.openPins(ctx, r)
	if err != nil {
		return nil, err
	}
	suite, err := a.orderedSuite(pins.suite, r.Limits)
	if err != nil {
		return nil, err
	}
	if err := suite.CheckAcross(); err != nil {
		return nil, err
	}
	c.Suite = string(suite.Resolved())
	if err := pins.set(&c, suite); err != nil {
		return nil, err
	}
	key, err := a.signingKey(r.Key)
	if err != nil {
		return nil, err
	}
	data, err := challenge.Sign(c, key)
	if err != nil {
		return nil, err
	}
	if err := writeSigned(r.Out, data, r.Force); err != nil {
		return nil, err
	}
	return a.ShowChallenge(r.Out)
}

// ShowChallenge opens a challenge, and finds its signer among the user's trusted keys.
func (a *App) ShowChallenge(path string) (*ShownChallenge, error) {
	c, err := LoadChallenge(path)
	if err != nil {
		return nil, err
	}
	trusted, err := a.Trusted(nil)
	if err != nil {
		return nil, err
	}
	return &ShownChallenge{path, c.ID, keys.NewSigner(c.Signer, trusted), c.Challenge, c.Amendments}, nil
}

// orderedSuite writes into the suite all that its limits depend on: the baseline, the hardware table and the retries.
func (a *App) orderedSuite(suite *plan.Suite, limits Limits) (*plan.Suite, error) {
	table, err := a.Hardware()
	if err != nil {
		return nil, err
	}
	baseline, err := a.baseline(limits, suite)
	if err != nil {
		return nil, err
	}
	if baseline != nil {
		if suite, err = suite.WithBaseline(baseline); err != nil {
			return nil, err
		}
	}
	return suite.Ordered(table, limits.Retries)
}

// splitSerials divides the values of --serial. They are lists, and never tables with a column to choose.
// A value with no serial in it stays, and is refused.
func splitSerials(values []string) (serials []string) {
	for _, value := range values {
		pieces := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(",;\t", r) })
		pieces = slices.DeleteFunc(pieces, func(piece string) bool { return strings.TrimSpace(piece) == "" })
		if len(pieces) == 0 {
			pieces = []string{value}
		}
		serials = append(serials, pieces...)
	}
	return serials
}

func (a *App) readSerials(r ChallengeRequest) (all []string, err error) {
	if len(r.SerialColumns) > 0 && len(r.SerialFiles) == 0 {
		return nil, errors.New("--serials-column goes with --serials: add that, or leave it out")
	}
	for _, serial := range splitSerials(r.Serials) {
		serials, err := challenge.ParseSerials([]byte(serial))
		if err != nil {
			return nil, fmt.Errorf("--serial: %w", err)
		}
		all = append(all, serials.List...)
	}
	for _, path := range r.SerialFiles {
		data, err := readSmallFile(path)
		if err != nil {
			return nil, err
		}
		if len(data) > manifests.MaxFileBytes {
			return nil, fmt.Errorf("%s is over the limit of 1 MiB", path)
		}
		serials, err := challenge.ParseSerials(data, r.SerialColumns...)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		a.Progress.Note(fmt.Sprintf("%s: read %s%s", path, text.Count(len(serials.List), "serial"), serials.Columns))
		all = append(all, serials.List...)
	}
	return all, nil
}
