// Package signed writes and reads the small DSSE files that travel beside a bundle.
package signed

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// MaxBytes is the most that such a file may hold.
const MaxBytes = 1 << 20

// Kind is one sort of file, whose payload holds a T.
type Kind[T any] struct {
	// Name is the noun in its payload type and in messages.
	Name   string
	Format int
	// Damaged and Newer are what its errors wrap.
	Damaged, Newer error
	Check          func(*T) error
	// Migrate, unless nil, brings the content of an earlier format up to Format.
	Migrate func(*T)
}

// File is an opened one. Its ID is the SHA-256 of the payload.
type File[T any] struct {
	Content T
	ID      string
	Signer  keys.Public
}

type envelope struct {
	PayloadType string      `json:"payloadType"`
	Payload     []byte      `json:"payload"`
	Signatures  []signature `json:"signatures"`
}

type signature struct {
	KeyID string `json:"keyid"`
	Sig   []byte `json:"sig"`
}

// payload has the same format and signer fields in every version.
type payload[T any] struct {
	Format  int    `json:"format"`
	Signer  string `json:"signer"`
	Content T      `json:"content"`
}

func (k Kind[T]) payloadType() string { return "application/vnd.gpu-acceptance." + k.Name + "+json" }

// Sign returns a file that Open accepts.
func (k Kind[T]) Sign(content T, key keys.Private) ([]byte, error) {
	if err := k.Check(&content); err != nil {
		return nil, err
	}
	body, err := json.Marshal(payload[T]{k.Format, string(key.Public().PEM()), content})
	if err != nil {
		return nil, err
	}
	sig, err := key.Sign(dsse.PAE(k.payloadType(), body))
	if err != nil {
		return nil, err
	}
	e := envelope{k.payloadType(), body, []signature{{key.Public().Fingerprint(), sig}}}
	data, err := json.MarshalIndent(e, "", "  ")
	if err != nil {
		return nil, err
	}
	data = append(data, '\n')
	if _, err := k.Open(data); err != nil {
		return nil, fmt.Errorf("the %s would not read back: %w", k.Name, err)
	}
	return data, nil
}

// Open checks the signature, the format and the content. The caller decides whether to trust the signer.
func (k Kind[T]) Open(data []byte) (*File[T], error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("it is over the limit of 1 MiB for a %s", k.Name)
	}
	var e envelope
	if err := json.Unmarshal([]byte(unfold(data)), &e); err != nil {
		return nil, k.damaged(errors.New("it is cut short, altered, or no signed file at all"))
	}
	if e.PayloadType != k.payloadType() {
		return nil, fmt.Errorf("it is no %s: give the file that `appliance %[1]s` wrote", k.Name)
	}
	var head payload[json.RawMessage]
	if len(e.Signatures) != 1 || json.Unmarshal(e.Payload, &head) != nil {
		return nil, k.damaged(errors.New("it needs one signature and a payload in JSON"))
	}
	signer, err := keys.ParsePublic([]byte(head.Signer))
	sig := e.Signatures[0]
	if err != nil || sig.KeyID != signer.Fingerprint() || !signer.Verify(dsse.PAE(e.PayloadType, e.Payload), sig.Sig) {
		return nil, k.damaged(errors.New("its signature does not match its content"))
	}
	if head.Format > k.Format {
		return nil, fmt.Errorf("%w: it has format %d, and this release reads %d; use a newer appliance",
			k.Newer, head.Format, k.Format)
	}
	// Only the canonical form is accepted, so no condition can hide in an unknown or repeated key.
	var p payload[T]
	err = json.Unmarshal(e.Payload, &p)
	if again, _ := json.Marshal(p); err != nil || p.Format < 1 || !bytes.Equal(again, e.Payload) {
		return nil, k.damaged(errors.New("its payload is not in canonical form"))
	}
	if p.Format < k.Format && k.Migrate != nil {
		k.Migrate(&p.Content)
	}
	if err := k.Check(&p.Content); err != nil {
		return nil, k.damaged(err)
	}
	return &File[T]{p.Content, fmt.Sprintf("%x", sha256.Sum256(e.Payload)), signer}, nil
}

// unfold drops white space. No value in an envelope holds any, so lines that a mailer has folded join up again.
func unfold(data []byte) string { return strings.Join(strings.Fields(text.Decode(data)), "") }

// Split divides a file into the envelopes that follow each other in it. There is at least one:
// what cannot be divided is returned whole, for Open to refuse.
func Split(data []byte) (envelopes [][]byte) {
	if len(data) > MaxBytes {
		return [][]byte{data}
	}
	for stream := json.NewDecoder(strings.NewReader(unfold(data))); ; {
		var next json.RawMessage
		if err := stream.Decode(&next); errors.Is(err, io.EOF) && len(envelopes) > 0 {
			return envelopes
		} else if err != nil || next[0] != '{' {
			return [][]byte{data}
		}
		envelopes = append(envelopes, next)
	}
}

func (k Kind[T]) damaged(why error) error {
	return fmt.Errorf("%w: %w; ask its signer for the file again", k.Damaged, why)
}
