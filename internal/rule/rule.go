// Package rule says what a health rule is, and holds what rules share: counters that are followed
// through the fingerprints, the kernel log, telemetry and PCIe links. It is pure.
package rule

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Rule looks at a run, and reports what it finds to the Check. It cannot see what other rules have found.
type Rule func(*Check)

// Run is all that the rules read.
type Run struct {
	Expect   *manifests.Expect
	Hardware manifests.Hardware
	// Looks has one or more, in order.
	Looks   []Look
	Sensors Sensors
	// Minutes is how long the attempts took together, and MinutesAcross how long the tests between nodes did.
	Minutes, MinutesAcross float64
}

// Look is a fingerprint, with the kernel log that was taken with it.
type Look struct {
	*record.Fingerprint
	// Log is nil if there is none.
	Log *record.KernelLog
	// Closing is true at the end of a session. Before the next, someone may have unplugged a cable for a repair.
	Closing bool
	// Readings are those of the session that it opens.
	Readings record.Readings
	// Recounted is the fingerprint with the counts of its record.Recount. It is nil unless those differ from its own.
	Recounted *record.Fingerprint
	// Across is true where the tests between nodes begin.
	Across bool
}

// Check is the input of a rule, and takes its output.
type Check struct {
	Run
	// Host is the first fingerprint.
	Host *record.Fingerprint
	// Ports are the RDMA ports that are graded: those that were ordered, or else those that are up.
	Ports []manifests.HostPort

	out *output
}

type output struct {
	findings []record.Finding
	order    []record.OrderLine
	unread   []gap
}

// Apply runs the rules. It gives their findings, and the order beside the delivery.
func Apply(run Run, rules ...Rule) ([]record.Finding, []record.OrderLine) {
	c := &Check{Run: run, Host: run.Looks[0].Fingerprint, out: &output{}}
	if c.PortsOrdered() {
		c.Ports = slices.Concat(c.Expect.Ports(c.Host)...)
	} else {
		c.Ports = slices.DeleteFunc(manifests.HostPorts(c.Host), func(p manifests.HostPort) bool { return !p.Up() })
	}
	for _, rule := range rules {
		rule(c)
	}
	c.reportUnread()
	return c.out.findings, c.out.order
}

// FindingsOf gives what another rule finds, and reports none of it. It is for a rule that must not repeat that one.
func (c *Check) FindingsOf(other Rule) []record.Finding {
	apart := *c
	apart.out = &output{}
	other(&apart)
	return apart.out.findings
}

// PortsOrdered reports whether the order names RDMA ports.
func (c *Check) PortsOrdered() bool { return c.Expect != nil && len(c.Expect.RDMA) > 0 }

// Strict is the status of a flaw that a machine in use may have and a new one may not: it fails only under an order.
func (c *Check) Strict() record.Status { return FailIf(c.Expect != nil) }

// SavesPower is true of a laptop under no order. It slows its clocks and links by design, above all on battery,
// and a link that often sleeps may count many corrected errors.
func (c *Check) SavesPower() bool { return c.Expect == nil && c.Host.Laptop() }

// FailIf gives Fail or Warn.
func FailIf(bad bool) record.Status {
	if bad {
		return record.Fail
	}
	return record.Warn
}

// Add reports a finding. part is nil for the host as a whole.
func (c *Check) Add(
	status record.Status, cause record.Cause, code string, part record.Labels, phrase *record.Phrase, fix string,
) {
	c.out.findings = append(c.out.findings, record.Finding{
		Status: status, Cause: cause, Code: code, Labels: part, Message: phrase.String(), Phrase: phrase, Fix: fix,
	})
}

// Because gives a reason to the finding that was reported last.
func (c *Check) Because(reason record.Reason) { c.out.findings[len(c.out.findings)-1].Reason = reason }

// Fault reports faulty hardware.
func (c *Check) Fault(status record.Status, code string, part record.Labels, phrase *record.Phrase, fix string) {
	c.Add(status, record.CauseHardware, code, part, phrase, fix)
}

// Setting reports a wrong configuration.
func (c *Check) Setting(status record.Status, code string, part record.Labels, phrase *record.Phrase, fix string) {
	c.Add(status, record.CauseConfiguration, code, part, phrase, fix)
}

// OfPort names an RDMA port in a finding.
func OfPort(p manifests.HostPort) record.Labels { return record.Labels{bench.LabelPort: p.Name} }

// OfAdapter names an RDMA adapter in a finding.
func OfAdapter(a record.Adapter) record.Labels { return record.Labels{record.PartAdapter: a.Name} }

// Is reports whether a flag is known and has this value.
func Is(flag *bool, value bool) bool { return flag != nil && *flag == value }

// Value gives the zero value for nil.
func Value[T any](p *T) T {
	if p == nil {
		var zero T
		return zero
	}
	return *p
}

// Join lists one or more phrases.
func Join(items []*record.Phrase) *record.Phrase {
	all := items[0]
	for _, item := range items[1:] {
		all = record.Say("%s, %s", all, item)
	}
	return all
}

// Brief lists names, and cuts a long list short.
func Brief(names []string) string { return text.Clip(strings.Join(names, " "), 110) }
