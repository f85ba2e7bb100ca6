package bundles

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// ValidName says why name cannot name a member, if it cannot.
func ValidName(name string) error {
	if len(name) > MaxName {
		return fmt.Errorf("the member name %+q is longer than the limit of %d bytes", text.Clip(name, MaxName), MaxName)
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || part[0] == '-' || part[len(part)-1] == '.' ||
			strings.ContainsFunc(part, forbidden) {
			return fmt.Errorf("%+q cannot name a member: between slashes use a-z, 0-9 and . _ -, "+
				"with no dot or dash first and no dot last", name)
		}
	}
	return nil
}

func forbidden(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
}

// checkMembers checks a list against the rules that both Seal and Verify apply.
func checkMembers(kind Kind, members []Member) error {
	if len(members) > MaxMembers {
		return errTooMany
	}
	names := make(map[string]bool, len(members)+1)
	names[AttestationMember] = true
	total, most := int64(0), MaxUnpacked
	if kind == KindCluster {
		most = MaxClusterUnpacked
	}
	for _, m := range members {
		if err := ValidName(m.Name); err != nil {
			return err
		}
		if names[m.Name] {
			return fmt.Errorf("member %q is a duplicate: the name is taken", m.Name)
		}
		names[m.Name] = true
		if m.Size < 0 || m.Size > MaxMemberSize {
			return fmt.Errorf("member %q has %d bytes, and the limit is %d GiB", m.Name, m.Size, MaxMemberSize>>30)
		}
		total += m.Size
		if total > most {
			return fmt.Errorf("the members add up to more than the limit of %d GiB", most>>30)
		}
	}
	for _, m := range members {
		for i, c := range m.Name {
			if c == '/' && names[m.Name[:i]] {
				return fmt.Errorf("%q is both a member and the folder of %q", m.Name[:i], m.Name)
			}
		}
	}
	return nil
}

var errTooMany = errors.New("there are more members than the limit of 100,000")

// compareNames orders members so that a reader in one pass meets what was
// ordered before what was measured, and the claimed results last.
func compareNames(a, b string) int {
	return cmp.Or(cmp.Compare(section(a), section(b)), natural(a, b), cmp.Compare(a, b))
}

func section(name string) int {
	const others = "*"
	order := []string{
		SignerMember, ChallengeMember, record.SuiteMember, record.RunMember, record.ClusterMember,
		"host/", "steps/", "nodes/", others, record.ResultsMember,
	}
	if slash := strings.IndexByte(name, '/'); slash >= 0 {
		name = name[:slash+1]
	}
	if i := slices.Index(order, name); i >= 0 {
		return i
	}
	return slices.Index(order, others)
}

// natural compares runs of digits by their value, so that 2 comes before 10.
func natural(a, b string) int {
	for a != "" && b != "" {
		i, j := digits(a), digits(b)
		order := 0
		if i > 0 && j > 0 {
			x, y := strings.TrimLeft(a[:i], "0"), strings.TrimLeft(b[:j], "0")
			order = cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
		} else {
			i, j, order = 1, 1, cmp.Compare(a[0], b[0])
		}
		if order != 0 {
			return order
		}
		a, b = a[i:], b[j:]
	}
	return cmp.Compare(len(a), len(b))
}

func digits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
