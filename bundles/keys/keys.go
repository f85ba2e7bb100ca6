// Package keys holds the keys that sign bundles, and the public keys that a
// user trusts. docs/reference/keys.md describes the files.
package keys

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

// The algorithms.
const (
	Ed25519 = "ed25519"
	P256    = "p256"
)

const supported = "use an Ed25519 or ECDSA P-256 key"

// Public is a public key. The zero value equals no key and verifies nothing.
type Public struct {
	key         crypto.PublicKey
	der         []byte
	algorithm   string
	fingerprint string
}

func newPublic(key crypto.PublicKey) (Public, error) {
	p := Public{key: key}
	switch key := key.(type) {
	case ed25519.PublicKey:
		p.algorithm = Ed25519
	case *ecdsa.PublicKey:
		if key.Curve != elliptic.P256() {
			return Public{}, fmt.Errorf("the curve %s is not supported; %s", key.Params().Name, supported)
		}
		p.algorithm = P256
	case *rsa.PublicKey:
		return Public{}, errors.New("RSA keys are not supported; " + supported)
	default:
		return Public{}, errors.New("this kind of key is not supported; " + supported)
	}
	var err error
	if p.der, err = x509.MarshalPKIXPublicKey(key); err != nil {
		return Public{}, err
	}
	if p.fingerprint, err = dsse.SHA256KeyID(key); err != nil {
		return Public{}, err
	}
	return p, nil
}

// Algorithm is Ed25519 or P256.
func (p Public) Algorithm() string { return p.algorithm }

// Fingerprint is the key's name in OpenSSH's form, "SHA256:" and 43 characters.
func (p Public) Fingerprint() string { return p.fingerprint }

// HasFingerprint compares with a whole fingerprint as a person passes it on:
// spaces, padding and the "SHA256:" do not matter.
func (p Public) HasFingerprint(told string) bool {
	const prefix = "SHA256:"
	told = strings.TrimRight(strings.Join(strings.Fields(told), ""), "=")
	if len(told) >= len(prefix) && strings.EqualFold(told[:len(prefix)], prefix) {
		told = told[len(prefix):]
	}
	return prefix+told == p.fingerprint
}

// PEM gives the key as a PKIX "PUBLIC KEY" block.
func (p Public) PEM() []byte { return pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: p.der}) }

// Equal reports whether both are the same key.
func (p Public) Equal(other Public) bool { return p.key != nil && bytes.Equal(p.der, other.der) }

// Verify reports whether signature is this key's over message, in the one form that Sign gives.
func (p Public) Verify(message, signature []byte) bool {
	switch key := p.key.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(key, message, signature)
	case *ecdsa.PublicKey:
		digest := sha256.Sum256(message)
		if !ecdsa.VerifyASN1(key, digest[:], signature) {
			return false
		}
		low, err := lowS(signature)
		return err == nil && bytes.Equal(low, signature)
	}
	return false
}

// lowS picks the smaller of s and n-s. Both verify, so without this rule
// anybody could make a second valid ECDSA signature from the first.
func lowS(signature []byte) ([]byte, error) {
	var pair struct{ R, S *big.Int }
	if _, err := asn1.Unmarshal(signature, &pair); err != nil {
		return nil, err
	}
	if twin := new(big.Int).Sub(elliptic.P256().Params().N, pair.S); twin.Cmp(pair.S) < 0 {
		pair.S = twin
	}
	return asn1.Marshal(pair)
}

// Private is a signing key.
type Private struct {
	signer crypto.Signer
	public Public
}

// Generate makes a key. An empty algorithm means Ed25519.
func Generate(algorithm string) (Private, error) {
	var key any
	var err error
	switch strings.ToLower(strings.TrimSpace(algorithm)) {
	case "", Ed25519:
		_, key, err = ed25519.GenerateKey(rand.Reader)
	case P256, "p-256":
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	default:
		err = fmt.Errorf("unknown algorithm %q; use %s or %s", algorithm, Ed25519, P256)
	}
	if err != nil {
		return Private{}, err
	}
	return newPrivate(key)
}

func newPrivate(key any) (Private, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return Private{}, errors.New("this kind of key cannot sign; " + supported)
	}
	public, err := newPublic(signer.Public())
	if err != nil {
		return Private{}, err
	}
	return Private{signer, public}, nil
}

// Public returns the half that may be handed out.
func (k Private) Public() Public { return k.public }

// String keeps the secret out of messages and logs.
func (k Private) String() string { return "private key " + k.public.fingerprint }

// Sign signs message with pure Ed25519, or with ECDSA over SHA-256 in DER.
func (k Private) Sign(message []byte) ([]byte, error) {
	switch k.public.algorithm {
	case Ed25519:
		return k.signer.Sign(rand.Reader, message, crypto.Hash(0))
	case P256:
		digest := sha256.Sum256(message)
		signature, err := k.signer.Sign(rand.Reader, digest[:], crypto.SHA256)
		if err != nil {
			return nil, err
		}
		return lowS(signature)
	}
	return nil, errors.New("there is no key to sign with")
}
