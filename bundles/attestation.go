package bundles

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// PredicateType names the format and its version.
const PredicateType = predicateFamily + "2"

const (
	predicateFamily = "https://github.com/gpu-acceptance/appliance/evidence/v"
	payloadType     = "application/vnd.in-toto+json"
	statementType   = "https://in-toto.io/Statement/v1"
	// formatOne has the same container. See migrate.go for its members.
	formatOne    = predicateFamily + "1"
	maxPredicate = 32
)

var (
	laterVersion   = regexp.MustCompile(`^` + regexp.QuoteMeta(predicateFamily) + `([3-9]|[1-9][0-9]{1,8})$`)
	predicateKey   = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)
	predicateValue = regexp.MustCompile(`^[A-Za-z0-9 +,./:=@_-]{1,256}$`)
)

// envelope is a DSSE envelope with room for exactly one signature.
type envelope struct {
	PayloadType string `json:"payloadType"`
	Payload     []byte `json:"payload"`
	Signatures  [1]struct {
		KeyID string `json:"keyid"`
		Sig   []byte `json:"sig"`
	} `json:"signatures"`
}

// statement is an in-toto Statement v1.
type statement struct {
	Type          string    `json:"_type"`
	Subject       []subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	// Predicate is a map so that this release can read fields which later ones add.
	Predicate map[string]string `json:"predicate"`
}

type subject struct {
	Name   string `json:"name"`
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
	Annotations struct {
		Size int64 `json:"size"`
	} `json:"annotations"`
}

// attest signs a list of members and returns attestation.json.
func attest(predicateType, kind string, members []Member, key keys.Private) (attestation []byte, id string, err error) {
	s := statement{statementType, make([]subject, len(members)), predicateType, map[string]string{"kind": kind}}
	for i, m := range members {
		s.Subject[i].Name, s.Subject[i].Digest.SHA256, s.Subject[i].Annotations.Size = m.Name, m.SHA256, m.Size
	}
	e := envelope{PayloadType: payloadType}
	if e.Payload, err = json.Marshal(s); err != nil {
		return nil, "", err
	}
	e.Signatures[0].KeyID = key.Public().Fingerprint()
	if e.Signatures[0].Sig, err = key.Sign(dsse.PAE(payloadType, e.Payload)); err != nil {
		return nil, "", err
	}
	attestation, err = json.Marshal(e)
	return attestation, digestOf(e.Payload), err
}

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// decodeCanonical accepts only the bytes that encoding v gives back. JSON
// readers disagree about duplicate keys and letter case; with one spelling, all of them read the same.
func decodeCanonical(data []byte, v any) error {
	var badBase64 base64.CorruptInputError
	if err := record.Unmarshal(data, v); errors.As(err, &badBase64) {
		return errors.New("holds bad base64")
	} else if err != nil {
		return errors.New("is malformed or truncated")
	}
	again, err := json.Marshal(v)
	if err != nil || !bytes.Equal(again, data) {
		return errors.New("is not in canonical form")
	}
	return nil
}

// checkSignature returns the statement that signerPEM's key has signed.
func checkSignature(attestation, signerPEM []byte) (payload []byte, signer keys.Public, err error) {
	var e envelope
	if err := decodeCanonical(attestation, &e); err != nil {
		return nil, signer, changed(AttestationMember, "the envelope %v", err)
	}
	if e.PayloadType != payloadType {
		return nil, signer, changed(AttestationMember, "the payload type is %+q", text.Clip(e.PayloadType, 100))
	}
	signer, err = keys.ParsePublic(signerPEM)
	if err != nil || !bytes.Equal(signer.PEM(), signerPEM) {
		return nil, signer, changed(SignerMember,
			"it is truncated, or not an Ed25519 or P-256 public key in canonical form")
	}
	signature := e.Signatures[0]
	named := signature.KeyID == signer.Fingerprint()
	valid := signer.Verify(dsse.PAE(payloadType, e.Payload), signature.Sig)
	switch {
	case !valid && !named:
		return nil, signer, changed(SignerMember, "it is not the key that signed the statement")
	case !valid:
		return nil, signer, changed(AttestationMember, "the signature does not match the statement")
	case !named:
		return nil, signer, changed(AttestationMember, "the key ID is not the signer's")
	}
	return e.Payload, signer, nil
}

// parseStatement reads a payload whose signature is good. That says little,
// since anybody can make a key.
func parseStatement(payload []byte, signer keys.Public) (members []Member, kind Kind, err error) {
	// A later version may lay out all the rest differently.
	var version struct {
		PredicateType string `json:"predicateType"`
	}
	if record.Unmarshal(payload, &version) != nil {
		return nil, "", damaged("the signed statement is malformed")
	}
	if later := laterVersion.FindStringSubmatch(version.PredicateType); later != nil {
		return nil, "", &NewerError{"version " + later[1], signer}
	}
	if version.PredicateType != PredicateType && version.PredicateType != formatOne {
		return nil, "", damaged("it is not acceptance evidence: its predicate type is %+q",
			text.Clip(version.PredicateType, 100))
	}
	// Each element costs memory and a comma, and a subject has three commas.
	if bytes.Count(payload, []byte(",")) > 4*MaxMembers {
		return nil, "", damaged("%v", errTooMany)
	}
	var s statement
	if err := decodeCanonical(payload, &s); err != nil {
		return nil, "", damaged("the signed statement %v", err)
	}
	if members, err = s.members(); err == nil {
		err = checkMembers(Kind(s.Predicate["kind"]), members)
	}
	if err != nil {
		return nil, "", damaged("the signed statement breaks a rule: %v", err)
	}
	return members, Kind(s.Predicate["kind"]), nil
}

func (s *statement) members() ([]Member, error) {
	if s.Type != statementType {
		return nil, fmt.Errorf("its type is %+q", text.Clip(s.Type, 100))
	}
	if s.Predicate["kind"] == "" || len(s.Predicate) > maxPredicate {
		return nil, fmt.Errorf("the predicate needs a kind, and at most %d fields", maxPredicate)
	}
	for key, value := range s.Predicate {
		if !predicateKey.MatchString(key) || !predicateValue.MatchString(value) {
			return nil, fmt.Errorf("the predicate's field %+q is not plain text", text.Clip(key, 40))
		}
	}
	if len(s.Subject) == 0 || s.Subject[0].Name != SignerMember {
		return nil, fmt.Errorf("it does not list %s first", SignerMember)
	}
	members := make([]Member, len(s.Subject))
	for i, one := range s.Subject {
		members[i] = Member{one.Name, one.Annotations.Size, one.Digest.SHA256}
		if sum := one.Digest.SHA256; len(sum) != 64 || strings.Trim(sum, "0123456789abcdef") != "" {
			return nil, fmt.Errorf("member %+q has no SHA-256 in lower-case hex", text.Clip(one.Name, MaxName))
		}
	}
	return members, nil
}
