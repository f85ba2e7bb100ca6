package tpm

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"errors"
	"math/big"

	"github.com/google/go-tpm/tpm2"

	"github.com/gpu-acceptance/appliance/internal/collect"
)

// Quote is the member that QuoteMember names: the TPM's signature over a Statement, or why it gave none.
type Quote struct {
	// Attest is a TPMS_ATTEST, and Signature a TPMT_SIGNATURE.
	Attest    []byte `json:"attest,omitempty"`
	Signature []byte `json:"signature,omitempty"`
	Why       string `json:"why,omitempty"`
}

// Take has the TPM that holds a key quote the bytes of a statement.
func Take(ctx context.Context, m *collect.Machine, key, statement []byte) (Quote, error) {
	digest := sha256.Sum256(statement)
	q, err := use(ctx, m, func(d device) (Quote, error) { return d.quote(key, digest[:]) })
	if err == nil {
		// In a bundle, a faulty TPM's answer would look like a forgery.
		_, err = q.Verify(key, statement)
	}
	return q, err
}

// Clock is a TPM's own count of time.
type Clock struct {
	// Seconds runs while the TPM has power.
	Seconds float64
	// Resets counts the host's boots since the TPM was cleared, and Restarts its wakings since the last boot.
	Resets, Restarts uint32
}

// Verify checks that a key has quoted the bytes of a statement, and gives the TPM's clock at that moment.
func (q Quote) Verify(key, statement []byte) (_ Clock, err error) {
	defer recoverAs(&err)
	public, err := parseKey(key)
	if err != nil {
		return Clock{}, err
	}
	if !q.signedBy(public) {
		return Clock{}, errors.New("the key of this host's TPM did not sign it")
	}
	return readAttest(q.Attest, statement)
}

func readAttest(signed, statement []byte) (_ Clock, err error) {
	defer recoverAs(&err)
	attest, err := tpm2.Unmarshal[tpm2.TPMSAttest](signed)
	// A restricted key signs other data too, but none that begins with the magic number.
	if err != nil || attest.Magic != tpm2.TPMGeneratedValue || attest.Type != tpm2.TPMSTAttestQuote {
		return Clock{}, errors.New("what was signed is no quote")
	}
	if digest := sha256.Sum256(statement); !bytes.Equal(attest.ExtraData.Buffer, digest[:]) {
		return Clock{}, errors.New("it is of another statement")
	}
	info := attest.ClockInfo
	return Clock{float64(info.Clock) / 1000, info.ResetCount, info.RestartCount}, nil
}

func (q Quote) signedBy(public *ecdsa.PublicKey) bool {
	signature, err := tpm2.Unmarshal[tpm2.TPMTSignature](q.Signature)
	if err != nil || !bytes.Equal(tpm2.Marshal(signature), q.Signature) {
		return false
	}
	pair, err := signature.Signature.ECDSA()
	if err != nil || pair.Hash != tpm2.TPMAlgSHA256 {
		return false
	}
	digest := sha256.Sum256(q.Attest)
	r, s := new(big.Int).SetBytes(pair.SignatureR.Buffer), new(big.Int).SetBytes(pair.SignatureS.Buffer)
	return ecdsa.Verify(public, digest[:], r, s)
}

var errKey = errors.New("the key is not a restricted signing key that is fixed to its TPM")

// parseKey reads a TPM2B_PUBLIC, which must be keyTemplate with a point and nothing else.
func parseKey(key []byte) (*ecdsa.PublicKey, error) {
	outer, err := tpm2.Unmarshal[tpm2.TPM2BPublic](key)
	if err != nil {
		return nil, errKey
	}
	public, err := outer.Contents()
	if err != nil {
		return nil, errKey
	}
	point, err := public.Unique.ECC()
	const size = 32
	if err != nil || len(point.X.Buffer) > size || len(point.Y.Buffer) > size {
		return nil, errKey
	}
	want := keyTemplate()
	want.Unique = public.Unique
	if !bytes.Equal(tpm2.Marshal(tpm2.New2B(want)), key) {
		return nil, errKey
	}
	// A TPM may leave out leading zeros.
	encoded := [1 + 2*size]byte{4}
	copy(encoded[1+size-len(point.X.Buffer):], point.X.Buffer)
	copy(encoded[1+2*size-len(point.Y.Buffer):], point.Y.Buffer)
	return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), encoded[:])
}
