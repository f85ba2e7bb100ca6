package grade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Changes says how the machine in one fingerprint differs from that in an earlier one.
func Changes(before, after *record.Fingerprint) []string {
	var all []string
	for _, change := range changes(before, after) {
		if !change.doubtful {
			all = append(all, change.what.String())
		}
	}
	return all
}

type change struct {
	what *record.Phrase
	presence
}

// presence is a part that one fingerprint has.
type presence struct {
	part record.Labels
	// doubtful marks a disk that may be no part of the machine.
	doubtful bool
}

// inventory holds the parts of one kind by their descriptions. It is nil if they could not be listed.
type inventory map[string]presence

func changes(before, after *record.Fingerprint) []change {
	var changes []change
	old, now := traits(before), traits(after)
	for i, trait := range old {
		// Only root reads the serial and the UUID, so one that is unknown on either side says nothing.
		if was, is := trait[1], now[i][1]; was != "" && is != "" && was != is {
			changes = append(changes, change{what: record.Say("the %s changed from %s to %s", trait[0], was, is)})
		}
	}
	type nthList int
	for i, list := range []func(*record.Fingerprint) inventory{devices, drives, dimms} {
		was, is := record.Derive(before, nthList(i), list), record.Derive(after, nthList(i), list)
		if was == nil || is == nil || maps.EqualFunc(was, is, func(presence, presence) bool { return true }) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(was)) {
			if _, stays := is[name]; !stays {
				changes = append(changes, change{record.Say("%s went missing", name), was[name]})
			}
		}
		for _, name := range slices.Sorted(maps.Keys(is)) {
			if _, known := was[name]; !known {
				changes = append(changes, change{record.Say("%s appeared", name), is[name]})
			}
		}
	}
	return slices.Concat(changes, changedComponents(before, after), changedParts(before, after))
}

// traits lists the names and values of what is counted or named once for the whole machine.
func traits(host *record.Fingerprint) [][2]string {
	var switches, nodes *int
	if host.NVIDIA.State == record.DriverOK && !host.Gapped(record.GapPCI) {
		switches = &host.NVIDIA.NVSwitches
	}
	if len(host.NUMA) > 0 {
		memoryOnly := func(n record.NUMANode) bool { return n.CPUs == "" }
		nodes = new(len(slices.DeleteFunc(slices.Clone(host.NUMA), memoryOnly)))
	}
	return [][2]string{
		{"system serial", host.System.Serial},
		{"system UUID", host.System.UUID},
		{"product name", host.System.Product},
		{"board serial", host.System.BoardSerial},
		{"processor", host.CPU.Model},
		{"processor thread count", text.Known("%d", host.CPU.Threads)},
		{"NUMA node count", text.Known("%d", nodes)},
		{"installed memory in bytes", text.Known("%d", host.Memory.InstalledBytes)},
		{"NVSwitch count", text.Known("%d", switches)},
	}
}

func devices(host *record.Fingerprint) inventory {
	all := inventory{}
	for _, p := range vendors.Parts(host) {
		name := fmt.Sprintf("%s %s (%s)", p.Kind, p.ID, cmp.Or(p.UUID, p.Serial, p.PCI.Address))
		all[name] = presence{part: p.Labels()}
	}
	for _, adapter := range host.RDMA {
		all[fmt.Sprintf("RDMA adapter %s (%s)", adapter.Name, adapter.GUID)] = presence{part: rule.OfAdapter(adapter)}
	}
	return all
}

// drives goes by serial numbers, since a restart may hand out the names in another order.
func drives(host *record.Fingerprint) inventory {
	if host.Gapped(record.GapDisks) {
		return nil
	}
	all, nameless := inventory{}, map[string]int{}
	for _, disk := range host.Disks {
		// The kernel keeps the name of a drive whose controller has died, and gives it a size of 0.
		dead := disk.Bytes != nil && *disk.Bytes == 0
		if dead || disk.Foreign() {
			continue
		}
		id := disk.Serial
		if id == "" {
			id = fmt.Sprint(rule.Value(disk.Bytes)/1e9, " GB")
			nameless[disk.Model+id]++
			id += fmt.Sprint(" #", nameless[disk.Model+id])
		}
		// A guest's disks come and go at its owner's word, and an older release did not tell a USB stick from a drive.
		doubtful := rule.Virtual(host) || disk.External == nil && !strings.HasPrefix(disk.Name, "nvme")
		name := strings.Join(strings.Fields(fmt.Sprintf("drive %s (%s)", disk.Model, id)), " ")
		if _, listed := all[name]; !listed {
			all[name] = presence{rule.OfDrive(disk), doubtful}
		}
	}
	return all
}

func dimms(host *record.Fingerprint) inventory {
	if len(host.Memory.DIMMs) == 0 || rule.Virtual(host) {
		return nil
	}
	all := inventory{}
	for _, dimm := range host.Memory.DIMMs {
		name := fmt.Sprintf("DIMM %s (%s)", dimm.Slot, cmp.Or(dimm.Serial, dimm.PartNumber, "-"))
		all[name] = presence{part: rule.OfDIMM(dimm)}
	}
	return all
}

// changedComponents goes by serials where both fingerprints have them, and by places where one has not.
func changedComponents(before, after *record.Fingerprint) (changes []change) {
	unlisted := sources.UnlistedKinds(before, after)
	lacking := func(these, those []collect.Part, format string) {
		for _, p := range these {
			same := func(q collect.Part) bool {
				if p.Serial == "" || q.Serial == "" {
					return p.ID == q.ID
				}
				return p.Kind == q.Kind && p.Serial == q.Serial
			}
			if !unlisted[p.Kind] && !p.Pluggable && !slices.ContainsFunc(those, same) {
				name := record.Say("%s (%s)", p.TitlePhrase(), cmp.Or(p.Serial, p.ID))
				changes = append(changes, change{record.Say(format, name), presence{part: p.Labels()}})
			}
		}
	}
	was, is := sources.Components(before), sources.Components(after)
	lacking(was, is, "%s went missing")
	lacking(is, was, "%s appeared")
	return changes
}

// changedParts finds the parts that are still there, and have lost memory or a port.
func changedParts(before, after *record.Fingerprint) (changes []change) {
	now := vendors.Parts(after)
	for _, was := range vendors.Parts(before) {
		i := slices.IndexFunc(now, func(p collect.Part) bool { return p.Label == was.Label && p.ID == was.ID })
		if i < 0 {
			continue
		}
		is := now[i]
		had, has := rule.Value(was.MemoryBytes)>>20, rule.Value(is.MemoryBytes)>>20
		// ECC takes a share of some cards' memory.
		if has > 0 && has < had/50*49 && was.Describe().Settings["ECC"] == is.Describe().Settings["ECC"] {
			changes = append(changes, change{
				record.Say("the memory of %s fell from %d to %d MiB", was.Title(), had, has),
				presence{part: was.Labels()},
			})
		}
	}
	for _, was := range before.RDMA {
		i := slices.IndexFunc(after.RDMA, func(a record.Adapter) bool { return a.Name == was.Name })
		if i >= 0 && len(after.RDMA[i].Ports) < len(was.Ports) && !after.Gapped(record.GapRDMA) {
			changes = append(changes, change{
				record.Say("a port of %s went missing", was.Name), presence{part: rule.OfAdapter(was)},
			})
		}
	}
	return changes
}
