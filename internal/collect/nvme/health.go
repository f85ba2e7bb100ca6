package nvme

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

const (
	fixReplace = "Replace the drive."
	fixAirflow = "Check the fans, and the airflow over the drive."
	fixBay     = "Reseat it, or try another bay."
)

func healthTable() rule.Table {
	return rule.Table{Title: "NVMe drives", Rows: []rule.Row{{
		Names: []string{"media_errors"}, What: record.Say("media errors"), Code: "drive-media",
		Fix: fixReplace, LifetimeFix: fixReplace,
		Rise: rule.AnyUncorrectable(), Highest: rule.AnyUncorrectable(),
		Source: "AnalogJ/scrutiny; each is data that the drive could not recover",
	}, {
		Names: []string{"wear"}, Format: "it has used %.0f%% of its rated life", Code: "drive-wear", Fix: fixReplace,
		Highest: rule.Levels{Warn: rule.From(90), Fail: rule.From(101)},
		Source:  "AnalogJ/scrutiny allows 100%; the warning is not calibrated",
	}, {
		Names: []string{"spare_used"}, Format: "it has used %.0f%% of its spare blocks", Code: "drive-wear",
		Fix: fixReplace, Highest: rule.Levels{Warn: rule.From(20)},
		Source: "OCP's ocp-diag-autoval-ssd; spare under the drive's own threshold fails",
	}, {
		Names: []string{"temperature"}, Format: "it was at %.0f °C", Code: "drive-temperature", Fix: fixAirflow,
		Highest: rule.Levels{Warn: rule.From(75), Fail: rule.From(85), PowerSaving: true},
		Source:  "75 °C is from OCP's ocp-diag-autoval-ssd; 85 °C is not calibrated",
	}, {
		Names: []string{"power_on_hours"}, Information: "The order decides, with `new` or `max_hours`",
	}, {
		Names: []string{"error_log_entries"}, Information: "Healthy drives log the commands that they do not have",
	}}}
}

// health grades the worst that any fingerprint shows of each drive.
func health(c *rule.Check) {
	for _, drive := range drives(c.Host) {
		var logs []*record.DriveHealth
		var symptoms []rule.Symptom
		for _, look := range c.Looks {
			switch h := sameDrive(look.Fingerprint, drive).Health; {
			case h == nil: // an older bundle, or a drive that is gone, which another rule reports
			case h.Unread == "":
				logs = append(logs, h)
			case h.Unread == record.DriveSilent:
				symptoms = append(symptoms, rule.Symptom{
					Status: record.Fail, Code: "drive-silent", Phrase: record.Say("it did not answer when asked for its health"),
					Fix: "Reseat the drive and update its firmware. If it comes back, replace the drive.",
				})
			case h.Unread == record.DriveDenied || !rule.Virtual(c.Host): // a hypervisor's volume may have no log
				c.Unread(record.Say("drives' health"), drive.Name)
			}
		}
		highest := map[string]float64{}
		for _, h := range logs {
			symptoms = append(symptoms, warnings(c, h)...)
			highest["wear"] = max(highest["wear"], float64(h.Wear))
			highest["temperature"] = max(highest["temperature"], float64(rule.Value(h.Celsius)))
			if hasSpare(h) {
				highest["spare_used"] = max(highest["spare_used"], float64(100-h.Spare))
			}
		}
		symptoms = append(symptoms, c.Readings(healthTable(), highest)...)
		symptoms = append(symptoms, rule.Counters(c, healthTable(),
			func(f *record.Fingerprint) *record.DriveHealth { return sameDrive(f, drive).KnownHealth() },
			func(h *record.DriveHealth) rule.Counts { return rule.Counts{"media_errors": h.MediaErrors} })...)
		c.Report(rule.OfDrive(drive), symptoms)
	}
}

// warnings gives the faults that a drive itself reports.
func warnings(c *rule.Check, h *record.DriveHealth) (symptoms []rule.Symptom) {
	const spareBit, temperatureBit = 0, 1
	meanings := []*record.Phrase{
		record.Say("its spare blocks are under its threshold"),
		record.Say("its temperature is outside its limits"),
		record.Say("its reliability is degraded"),
		record.Say("it has become read-only"),
		record.Say("its protection against power loss has failed"),
		record.Say("its persistent memory has become read-only"),
		record.Say("bit %d", 6), record.Say("bit %d", 7),
	}
	for bit, meaning := range meanings {
		if h.CriticalWarning&(1<<bit) == 0 && (bit != spareBit || h.Spare >= h.SpareThreshold) {
			continue
		}
		s := rule.Symptom{
			Status: record.Fail, Code: "drive-warning", Fix: fixReplace,
			Phrase: record.Say("critical warning: %s", meaning),
		}
		if bit == temperatureBit {
			s.Status, s.Code, s.Fix = rule.FailIf(!c.SavesPower()), "drive-temperature", fixAirflow
		}
		symptoms = append(symptoms, s)
	}
	return symptoms
}

// withoutNamespace names the drives that the kernel shows no disk of. They are unformatted, or broken.
func withoutNamespace(c *rule.Check) {
	for _, gap := range c.Host.Unread {
		if gap.What == gapUnused && !rule.Virtual(c.Host) {
			c.Unread(record.Say("drives that have no namespace"), gap.Why)
		}
	}
}

// links grades each drive's PCIe link. A hypervisor makes up a guest's.
func links(c *rule.Check) {
	if rule.Virtual(c.Host) {
		return
	}
	all := drives(c.Host)
	for _, drive := range all {
		find := func(f *record.Fingerprint) *record.PCIDevice { return sameDrive(f, drive).PCI }
		c.HotPlugAER(rule.OfDrive(drive), func(f *record.Fingerprint) *record.AER { return rule.Value(find(f)).AER })
		ran := c.Slowest(find)
		most, slotKnown := c.Reach(*drive.PCI, rule.MostOf(drive.PCI.Link))
		if ran == (rule.Link{}) || !ran.Below(most) || c.SavesPower() {
			continue
		}
		// A backplane may have half the lanes of its port, or be a generation older, for all its drives.
		byDesign := 2*ran.Gbps() >= most.Gbps()
		for _, peer := range all {
			byDesign = byDesign && (peer.Model != drive.Model || rule.LinkOf(peer.PCI.Link).Gbps() <= ran.Gbps())
		}
		c.Fault(rule.FailIf(slotKnown && !byDesign), "pcie-link", rule.OfDrive(drive), rule.RanAt(ran, most), fixBay)
	}
}
