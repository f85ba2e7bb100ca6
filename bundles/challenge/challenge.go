// Package challenge writes and reads a customer's signed order for a run.
// docs/reference/challenge.md describes the file.
package challenge

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/internal/signed"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

var (
	// ErrDamaged marks bytes that are not a challenge as its signer made it.
	ErrDamaged = errors.New("the challenge is damaged")
	// ErrNewer marks a validly signed challenge that needs a later release.
	ErrNewer = errors.New("the challenge is newer than this release")

	hex256     = regexp.MustCompile(`^[0-9a-f]{64}$`)
	ociDigest  = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	plainWord  = regexp.MustCompile(`^[a-z0-9][a-z0-9._/-]{0,127}$`)
	folderPath = regexp.MustCompile(`^/[^:\x00-\x1f]*$`)
)

// Challenge is what the customer orders.
type Challenge struct {
	// Nonce is 32 random bytes in hex.
	Nonce string `json:"nonce"`
	// The run must lie between NotBefore and NotAfter.
	NotBefore time.Time `json:"not_before"`
	NotAfter  time.Time `json:"not_after"`
	// Suite is resolved YAML with the customer's retries and whole hardware
	// table. A run records it with the rows of its own host alone.
	Suite string `json:"suite"`
	// Images holds, by name, the only images that may run beside "host", which is the appliance's own binary.
	Images map[string]Image `json:"images,omitempty"`
	// Binaries, if there are any, are the SHA-256 of the only appliance binaries that may run it.
	Binaries []string `json:"binaries,omitempty"`
	// Serials must all be found on the server.
	Serials []string `json:"serials,omitempty"`
	// RequireTPM keeps evidence from passing unless a TPM quoted the start and the end of each session.
	RequireTPM bool `json:"require_tpm,omitempty"`
	// Evidence with older revisions than these cannot pass.
	Revisions record.Revisions `json:"revisions,omitzero"`
}

// Image is a name's entry in the customer's lock.
type Image struct {
	// Platforms maps a platform such as "linux/amd64" to the digest of a manifest.
	Platforms map[string]string `json:"platforms"`
	// How, Reference, Index and Driver are as in a lock.
	How       string `json:"how,omitempty"`
	Reference string `json:"reference,omitempty"`
	Index     string `json:"index,omitempty"`
	Driver    string `json:"driver,omitempty"`
	// Path lists the folders, beyond its own PATH, that hold its programs.
	Path []string `json:"path,omitempty"`
}

// Signed is a challenge whose signature is good.
type Signed struct {
	// Challenge has the terms in force: its Serials and NotAfter are as the Amendments left them.
	Challenge
	// Amendments are in the order in which they were signed.
	Amendments []SignedAmendment
	// ID is the SHA-256 of the signed payload. Line endings, encodings and amendments do not change it.
	ID string
	// Signer comes from the file itself, and proves nothing until it is known.
	Signer keys.Public
	// File is the bytes that were opened, with the amendments.
	File []byte
}

func kind() signed.Kind[Challenge] {
	return signed.Kind[Challenge]{
		Name: "challenge", Format: 2, Damaged: ErrDamaged, Newer: ErrNewer, Check: (*Challenge).check,
		Migrate: func(c *Challenge) { c.Revisions = bundles.FirstRevisions() },
	}
}

// NewNonce returns a fresh nonce.
func NewNonce() string {
	var nonce [32]byte
	_, _ = rand.Read(nonce[:])
	return hex.EncodeToString(nonce[:])
}

// Sign returns the challenge's file.
func Sign(c Challenge, key keys.Private) ([]byte, error) { return kind().Sign(c, key) }

// Open checks a challenge's file, and applies the amendments in it.
// The error wraps ErrDamaged or ErrNewer, or neither for another kind of file.
func Open(data []byte) (*Signed, error) {
	envelopes := signed.Split(data)
	file, err := kind().Open(envelopes[0])
	if err != nil {
		return nil, err
	}
	s := &Signed{Challenge: file.Content, ID: file.ID, Signer: file.Signer, File: data}
	for i, envelope := range envelopes[1:] {
		if err := s.follow(envelope); err != nil {
			return nil, fmt.Errorf("amendment %d: %w", i+1, err)
		}
	}
	return s, nil
}

// Seed is what feeds our own programs in a run that answers the challenge.
func (c Challenge) Seed() uint64 {
	sum := sha256.Sum256([]byte("appliance seed " + c.Nonce))
	return binary.BigEndian.Uint64(sum[:])
}

func (c *Challenge) check() error {
	switch {
	case !hex256.MatchString(c.Nonce):
		return errors.New("the nonce is not 32 bytes in lower-case hex")
	case c.NotBefore.IsZero() || !c.NotAfter.After(c.NotBefore):
		return fmt.Errorf("the window, %s, is empty", c.Window())
	case c.Revisions.Rules < 1:
		return errors.New("it names no revision of the rules")
	case c.Suite == "":
		return errors.New("there is no suite")
	case slices.ContainsFunc(c.Binaries, func(sum string) bool { return !hex256.MatchString(sum) }):
		return errors.New("a binary has no SHA-256 in lower-case hex")
	}
	for name, image := range c.Images {
		if !plainWord.MatchString(name) || !image.valid() {
			return fmt.Errorf("image %+q needs a plain name, a digest for each platform, and absolute folders",
				text.Clip(name, 64))
		}
	}
	for _, serial := range c.Serials {
		if err := checkSerial(serial); err != nil {
			return err
		}
	}
	return nil
}

func (i Image) valid() bool {
	for platform, digest := range i.Platforms {
		if !plainWord.MatchString(platform) || !ociDigest.MatchString(digest) {
			return false
		}
	}
	return len(i.Platforms) > 0 && !slices.ContainsFunc(i.Path, func(dir string) bool {
		return !folderPath.MatchString(dir)
	})
}
