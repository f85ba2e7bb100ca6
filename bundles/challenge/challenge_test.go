package challenge_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

const frozenID = "8645b64b93748bcd3b2664fd5f5372d58c28fa2b166af80e7f2d7d3a880c0020"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func frozen() *challenge.Signed { return must(challenge.Open(must(os.ReadFile("testdata/v1.json")))) }

func says(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestVersion1StillOpens(t *testing.T) {
	c := frozen()
	if c.ID != frozenID || c.Seed() != 8243924661011439727 ||
		c.Signer.Fingerprint() != "SHA256:Lmgf/qQqEclmQESK0hD0Ea3N4dbC+asrgQ69SRuhNxo" ||
		c.Window() != "2026-12-01 00:00:00 UTC to 2027-01-15 23:59:59 UTC" ||
		!slices.Equal(c.Serials, []string{"S123456"}) {
		t.Errorf("it reads as %s, seed %d, window %s, serials %v", c.ID, c.Seed(), c.Window(), c.Serials)
	}
	if c.Revisions.Rules != 1 || c.Revisions.Of("gemm") != 1 {
		t.Errorf("it wants the revisions %+v", c.Revisions)
	}
	if suite := must(plan.Load([]byte(c.Suite))); suite.Entry("one") == nil || len(suite.Hardware.GPUs) == 0 {
		t.Errorf("the suite lacks its entry or its table:\n%s", c.Suite)
	}
}

func TestEitherKeySignsAndEachNonceSeedsAnew(t *testing.T) {
	for _, algorithm := range []string{keys.Ed25519, keys.P256} {
		key, c := must(keys.Generate(algorithm)), frozen().Challenge
		c.Nonce = challenge.NewNonce()
		got := must(challenge.Open(must(challenge.Sign(c, key))))
		if !reflect.DeepEqual(got.Challenge, c) || !got.Signer.Equal(key.Public()) || got.Seed() == frozen().Seed() {
			t.Errorf("%s: it came back as %+v", algorithm, got.Challenge)
		}
	}
}

func TestItSurvivesMailAndEditors(t *testing.T) {
	clean := string(frozen().File)
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, saved := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": string(wide),
		"folded": regexp.MustCompile(`.{72}`).ReplaceAllString(clean, "$0\r\n "),
	} {
		if c, err := challenge.Open([]byte(saved)); err != nil || c.ID != frozenID || string(c.File) != saved {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// edited changes a good challenge's payload, and signs that if asked.
func edited(old, with string, signAgain bool) []byte {
	key := must(keys.Generate(""))
	var e struct {
		PayloadType string `json:"payloadType"`
		Payload     []byte `json:"payload"`
		Signatures  []struct {
			KeyID string `json:"keyid"`
			Sig   []byte `json:"sig"`
		} `json:"signatures"`
	}
	_ = json.Unmarshal(must(challenge.Sign(frozen().Challenge, key)), &e)
	e.Payload = bytes.Replace(e.Payload, []byte(old), []byte(with), 1)
	if signAgain {
		e.Signatures[0].Sig = must(key.Sign(dsse.PAE(e.PayloadType, e.Payload)))
	}
	return must(json.Marshal(e))
}

func TestOpenRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		data []byte
		is   error
		says string
	}{
		"an edit":     {edited("S123456", "S123457", false), challenge.ErrDamaged, "signature does not match"},
		"half a file": {frozen().File[:900], challenge.ErrDamaged, "cut short"},
		"a newer format": {
			edited(`"format":2`, `"format":3,"more":1`, true), challenge.ErrNewer, "use a newer appliance",
		},
		"format 0":         {edited(`"format":2`, `"format":0`, true), challenge.ErrDamaged, "canonical"},
		"an unknown term":  {edited(`"serials"`, `"hosts":1,"serials"`, true), challenge.ErrDamaged, "canonical"},
		"a repeated term":  {edited(`"serials"`, `"serials":["X"],"serials"`, true), challenge.ErrDamaged, "canonical"},
		"a tag for a pin":  {edited("sha256:aaaa", "latest", true), challenge.ErrDamaged, "a digest for each platform"},
		"an empty window":  {edited("2027-01-15T", "2025-01-15T", true), challenge.ErrDamaged, "is empty"},
		"no revisions":     {edited(`,"revisions":{"rules":1}`, "", true), challenge.ErrDamaged, "no revision"},
		"a short nonce":    {edited(`"nonce":"41`, `"nonce":"`, true), challenge.ErrDamaged, "nonce"},
		"another file":     {[]byte(`{"version": 1}`), nil, "it is no challenge"},
		"too large a file": {append(frozen().File, bytes.Repeat([]byte(" "), 1<<20)...), nil, "1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := challenge.Open(c.data)
			says(t, err, c.says)
			for _, kind := range []error{challenge.ErrDamaged, challenge.ErrNewer} {
				if errors.Is(err, kind) != errors.Is(c.is, kind) {
					t.Errorf("%v should be of kind %v", err, c.is)
				}
			}
		})
	}
	large := frozen().Challenge
	large.Suite = strings.Repeat("#", 1<<20)
	_, err := challenge.Sign(large, must(keys.Generate("")))
	says(t, err, "1 MiB")
}

func TestTerms(t *testing.T) {
	c := frozen()
	says(t, c.CheckTime(c.NotBefore), "")
	says(t, c.CheckTime(c.NotAfter), "")
	says(t, c.CheckTime(c.NotBefore.Add(-time.Second)), "2026-11-30 23:59:59 UTC, before")
	says(t, c.CheckTime(c.NotAfter.Add(time.Second)), "2027-01-16 00:00:00 UTC, after")

	pinned := record.Image{Name: "shell", Digest: "sha256:" + strings.Repeat("a", 64)}
	says(t, c.CheckImage(pinned, "linux/amd64"), "")
	says(t, c.CheckImage(pinned, "linux/arm64"), "pins no image shell for linux/arm64")
	says(t, c.CheckImage(record.Image{Name: "shell", Digest: "sha256:b"}, "linux/amd64"),
		"the challenge pins sha256:aaaa")
	says(t, c.CheckImage(record.Image{Name: "cuda"}, "linux/amd64"), "pins no image cuda")
	says(t, c.CheckImage(record.Image{Name: "host"}, "linux/amd64"), "")

	host := &record.Fingerprint{System: record.System{Serial: "s123456"}, GPUs: []record.GPU{{Serial: "1652"}}}
	c.Serials = []string{"S123456", "1652"}
	says(t, c.CheckSerials(sources.Serials(host)), "")
	c.Serials = append(c.Serials, "165")
	says(t, c.CheckSerials(sources.Serials(host)), "serial 165")
}

func TestParseSerials(t *testing.T) {
	for _, saved := range []string{
		"S1\n0042\n", "\ufeffSerial Number\r\n\"S1\"\r\n\r\n 0042 # GPU 0\r\ns1", "S1, 0042", "S1;0042;", "S1\t0042",
		"sep=;\nDelivery note;\n\nPart;Serial;Remark\nserver;S1;ok\n;;\n\"GPU; left\";0042;",
		"System serial,GPU SN,Slot\nS1,0042,3",
	} {
		if got, err := challenge.ParseSerials([]byte(saved)); err != nil || !slices.Equal(got.List, []string{"S1", "0042"}) {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
	for saved, want := range map[string]string{
		"# none\n": "no serial", "S1\n1.65292E+12": "line 2: a spreadsheet", "1,65292E+12": "a spreadsheet",
		"S1\n\nS\x1b":         "line 3",
		"S1\nGPU serials\nS2": "line 1: this is above", "Part,Serial\nS1": "line 2: this row has no serial",
	} {
		_, err := challenge.ParseSerials([]byte(saved))
		says(t, err, want)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add([]byte(`{"payloadType":"application/vnd.gpu-acceptance.challenge+json"}`), `"serials"`, `"binaries"`)
	f.Add(frozen().File, `"format":2`, `"format":3`)
	f.Fuzz(func(t *testing.T, data []byte, old, with string) {
		if c, err := challenge.Open(data); err == nil && c.ID != frozenID {
			t.Errorf("an altered file opened as %s", c.ID)
		}
		// Anybody can sign, so the payload's reader must hold up behind a good signature too.
		if c, err := challenge.Open(edited(old, with, true)); err == nil {
			if _, err := challenge.Sign(c.Challenge, must(keys.Generate(""))); err != nil {
				t.Errorf("what opened cannot be signed: %v", err)
			}
		}
	})
}

func FuzzParseSerials(f *testing.F) {
	f.Add([]byte("Serial\r\n\"S1\", 0042 # x\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		serials, err := challenge.ParseSerials(data)
		if again, _ := challenge.ParseSerials([]byte("Serial\n" + strings.Join(serials.List, "\n"))); err == nil &&
			!slices.Equal(again.List, serials.List) {
			t.Errorf("%q reads back as %q", serials, again)
		}
	})
}
