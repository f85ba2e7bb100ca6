package audit

import (
	"bytes"
	"crypto/sha256"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// shared remembers the work on suites and challenges, which is the same for most nodes of
// a cluster and would take most of the time.
type shared struct {
	evidence.Suites
	challenges evidence.Memo[[sha256.Size]byte, *challenge.Signed]
	builtIn    evidence.Memo[*plan.Suite, *plan.Suite]
	compared   evidence.Memo[[2]*plan.Suite, comparison]
	// answered is the challenge of the whole, or nil.
	answered *challenge.Signed
}

type comparison struct {
	same       bool
	departures []string
}

func (s *shared) builtInLike(suite *plan.Suite) (*plan.Suite, error) {
	return s.builtIn.Get(suite, func() (*plan.Suite, error) { return s.Load(builtInLike(suite)) })
}

func (s *shared) compare(suite, reference *plan.Suite) (comparison, error) {
	return s.compared.Get([2]*plan.Suite{suite, reference}, func() (comparison, error) {
		if bytes.Equal(suite.Resolved(), reference.Resolved()) {
			return comparison{same: true}, nil
		}
		all, err := departures(suite, reference)
		return comparison{departures: describe(all)}, err
	})
}

func (s *shared) openChallenge(data []byte) (*challenge.Signed, error) {
	return s.challenges.Get(sha256.Sum256(data), func() (*challenge.Signed, error) { return challenge.Open(data) })
}
