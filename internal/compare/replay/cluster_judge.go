package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// ClusterOutcome is the Result of a cluster's replay. Its Unreproduced has one line for all nodes that share a fate.
type ClusterOutcome struct {
	Kind bundles.Kind `json:"kind"`
	Result
	A compare.Side `json:"a"`
	B compare.Side `json:"b"`
	// Nodes has those of the bundle, and then those that only the replay has.
	Nodes []NodeOutcome `json:"nodes"`
	// Figures are those across nodes that left their tolerance, under the bundle's names. Within counts the others.
	Figures []compare.Figure `json:"figures"`
	Within  int              `json:"within"`
}

// The results of a node of the bundle.
const (
	Reproduced    = "reproduced"
	NotReproduced = "not-reproduced"
	// Unfinished disproves no claim: the node was lost, or the replay stopped.
	Unfinished = "incomplete"
	// Unclaimed is that of a node which the bundle has no test of.
	Unclaimed = "unclaimed"
)

// NodeOutcome is what became of one node's claims.
type NodeOutcome struct {
	Pair
	// Result is empty for a node that only the replay has.
	Result string `json:"result,omitempty"`
	// A is its verdict in the audit, and B in the replay.
	A            record.Verdict `json:"a,omitempty"`
	B            record.Verdict `json:"b,omitempty"`
	Unreproduced []string       `json:"unreproduced,omitempty"`
	// Diff is nil unless both were tested. It leaves out the parts that were kept, and the figures that Within counts.
	Diff         *compare.Diff `json:"diff,omitempty"`
	Within       int           `json:"within"`
	Digests      int           `json:"digests"`
	EqualDigests int           `json:"equal_digests"`

	changed bool
}

// fallsShort adds a claim that was not reproduced. It is open if finishing the replay may yet bear it out.
func (n *NodeOutcome) fallsShort(open bool, format string, args ...any) {
	n.Unreproduced = append(n.Unreproduced, fmt.Sprintf(format, args...))
	if !open {
		n.Result = NotReproduced
	} else if n.Result != NotReproduced {
		n.Result = Unfinished
	}
}

// Judge compares the run of this plan with the bundle. A node counts only for the original that its own run names.
func (c *Cluster) Judge(theirs, ours *compare.Delivery) *ClusterOutcome {
	o := &ClusterOutcome{
		Kind: bundles.KindCluster, Result: newResult(c.Notes, ours.Summary.Findings), A: theirs.Side(), B: ours.Side(),
	}
	cut := interrupted(ours)
	for i, j := range c.pairAgain(o, theirs, ours) {
		n := &o.Nodes[i]
		if j >= 0 {
			n.B = ours.NodeVerdict(j)
		}
		if n.Name != "" {
			n.A = theirs.NodeVerdict(i)
			n.judge(theirs, ours, i, j, cut)
		}
	}
	o.conclude(theirs, ours, cut)
	return o
}

// pairAgain sets the outcome's pairs, and gives the index in ours of each, or -1.
func (c *Cluster) pairAgain(o *ClusterOutcome, theirs, ours *compare.Delivery) []int {
	here := make([]Server, len(ours.Summary.Nodes))
	for j, node := range ours.Summary.Nodes {
		here[j].Name = node.Name
	}
	m := newMatching(c.servers(), here)
	for i, j := range compare.Repeats(theirs, ours) {
		m.join(i, j)
	}
	// A node that was tested, and did not repeat an original, cannot count for one.
	claims := func(i int) bool { return theirs.Summary.Nodes[i].ID != "" }
	m.fill(claims, func(j int) bool { return ours.Summary.Nodes[j].ID == "" })
	m.fill(func(i int) bool { return !claims(i) }, func(int) bool { return true })
	pairs, partners := m.pairs()
	planned := map[[2]string]Pair{}
	for _, p := range c.Nodes {
		planned[[2]string{p.Name, p.Here}] = p
	}
	for i, p := range pairs {
		// Only the plan saw the serials.
		p.By = cmp.Or(planned[[2]string{p.Name, p.Here}].By, p.By)
		p.Reached = partners[i] >= 0 && ours.Summary.Nodes[partners[i]].ID != ""
		o.Nodes = append(o.Nodes, NodeOutcome{Pair: p})
	}
	return partners
}

// interrupted is true of a run whose last session was stopped, or that lacks a node.
func interrupted(ours *compare.Delivery) bool {
	sessions := ours.Own.Cluster.Sessions
	return len(sessions) > 0 && sessions[len(sessions)-1].Stopped != "" || len(ours.Summary.Unwatched) > 0 ||
		slices.ContainsFunc(ours.Summary.Findings, func(f record.Finding) bool {
			return f.Code == "node-lost" || f.Code == "node-untested"
		})
}

func (n *NodeOutcome) judge(theirs, ours *compare.Delivery, i, j int, cut bool) {
	switch {
	case j < 0:
		n.fallsShort(false, "none of your nodes stands for it")
		return
	case theirs.Summary.Nodes[i].ID == "":
		n.Result = Unclaimed
		return
	case !n.Reached:
		n.fallsShort(true, "not tested: %s", text.Clip(ours.Own.Cluster.Nodes[j].Why, 300))
		return
	}
	before, after := theirs.Run(i), ours.Run(j)
	own := new(Plan).Judge(before, after, n.A)
	n.Result, n.Hardware, n.changed = Reproduced, own.Hardware.Identity, !own.Hardware.Unchanged()
	for _, line := range own.Unreproduced {
		n.fallsShort(!own.refuted, "%s", line)
	}
	// The tests between nodes may find faults in it that its own run does not.
	if rank(n.B) > rank(worst(n.A, after.Results.Verdict)) {
		n.fallsShort(cut && n.B == record.VerdictIncomplete, "its verdict is %s in the bundle, and %s here: %s", n.A,
			n.B, text.Clip(ours.Summary.Nodes[j].Why, 300))
	}
	for _, d := range own.Digests {
		n.Digests++
		if d.A == d.B {
			n.EqualDigests++
		}
	}
	n.Diff, n.Within = &own.Diff, own.Trim()
}

// conclude adds the claims across nodes, and decides.
func (o *ClusterOutcome) conclude(theirs, ours *compare.Delivery, cut bool) {
	if names := o.named(NotReproduced); len(names) > 0 {
		o.fallsShort(false, "%s not reproduced: %s", text.Count(len(names), "node"), text.First(namesShown, names))
	}
	if names := o.named(Unfinished); len(names) > 0 {
		o.fallsShort(true, "%s did not finish: %s", text.Count(len(names), "node"), text.First(namesShown, names))
	}
	names, same := map[string]string{}, true
	for _, n := range o.Nodes {
		same = same && !n.changed
		if n.Name != "" && n.Here != "" {
			names[n.Name] = n.Here
		}
	}
	o.Figures, o.Within = compare.Remeasured(theirs, ours, names, same)
	worse, missing := shortfall(o.Figures)
	if worse > 0 {
		o.fallsShort(false, "%s between nodes worse than claimed, by more than the tolerance",
			text.Count(worse, "figure"))
	}
	if n := outgrown(o.Figures, theirs.OwnSummary, ours.Summary); n > 0 && len(theirs.Own.Cluster.Repairs) > 0 {
		missing -= n
		o.Notes = append(o.Notes, "The bundle was repaired, so its collectives ran on parts of the delivery. "+
			"Here they ran on all nodes, and only their limits judge them.")
	} else if n > 0 {
		missing -= n
		o.fallsShort(true, "%s claimed for a group without some of the bundle's nodes, which took part here",
			text.Count(n, "figure"))
	}
	if missing > 0 {
		o.fallsShort(cut, "%s between nodes claimed and not measured again", text.Count(missing, "figure"))
	}
	// An entry may claim no figure, only that it found nothing wrong.
	for _, entry := range theirs.Own.Suite.Cluster {
		measured := slices.ContainsFunc(theirs.OwnSummary.Measurements, func(m record.Measurement) bool {
			return m.Benchmark == entry.Name
		})
		if !measured && finishedAcross(theirs.OwnSummary, entry) && !finishedAcross(ours.Summary, entry) {
			o.fallsShort(cut, "%s ran between the bundle's nodes, and not here", entry.Name)
		}
	}
	for _, finding := range ours.Summary.Findings {
		// Such as that one machine stood in for several.
		if finding.Code == "coordinator" {
			o.Notes = append(o.Notes, finding.Message)
		}
	}
	open := o.B.Verdict == record.VerdictIncomplete && (cut || len(o.named(Unfinished)) > 0)
	o.decide(o.A.Verdict, o.B.Verdict, open)
}

// outgrown counts the figures that are missing only because a collective has more nodes in the replay.
// The extra nodes are those that the bundle lists and its own collective left out.
func outgrown(figures []compare.Figure, theirs, ours *delivery.Summary) (count int) {
	size := func(labels record.Labels) int {
		n, _ := strconv.Atoi(labels[bench.LabelNodes])
		return n
	}
	leftOut := len(theirs.Uncovered)
	if len(theirs.Repairs) > 0 && leftOut == 0 {
		leftOut = len(theirs.Nodes)
	}
	largest := map[string]int{}
	for _, m := range ours.Measurements {
		largest[m.Benchmark] = max(largest[m.Benchmark], size(m.Labels))
	}
	for _, f := range figures {
		more := largest[f.Benchmark] - size(f.Labels)
		if f.Movement == compare.Missing && size(f.Labels) > 0 && more > 0 && more <= leftOut {
			count++
		}
	}
	return count
}

func (o *ClusterOutcome) named(result string) (names []string) {
	for _, n := range o.Nodes {
		if n.Result == result {
			names = append(names, n.String())
		}
	}
	return names
}
