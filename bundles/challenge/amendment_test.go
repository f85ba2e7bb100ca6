package challenge_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
)

// customer has signed a challenge for the serials S, A and B.
type customer struct {
	key   keys.Private
	first *challenge.Signed
}

func newCustomer() customer {
	key, c := must(keys.Generate("")), frozen().Challenge
	c.Nonce, c.Serials = challenge.NewNonce(), []string{"S", "A", "B"}
	return customer{key, must(challenge.Open(must(challenge.Sign(c, key))))}
}

// swapping takes old and new serials by turns.
func swapping(serials ...string) challenge.Amendment {
	a := challenge.Amendment{Time: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	for pair := range slices.Chunk(serials, 2) {
		a.Swaps = append(a.Swaps, challenge.Swap{Old: pair[0], New: pair[1]})
	}
	return a
}

func (c customer) amend(s *challenge.Signed, a challenge.Amendment) *challenge.Signed {
	return must(challenge.Open(must(s.Amend(a, c.key))))
}

// last gives the envelope that after has and before lacks.
func last(before, after *challenge.Signed) []byte { return after.File[len(before.File):] }

// resigned changes an envelope's payload, and signs it as key, whatever Amend would say.
func resigned(envelope []byte, key keys.Private, oldNew ...string) []byte {
	var e struct {
		PayloadType string           `json:"payloadType"`
		Payload     []byte           `json:"payload"`
		Signatures  []map[string]any `json:"signatures"`
	}
	must(0, json.Unmarshal(envelope, &e))
	signer := `"signer":` + string(must(json.Marshal(string(key.Public().PEM()))))
	e.Payload = regexp.MustCompile(`"signer":"[^"]*"`).ReplaceAllLiteral(e.Payload, []byte(signer))
	e.Payload = []byte(strings.NewReplacer(oldNew...).Replace(string(e.Payload)))
	e.Signatures[0] = map[string]any{
		"keyid": key.Public().Fingerprint(), "sig": must(key.Sign(dsse.PAE(e.PayloadType, e.Payload))),
	}
	return must(json.Marshal(e))
}

func TestAmendmentsChain(t *testing.T) {
	c, longer := newCustomer(), swapping("a2", "A3")
	longer.NotAfter, longer.Reason = c.first.NotAfter.AddDate(0, 1, 0), "更换 GPU"
	second := c.amend(c.first, swapping("A", "A2"))
	// The file has been through a mailer between the two amendments.
	mailed := "\ufeff" + regexp.MustCompile(`.{72}`).ReplaceAllString(string(second.File), "$0\r\n ")
	third := c.amend(must(challenge.Open([]byte(mailed))), longer)
	if third.ID != c.first.ID || third.Seed() != c.first.Seed() || !third.NotAfter.Equal(longer.NotAfter) ||
		!slices.Equal(third.Serials, []string{"S", "A3", "B"}) || third.Amendments[1].Follows != second.Head() {
		t.Errorf("it reads as %v until %s, with %+v", third.Serials, third.NotAfter, third.Amendments)
	}
	if c.first.Serials[1] != "A" {
		t.Error("amending changed the challenge that was given")
	}
	if must(challenge.Later(c.first, third)) != third || must(challenge.Later(third, second)) != third ||
		!third.IncludesFile(second.File) || second.IncludesFile(third.File) || third.IncludesFile(nil) {
		t.Error("the copy with more amendments is not the later one")
	}
	_, err := challenge.Later(third, c.amend(c.first, swapping("A", "X")))
	says(t, err, "amended apart")
	_, err = challenge.Later(third, newCustomer().first)
	says(t, err, "two different challenges")
}

func TestAmendRefuses(t *testing.T) {
	c, shorter, twoLines := newCustomer(), swapping(), swapping("A", "X")
	shorter.NotAfter, twoLines.Reason = c.first.NotAfter, "a\nb"
	for want, a := range map[string]challenge.Amendment{
		"changes nothing": swapping(), "does not list the serial X": swapping("X", "Y"),
		"lists the serial b already": swapping("A", "b"), "lists the serial a already": swapping("A", "a"),
		"does not list the serial A": swapping("A", "X", "A", "Y"), "is no serial": swapping("A", "\x1b"),
		"can only extend": shorter, "one line": twoLines,
	} {
		_, err := c.first.Amend(a, c.key)
		says(t, err, want)
	}
	_, err := c.first.Amend(swapping("A", "X"), must(keys.Generate("")))
	says(t, err, "only the key that signed the challenge")
}

func TestForgedAmendments(t *testing.T) {
	c := newCustomer()
	second := c.amend(c.first, swapping("A", "A2"))
	one, two := last(c.first, second), last(second, c.amend(second, swapping("B", "B2")))
	terms := c.first.Challenge
	terms.Nonce = challenge.NewNonce()
	other := must(challenge.Sign(terms, c.key))
	for name, forged := range map[string]struct {
		envelopes [][]byte
		says      string
	}{
		"the vendor's key":  {[][]byte{c.first.File, resigned(one, must(keys.Generate("")))}, "not the challenge's key"},
		"another challenge": {[][]byte{other, one}, "belongs to another challenge"},
		"one left out":      {[][]byte{c.first.File, two}, "the one before it is missing"},
		"out of order":      {[][]byte{c.first.File, two, one}, "the one before it is missing"},
		"one twice":         {[][]byte{second.File, one}, "amendment 2"},
		"two challenges":    {[][]byte{c.first.File, other}, "another kind of file"},
		"cut short":         {[][]byte{c.first.File, one[:200]}, "cut short"},
		"an edit":           {[][]byte{c.first.File, bytes.Replace(one, []byte(`"eyJ`), []byte(`"IHsi`), 1)}, "damaged"},
		"a new term":        {[][]byte{c.first.File, resigned(one, c.key, `"swaps"`, `"suite":"x","swaps"`)}, "canonical"},
		"an unlisted part":  {[][]byte{c.first.File, resigned(one, c.key, `"A"`, `"X"`)}, "does not list"},
	} {
		_, err := challenge.Open(slices.Concat(forged.envelopes...))
		if says(t, err, forged.says); !errors.Is(err, challenge.ErrDamaged) {
			t.Errorf("%s: %v is not ErrDamaged", name, err)
		}
	}
	_, err := challenge.Open(slices.Concat(c.first.File, resigned(one, c.key, `"format":2`, `"format":3`)))
	if !errors.Is(err, challenge.ErrNewer) {
		t.Errorf("a newer amendment gave %v", err)
	}
}

func TestSerialsBeforeAndAfterASwap(t *testing.T) {
	c := newCustomer()
	twice := c.amend(c.amend(c.first, swapping("A", "A2")), swapping("A2", "A3"))
	back, moved := c.amend(twice, swapping("A3", "A")), c.amend(c.first, swapping("A", "X", "B", "A"))
	for _, k := range []struct {
		amended                 *challenge.Signed
		has, missing, unswapped string
	}{
		{twice, "S a3 B", "", ""}, {twice, "S A B", "", "A"}, {twice, "S A2 B", "", "A2"},
		{twice, "S A A3 B", "", "A"}, {twice, "S Z B", "A3", ""}, {twice, "A B", "S", "A"},
		{back, "S A B", "", ""}, {back, "S A3 B", "", "A3"},
		{moved, "S X A", "", ""}, {moved, "S A B", "", "A B"},
	} {
		host := &record.Fingerprint{}
		for serial := range strings.FieldsSeq(k.has) {
			host.GPUs = append(host.GPUs, record.GPU{Serial: serial})
		}
		missing, unswapped := k.amended.CompareSerials(sources.Serials(host))
		if strings.Join(missing, " ") != k.missing || strings.Join(unswapped, " ") != k.unswapped {
			t.Errorf("%s against %v: %v are missing, and %v not swapped", k.has, k.amended.Serials, missing, unswapped)
		}
		err := k.amended.CheckSerials(sources.Serials(host))
		if (err == nil) != (k.missing+k.unswapped == "") ||
			errors.Is(err, challenge.ErrNotSwapped) != (k.missing == "" && k.unswapped != "") {
			t.Errorf("%s against %v: %v", k.has, k.amended.Serials, err)
		}
	}
}

func FuzzAmendment(f *testing.F) {
	c := newCustomer()
	second := c.amend(c.first, swapping("A", "A2"))
	one := last(c.first, second)
	f.Add([]byte(`{"payloadType":"application/vnd.gpu-acceptance.amendment+json"}[]`), `"A2"`, `"B"`)
	f.Add(one, `}]`, `}],"not_after":"2030-01-01T00:00:00Z"`)
	f.Fuzz(func(t *testing.T, tail []byte, old, with string) {
		if s, err := challenge.Open(slices.Concat(c.first.File, tail)); err == nil && !second.Includes(s) {
			t.Errorf("an amendment that nobody signed opened: %+v", s.Amendments)
		}
		s, err := challenge.Open(slices.Concat(c.first.File, resigned(one, c.key, old, with)))
		if err == nil && (s.ID != c.first.ID || s.Suite != c.first.Suite || len(s.Serials) != len(c.first.Serials) ||
			s.NotAfter.Before(c.first.NotAfter) || !s.NotBefore.Equal(c.first.NotBefore)) {
			t.Errorf("an amendment changed what it may not: %+v", s.Amendments)
		}
	})
}
