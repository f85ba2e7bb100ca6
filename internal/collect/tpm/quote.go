package tpm

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/sha256"
	"errors"

	"github.com/google/go-tpm/legacy/tpm2"
	"github.com/google/go-tpm/tpmutil"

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
	q, err := use(ctx, m, func(d *device) (Quote, error) { return d.quote(key, digest[:]) })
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
	// A restricted key signs other data too, but none that begins with the magic number, which this call checks.
	attest, err := tpm2.DecodeAttestationData(signed)
	if err != nil || attest.Type != tpm2.TagAttestQuote {
		return Clock{}, errors.New("what was signed is no quote")
	}
	if digest := sha256.Sum256(statement); !bytes.Equal(attest.ExtraData, digest[:]) {
		return Clock{}, errors.New("it is of another statement")
	}
	info := attest.ClockInfo
	return Clock{float64(info.Clock) / 1000, info.ResetCount, info.RestartCount}, nil
}

func (q Quote) signedBy(public *ecdsa.PublicKey) bool {
	rest := bytes.NewBuffer(q.Signature)
	signature, err := tpm2.DecodeSignature(rest)
	if err != nil || rest.Len() > 0 || signature.Alg != tpm2.AlgECDSA || signature.ECC.HashAlg != tpm2.AlgSHA256 {
		return false
	}
	digest := sha256.Sum256(q.Attest)
	return ecdsa.Verify(public, digest[:], signature.ECC.R, signature.ECC.S)
}

var errKey = errors.New("the key is not a restricted signing key that is fixed to its TPM")

// parseKey reads a TPM2B_PUBLIC, which must be keyTemplate with a point and nothing else.
func parseKey(key []byte) (*ecdsa.PublicKey, error) {
	var area tpmutil.U16Bytes
	if n, err := tpmutil.Unpack(key, &area); err != nil || n != len(key) {
		return nil, errKey
	}
	public, err := tpm2.DecodePublic(area)
	if err != nil || public.ECCParameters == nil {
		return nil, errKey
	}
	want := keyTemplate()
	want.ECCParameters.Point = public.ECCParameters.Point
	if encoded, err := want.Encode(); err != nil || !bytes.Equal(encoded, area) {
		return nil, errKey
	}
	point, err := public.Key()
	if point, ok := point.(*ecdsa.PublicKey); ok {
		return point, err
	}
	return nil, errKey
}
