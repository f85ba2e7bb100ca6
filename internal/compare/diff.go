// Package compare compares two runs: their parts and wear, their firmware and software, and their figures.
package compare

import (
	"io"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Run is one side of a comparison.
type Run struct {
	// Name is what the user calls the bundle, such as its path.
	Name, ID string
	// Signer is the fingerprint of the bundle's key.
	Signer   string
	Evidence *evidence.Node
	Results  record.Results
	Odometer Odometer
	TPM      audit.TPM
	// Exacts are kept apart, since Evidence may have lost its plan and attempts.
	Exacts []evidence.Exact
}

// Side says which run a side is.
type Side struct {
	Name    string         `json:"name"`
	ID      string         `json:"id"`
	Host    string         `json:"host"`
	Started string         `json:"started"`
	Verdict record.Verdict `json:"verdict"`
}

// Diff is what changed from run A to run B.
type Diff struct {
	A        Side     `json:"a"`
	B        Side     `json:"b"`
	Hardware Hardware `json:"hardware"`
	TPM      TPMMatch `json:"tpm,omitempty"`
	// Wear has every lifetime count of either run. HoursApart is from A's last fingerprint to B's, by their clocks.
	Wear       []Wear   `json:"wear"`
	HoursApart *float64 `json:"hours_apart,omitempty"`
	// Software lists the changed drivers, kernel, engine, images and methods.
	Software []Change `json:"software"`
	// Figures has every measurement of either run, moved or not.
	Figures []Figure `json:"figures"`
}

// Change is one thing that differs. A or B is empty where that side lacks it, or could not read it.
type Change struct {
	Of   string `json:"of"`
	What string `json:"what"`
	A    string `json:"a"`
	B    string `json:"b"`
}

// Comparison is what changed between two bundles. One of the two is set.
type Comparison struct {
	*Diff
	Clusters *Clusters
}

// Value is the one that is set.
func (c Comparison) Value() interface{ WriteText(io.Writer) } {
	if c.Clusters != nil {
		return c.Clusters
	}
	return c.Diff
}

// Deliveries says what changed from a to b. Two clusters go node by node, unless node names one of a's.
// If only one is a cluster, node must name the one to compare with the server.
func Deliveries(a, b *Delivery, node string) (Comparison, error) {
	other := node
	if a.IsCluster() && b.IsCluster() {
		if node == "" {
			return Comparison{Clusters: compareClusters(a, b)}, nil
		}
		other = counterpart(a, b, node)
	}
	before, i, err := a.Pick(node)
	if err != nil {
		return Comparison{}, err
	}
	after, j, err := b.Pick(other)
	if err != nil {
		return Comparison{}, err
	}
	d := Compare(before, after)
	// A node's own bundle may pass although its port failed the tests between nodes.
	d.A.Verdict, d.B.Verdict = a.NodeVerdict(i), b.NodeVerdict(j)
	return Comparison{Diff: &d}, nil
}

// Compare says what changed from a to b.
func Compare(a, b Run) Diff {
	d := Diff{
		A: a.side(), B: b.side(), Hardware: Hosts(a.Evidence.Hosts[0], b.Evidence.Hosts[0]),
		TPM: matchTPMs(a.TPM, b.TPM), Software: []Change{},
	}
	if d.TPM == OtherTPM {
		d.Hardware.swapTPM(a.TPM.ID, b.TPM.ID)
	}
	d.Wear, d.HoursApart = wearOf(a.Odometer, b.Odometer, d.Hardware), a.Odometer.hoursTo(b.Odometer)
	before, after := a.software(), b.software()
	for _, of := range text.Keys(before, after) {
		d.Software = append(d.Software, changes(of, before[of], after[of])...)
	}
	for _, entry := range a.Evidence.Suite.Entries {
		if other := b.Evidence.Suite.Entry(entry.Name); other != nil {
			d.Software = append(d.Software, changes("entry "+entry.Name, parameters(entry), parameters(*other))...)
		}
	}
	d.Figures = figures(a, b, d.Hardware)
	return d
}

func (r Run) side() Side {
	started := startOf(r.Evidence.Run.Sessions)
	return Side{
		Name: r.Name, ID: r.ID, Host: r.Evidence.Hosts[0].Hostname, Started: started, Verdict: r.Results.Verdict,
	}
}

type facts map[string]string

func (r Run) software() map[string]facts {
	host, sessions := r.Evidence.Hosts[0], r.Evidence.Run.Sessions
	engine, images := sessions[0].Engine, facts{}
	for _, session := range sessions {
		for _, image := range session.Images {
			if !strings.Contains(images[image.Name], image.Digest) {
				images[image.Name] = text.Join(" ", images[image.Name], image.Digest)
			}
		}
	}
	all := map[string]facts{
		"system": {
			"OS": host.OS.Name, "kernel": host.OS.Kernel, "kernel command line": host.OS.CommandLine,
			"IOMMU": host.OS.IOMMU,
		},
		"run": {
			"appliance": sessions[0].Appliance.Version,
			"engine":    text.Join(" ", engine.Kind, engine.Product, engine.Version),
			"suite":     r.Evidence.Suite.Name,
		},
		"image": images,
	}
	for _, vendor := range vendors.All() {
		driver := vendor.Driver(host)
		all[vendor.Title+" driver"] = facts{"version": driver.Version, "CUDA": driver.CUDA}
	}
	return all
}

// parameters gives an entry's method, since figures of two methods may differ on one machine.
// It leaves out fixed shapes, which only repeat what tuning chose.
func parameters(entry plan.Entry) facts {
	all := manifests.Parameters(entry.Benchmark)
	delete(all, "fixed")
	if entry.Duration > 0 {
		all["burn-in"] = entry.Duration.String()
	}
	return all
}

// Method gives an entry's parameters in a line.
func Method(entry plan.Entry) string {
	all := parameters(entry)
	var words []string
	for _, key := range text.Keys(all, nil) {
		words = append(words, key+": "+all[key])
	}
	return strings.Join(words, ", ")
}

func changes(of string, a, b facts) (found []Change) {
	for _, what := range text.Keys(a, b) {
		if a[what] != b[what] {
			found = append(found, Change{of, what, a[what], b[what]})
		}
	}
	return found
}

func number(value float64) string { return strconv.FormatFloat(bench.ToDigits(value, 4), 'g', -1, 64) }
