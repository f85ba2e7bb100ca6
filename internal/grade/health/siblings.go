package health

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
)

func orderOf(c *rule.Check, vendor accel.Vendor) accel.Order {
	if c.Expect == nil || vendor.Order == nil {
		return accel.Order{}
	}
	return rule.Value(vendor.Order(c.Expect))
}

// alikeAccelerators compares the memory and the network ports of accelerators of one model.
func alikeAccelerators(c *rule.Check) {
	model := func(p collect.Part) string { return p.PCI.Device + p.Model }
	// On GDDR memory, ECC takes a share of the size.
	modelAndECC := func(p collect.Part) string { return model(p) + p.Describe().Settings["ECC"] }
	mebibytes := func(p collect.Part) float64 { return float64(rule.Value(p.MemoryBytes) >> 20) }
	for _, vendor := range vendors.All() {
		parts := vendor.Parts(c.Host)
		for _, odd := range rule.Odd(parts, modelAndECC, mebibytes) {
			c.Unlike(rule.FailIf(odd.Less()), odd.Part.Labels(), record.Say("memory in MiB"), odd.Value, odd.Usual)
		}
		ordered := manifests.Amount(orderOf(c, vendor).Rate, manifests.Gbps)
		for _, odd := range rule.Odd(parts, model, func(p collect.Part) float64 { return rule.Value(p.LinkGbps) }) {
			// The order's rule reports a port that is slower than ordered.
			if odd.Less() && odd.Value >= ordered {
				c.SlowPort(record.Fail, odd.Part.Labels(), odd.Value, odd.Usual)
			}
		}
	}
}

// oneModel finds a mix of models. It fails only where an order names one model, which each of them fits.
func oneModel(c *rule.Check) {
	for _, vendor := range vendors.All() {
		ordered, parts := orderOf(c, vendor).Model, vendor.Parts(c.Host)
		var models []string
		for _, p := range parts {
			if p.Model != "" {
				models = append(models, p.Model)
			}
		}
		refused := func(p collect.Part) bool {
			_, status := c.Hardware.Identify(ordered, p.PCI, c.Hardware.NameOf(c.Host, p.PCI, p.Model), p.MemoryBytes)
			return ordered != "" && status == record.Fail
		}
		distinct := slices.Compact(slices.Sorted(slices.Values(models)))
		if len(distinct) < 2 || slices.ContainsFunc(parts, refused) {
			continue
		}
		const fix = "If the mix is not meant, have the vendor deliver one model."
		status := rule.FailIf(ordered != "")
		usual, found := rule.Commonest(models)
		if !found {
			c.Add(status, record.CauseOrder, "mixed-models", nil,
				record.Say("It has a mix of models: %s.", strings.Join(distinct, ", ")), fix)
			continue
		}
		for _, p := range parts {
			if p.Model != "" && p.Model != usual {
				c.Add(status, record.CauseOrder, "mixed-models", p.Labels(),
					record.Say("it is a %s, and most of the others are %s", p.Model, usual), fix)
			}
		}
	}
}

// alikeDIMMs compares DIMMs of one part number. Some firmware gives unlike ones the same placeholder,
// so it takes a clear majority to blame one. dimm-population warns of any other mix.
func alikeDIMMs(c *rule.Check) {
	if rule.Virtual(c.Host) {
		return
	}
	nameless := func(d record.DIMM) bool { return d.PartNumber == "" }
	dimms := slices.DeleteFunc(slices.Clone(c.Host.Memory.DIMMs), nameless)
	model := func(d record.DIMM) string { return d.PartNumber }
	compare := func(what *record.Phrase, value func(record.DIMM) float64) {
		for _, odd := range rule.Odd(dimms, model, value) {
			if odd.Less() && odd.Agree > 2*odd.Differ {
				c.Unlike(record.Fail, rule.OfDIMM(odd.Part), what, odd.Value, odd.Usual)
			}
		}
	}
	compare(record.Say("memory in MiB"), func(d record.DIMM) float64 { return float64(rule.Value(d.Bytes) >> 20) })
	compare(record.Say("speed in MT/s"), func(d record.DIMM) float64 { return float64(rule.Value(d.SpeedMTs)) })
}

// alikeDrives compares NVMe drives of one model. A RAID controller gives all its volumes one model.
func alikeDrives(c *rule.Check) {
	if rule.Virtual(c.Host) {
		return
	}
	drives := nvmeDrives(c.Host)
	model := func(d record.Disk) string { return d.Model }
	gigabytes := func(d record.Disk) float64 { return float64(rule.Value(d.Bytes)) / 1e9 }
	for _, odd := range rule.Odd(drives, model, gigabytes) {
		// Some makers use one name for all sizes, so a smaller pair may be the boot drives.
		alone := odd.Less() && odd.Differ == 1 && odd.Agree > 2
		c.Unlike(rule.FailIf(alone), rule.OfDrive(odd.Part), record.Say("size in GB"), odd.Value, odd.Usual)
	}
}

// nvmeDrives lists the server's own NVMe drives, each with the size of all its namespaces.
func nvmeDrives(host *record.Fingerprint) []record.Disk {
	return slices.DeleteFunc(host.Drives(), func(d record.Disk) bool {
		// Amazon's bare-metal hosts show network volumes as NVMe drives.
		return !strings.HasPrefix(d.Name, "nvme") || d.Outside() ||
			d.Model == "" || d.Model == "Amazon Elastic Block Store"
	})
}
