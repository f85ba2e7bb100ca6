package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// AmendRequest describes a change to a challenge.
type AmendRequest struct {
	Challenge string
	// Swaps are each OLD=NEW.
	Swaps []string
	// Until or ValidFor, which counts from now, gives the window's new end.
	Until, ValidFor *string
	Reason          string
	// Out is by default the challenge's own file, which loses nothing. Key is by default the one that signed it.
	Out   *string
	Key   string
	Force bool
}

// Amend adds a signed amendment to a challenge's file.
func (a *App) Amend(r AmendRequest) (*ShownChallenge, error) {
	c, err := LoadChallenge(r.Challenge)
	if err != nil {
		return nil, err
	}
	amendment, err := r.amendment(time.Now().UTC().Truncate(time.Second))
	if err != nil {
		return nil, err
	}
	key, err := a.amendingKey(r.Key, c.Signer)
	if err != nil {
		return nil, err
	}
	data, err := c.Amend(amendment, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Challenge, err)
	}
	out := valueOr(r.Out, r.Challenge)
	if err := writeSigned(out, data, r.Force || sameFile(out, r.Challenge)); err != nil {
		return nil, err
	}
	a.note("Send %s to the vendor, who gives it with --challenge in place of the earlier file", out)
	return a.ShowChallenge(out)
}

// loadAmended opens a challenge, and takes the amendments of other copies of it. It gives nil if none is named.
func loadAmended(path *string, amendments []string) (*challenge.Signed, error) {
	switch {
	case path == nil && len(amendments) > 0:
		return nil, errors.New("--amendment changes a challenge: name that with --challenge")
	case path == nil:
		return nil, nil
	}
	c, err := LoadChallenge(*path)
	if err != nil {
		return nil, err
	}
	for _, file := range amendments {
		amended, err := LoadChallenge(file)
		switch {
		case err != nil:
			return nil, fmt.Errorf("--amendment: %w", err)
		case len(amended.Amendments) == 0:
			return nil, fmt.Errorf("%s holds no amendment: give the file that `appliance challenge amend` wrote", file)
		}
		if c, err = challenge.Later(c, amended); err != nil {
			return nil, BadEvidence.Errorf("%s does not amend %s: %w; ask the challenge's signer for the file in force",
				file, *path, err)
		}
	}
	return c, nil
}

func (r AmendRequest) amendment(now time.Time) (a challenge.Amendment, err error) {
	a.Time, a.Reason = now, strings.TrimSpace(r.Reason)
	for _, value := range splitSerials(r.Swaps) {
		swap, err := readSwap(value)
		if err != nil {
			return a, fmt.Errorf("--swap %q: %w", text.Clip(value, 80), err)
		}
		a.Swaps = append(a.Swaps, swap)
	}
	switch {
	case r.Out != nil && *r.Out == "":
		err = errors.New("--out is empty: name a file, or leave it out to amend the challenge's own")
	case r.Until != nil || r.ValidFor != nil:
		a.NotAfter, err = Window{Until: r.Until, ValidFor: r.ValidFor}.end(now)
	case len(a.Swaps) == 0:
		err = errors.New("say what changes: --swap OLD=NEW, or the window's new end with --until or --valid-for")
	}
	return a, err
}

// readSwap reads each side as --serial does, so that a placeholder such as N/A is refused here too.
func readSwap(value string) (challenge.Swap, error) {
	var serials []string
	for side := range strings.SplitSeq(value, "=") {
		read, err := challenge.ParseSerials([]byte(side))
		if err != nil {
			return challenge.Swap{}, err
		}
		serials = append(serials, read.List...)
	}
	if len(serials) != 2 || strings.Count(value, "=") != 1 {
		return challenge.Swap{}, errors.New("give the old part's serial and the new one's, as OLD=NEW")
	}
	return challenge.Swap{Old: serials[0], New: serials[1]}, nil
}

// amendingKey finds the challenge's key among the user's own, unless one is named.
func (a *App) amendingKey(name string, signer keys.Public) (keys.Private, error) {
	if name != "" {
		return a.signingKey(name)
	}
	store, err := a.KeyStore()
	if err != nil {
		return keys.Private{}, err
	}
	all, err := store.List()
	if err != nil {
		return keys.Private{}, err
	}
	i := slices.IndexFunc(all, func(e keys.Entry) bool { return e.Private && e.Fingerprint == signer.Fingerprint() })
	if i < 0 {
		return keys.Private{}, fmt.Errorf("only the key that signed the challenge, %s, can amend it, "+
			"and it is not among your keys: ask its owner, or name its file with --key", signer.Fingerprint())
	}
	return a.signingKey(all[i].Name)
}
