package delivery

import (
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/schedule"
)

const fixRepair = "Test it again with `appliance run --repair`."

// Repair is one time that a node was tested again, by `run --repair` or through `merge`.
type Repair struct {
	Node string `json:"node"`
	// Time is when its new test began.
	Time time.Time `json:"time"`
	// Failed says what was wrong before. It is empty if the node had passed, or had not been tested.
	Failed string `json:"failed,omitempty"`
	// Swaps is empty if no part with a serial was replaced.
	Swaps []Swap `json:"swaps,omitempty"`
	// Kept has the serials of the parts that the failed run blamed, and that are still in the node.
	Kept []string `json:"kept_serials,omitempty"`
}

// Swap is a part that differs between a node's fingerprints before and after a repair.
type Swap struct {
	// Part is its kind and place: "GPU 0000:5d:00.0".
	Part       string         `json:"part"`
	PartPhrase *record.Phrase `json:"-"`
	// Old is empty for a part that was added, and New for one that was taken out.
	Old string `json:"old_serial,omitempty"`
	New string `json:"new_serial,omitempty"`
}

// listRepairs works the repairs out from the bundles that they brought.
func (e cluster) listRepairs(s *Summary) {
	p, first := s.proof, e.firstAfterRepair()
	for _, node := range e.Cluster.Nodes {
		ids := bundlesOf(node)
		for i, id := range ids {
			// A merge that brings a node's first bundle only puts a delivery together.
			if !first[id] || i == 0 && MergedIn(e.Cluster, id) {
				continue
			}
			now := p.bundles[id]
			repair := Repair{Node: node.Name, Time: now.started}
			if i > 0 {
				was := p.bundles[ids[i-1]]
				repair.Failed, repair.Swaps = p.whyNot(was.Tested), swaps(was.Host, now.Host)
				repair.Kept = kept(was.blamed, now.Host)
			}
			s.Repairs = append(s.Repairs, repair)
		}
	}
	slices.SortStableFunc(s.Repairs, func(a, b Repair) int { return a.Time.Compare(b.Time) })
}

// Needs is what a repair of a delivery starts from.
type Needs struct {
	// Retest says, by node, why it has to be tested again. All other nodes are proven, and may be partners.
	Retest  map[string]string
	History schedule.History
}

// Needs gives what a repair has to do. The summary must come from Summarize.
func (s *Summary) Needs() Needs {
	p := s.proof
	needs := Needs{Retest: map[string]string{}, History: p.history}
	for _, node := range s.Nodes {
		switch {
		case node.Verdict != record.VerdictPass:
			needs.Retest[node.Name] = node.Why
		case p.wanted && !p.proven[p.current[node.Name]]:
			needs.Retest[node.Name] = "The tests between nodes did not show it good."
		}
	}
	return needs
}

// WouldStand gives the faults that a repair would not clear, if the nodes that it retests had these fingerprints.
func (s *Summary) WouldStand(retested map[string]*record.Fingerprint) []record.Finding {
	p := s.proof
	now, faults := p.servers(), slices.Clone(p.faults)
	for _, node := range s.Nodes {
		if host := retested[node.Name]; host != nil {
			now[node.Name] = host
			if was := p.current[node.Name]; was != nil {
				faults = append(faults, was.faultsOn(node.Name)...)
			}
		}
	}
	return now.standing(append(faults, p.unrepaired...))
}
