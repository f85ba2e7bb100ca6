package app

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Trusted gives the one key in the file pubkey if that was given, and else the user's trusted keys.
func (a *App) Trusted(pubkey *string) ([]keys.Trusted, error) {
	if pubkey != nil {
		key, err := keys.LoadPublic(*pubkey)
		return []keys.Trusted{{Name: *pubkey, Key: key}}, err
	}
	store, err := a.KeyStore()
	if err != nil {
		return nil, err
	}
	return store.Trusted()
}

// ReadBundle gives a bundle's file to read, which is bundles.Verify or bundles.Open.
// A damaged bundle is BadEvidence. The caller decides whether it trusts the signer.
func ReadBundle[T any](path string, trusted []keys.Trusted, read func(io.Reader) (*T, error)) (*T, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	bundle, err := read(file)
	if err == nil {
		return bundle, nil
	}
	err = fmt.Errorf("%s: %w", path, err)
	// Anybody can sign a claim to a newer format, so only a trusted signer's is believed.
	if newer, ok := errors.AsType[*bundles.NewerError](err); ok && !keys.NewSigner(newer.Signer, trusted).Trusted {
		return nil, BadEvidence.Errorf("%w; its signer %s is not trusted", err, newer.Signer.Fingerprint())
	}
	if errors.Is(err, bundles.ErrDamaged) {
		return nil, &Error{BadEvidence, err}
	}
	return nil, err
}

// Distrust is the error for an intact bundle whose signer is not trusted.
func Distrust(path string, signer keys.Signer, pubkey *string) error {
	if pubkey != nil {
		return BadEvidence.Errorf("%s is intact, but was signed by %s, which is not the key in %s",
			path, signer.Fingerprint, *pubkey)
	}
	return BadEvidence.Errorf("%s is intact, signer not yet trusted. "+
		"If the vendor confirms this fingerprint by another route, run: "+
		"appliance keys trust --from-bundle %s --fingerprint %s --name vendor --role vendor",
		path, text.ShellWord(path), signer.Fingerprint)
}

// otherSigner is the error for a kit or a challenge that the key in the file pubkey did not sign.
func otherSigner(path string, signer keys.Signer, pubkey string) error {
	return BadEvidence.Errorf("%s was signed by %s, which is not the key in %s", path, signer.Fingerprint, pubkey)
}

// LoadChallenge opens a challenge's file and checks its signature. A damaged one is BadEvidence.
func LoadChallenge(path string) (*challenge.Signed, error) {
	if path == "" {
		return nil, errors.New("name the challenge's file")
	}
	return loadSigned(path, challenge.Open, challenge.ErrDamaged)
}
