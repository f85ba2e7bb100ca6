package kit

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
)

// frozen was made by the first release of the format. It is never made again: kits in the field must keep working.
const frozen = "testdata/v1.tar"

func TestTheFrozenKitStillReads(t *testing.T) {
	k := must(Open(frozen))
	defer k.Close()
	ok(k.Verify(t.Context(), nil))
	got := strings.Join([]string{k.ID, k.Signer.Fingerprint(), k.Driver, k.Images[1].Digest, k.Images[1].Path[0]}, " ")
	if want := "020d5ed20b8a3d8a4bfe4163b6225f977f2beb071aabc5936a088eeb4690cc4d SHA256:CCaR0qo+SfcWvOw/kW2xdtm0GFoL+MzcYShRvn/7Yb4 580 " +
		"sha256:6db5c01fc31ff18c2665a6d25cb749b3a7d8dd1899ed4f93dcb91c9c974d3cb0 /opt/two"; got != want || !k.Engine {
		t.Errorf("it reads as %s", got)
	}
}

func frozenMembers() (members []source) {
	for archive := tar.NewReader(bytes.NewReader(must(os.ReadFile(frozen)))); ; {
		header, err := archive.Next()
		if err != nil {
			return members[2:]
		}
		members = append(members, inMemory(header.Name, must(io.ReadAll(archive))))
	}
}

// signed makes a kit of any members, as anybody with a key can.
func signed(t testing.TB, kind string, sources []source) string {
	var members []bundles.Member
	for _, s := range sources {
		members = append(members, s.Member)
	}
	start, _, err := bundles.SignList(kind, "kit", members, newKey())
	ok(err)
	var out bytes.Buffer
	ok(copier{meter: meter{ctx: t.Context()}}.archive(&out, start, sources))
	return file(t, out.Bytes())
}

func TestAGoodSignatureDoesNotExcuseABadKit(t *testing.T) {
	replace := func(n int, old, with string) []source {
		members := frozenMembers()
		members[n] = inMemory(members[n].Name, bytes.Replace(must(io.ReadAll(must(members[n].open()))), []byte(old), []byte(with), 1))
		return members
	}
	whole := frozenMembers()
	ok(check(t, signed(t, predicateType, whole)))
	for want, members := range map[string][]source{
		"cannot name a member":           append(slices.Clone(whole), inMemory("engine/bin/../../x", nil)),
		"names two":                      append(slices.Clone(whole), whole[1]),
		"is not named after its content": append(slices.Clone(whole), inMemory(blobPrefix+strings.Repeat("0", 64), nil)),
		"does not list kit.json":         whole[1:],
		"does not hold blob":             slices.DeleteFunc(slices.Clone(whole), func(s source) bool { return s.SHA256 == must(noise(1, 100).Digest()).Hex }),
		"list different images":          replace(2, "525", "524"),
		"disagree about image":           replace(4, `"one"`, `"two"`),
	} {
		says(t, check(t, signed(t, predicateType, members)), want, ErrDamaged.Error())
	}
	says(t, check(t, signed(t, bundles.PredicateType, whole)), "is no kit")
	if _, newer := errors.AsType[*NewerError](check(t, signed(t, predicateFamily+"2", whole))); !newer {
		t.Error("a later format was not told apart")
	}
}

func FuzzOpen(f *testing.F) {
	whole := must(os.ReadFile(frozen))
	f.Add(whole)
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := check(t, file(t, data)); (err == nil) != bytes.Equal(data, whole) || err != nil && !errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	})
}

// FuzzSignedMember gets past the signature, to the readers of the members.
func FuzzSignedMember(f *testing.F) {
	for n, member := range frozenMembers()[:5] {
		f.Add(uint8(n), must(io.ReadAll(must(member.open()))))
	}
	f.Fuzz(func(t *testing.T, n uint8, data []byte) {
		members := frozenMembers()
		members[n%5] = inMemory(members[n%5].Name, data)
		if err := check(t, signed(t, predicateType, members)); err != nil && !errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	})
}
