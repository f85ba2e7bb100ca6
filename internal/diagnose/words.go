package diagnose

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// mostTold keeps a diagnosis short. Its Findings list every symptom.
const mostTold = 4

// describe puts a part's symptoms into one sentence, and chooses the fix.
func (d *diagnoser) describe(b *blame) record.Diagnosis {
	out := record.Diagnosis{Status: record.Warn, Cause: b.cause, Kind: b.kind, ID: b.id}
	for _, s := range b.symptoms {
		out.Findings = append(out.Findings, s.index)
		out.Status = out.Status.Worse(s.Status)
	}
	slices.Sort(out.Findings)
	out.NamePhrase, out.Serial = d.name(b.part)

	worst := worstOfEachTopic(b.symptoms)
	out.Phrase, out.Quoted = d.tell(b.part, worst), quoted(b.symptoms, worst[:min(len(worst), mostTold)])
	if b.kind == record.PartGPU && b.cause == record.CauseHardware && out.Status == record.Fail {
		if details := forReturn(d.hosts, b.id); details != nil {
			out.Phrase = record.Say("%s %s", out.Phrase, details)
		}
	}
	out.Name, out.Message = out.NamePhrase.String(), out.Phrase.String()
	out.FixPhrase = d.fix(b, out.Status)
	if out.FixPhrase != nil {
		out.Fix = out.FixPhrase.String()
	}
	return out
}

// quoted gives the indexes of the symptoms that the told ones say word for word. A figure is told in other words.
func quoted(symptoms, told []*symptom) (indexes []int) {
	said := map[string]bool{}
	for _, s := range told {
		if s.topic == nil {
			said[phraseOf(s.Message, s.Phrase).String()] = true
		}
	}
	for _, s := range symptoms {
		if said[s.Message] {
			indexes = append(indexes, s.index)
		}
	}
	return indexes
}

// tell joins the symptoms' clauses. Those that are whole sentences already follow them.
func (d *diagnoser) tell(p part, symptoms []*symptom) *record.Phrase {
	var said *record.Phrase
	var sentences []*record.Phrase
	for _, s := range symptoms[:min(len(symptoms), mostTold)] {
		switch clause := d.clause(p, s); {
		case strings.HasSuffix(clause.Format, "."):
			sentences = append(sentences, clause)
		case said == nil:
			said = clause
		default:
			said = record.Say("%s; %s", said, clause)
		}
	}
	if said != nil {
		if !strings.HasSuffix(said.String(), ".") && !strings.HasSuffix(said.String(), "!") {
			said = record.Say("%s.", said)
		}
		sentences = slices.Insert(sentences, 0, said)
	}
	if len(symptoms) > mostTold {
		sentences = append(sentences, record.Say("Further symptoms: %d.", len(symptoms)-mostTold))
	}
	said = sentences[0]
	for _, sentence := range sentences[1:] {
		said = record.Say("%s %s", said, sentence)
	}
	return said
}

// nameOf gives a part's number, its serial, and its ID if that is not the number.
func nameOf(p collect.Part) *record.Phrase {
	switch {
	case p.Serial != "" && p.Slot != "" && p.PCI.Address != "":
		return record.Say("%s (serial %s, slot %s, %s)", p.TitlePhrase(), p.Serial, p.Slot, p.PCI.Address)
	case p.Serial != "" && p.ID != p.Number:
		return record.Say("%s (serial %s, %s)", p.TitlePhrase(), p.Serial, p.ID)
	case p.Serial != "":
		return record.Say("%s (serial %s)", p.TitlePhrase(), p.Serial)
	case p.ID != p.Number:
		return record.Say("%s (%s)", p.TitlePhrase(), p.ID)
	}
	return record.Say("%s", p.TitlePhrase())
}

// Locate adds to the name of an RDMA port or adapter what finds it in a rack: its GUID, and its card's place.
// A port is given by its own GUID where it has one, since that is what a switch shows, and by its cable.
func Locate(host *record.Fingerprint, id string, name *record.Phrase) *record.Phrase {
	adapterName, number, _ := strings.Cut(id, ":")
	i := slices.IndexFunc(host.RDMA, func(a record.Adapter) bool { return a.Name == adapterName })
	if i < 0 || host.RDMA[i].PCI == nil {
		return name
	}
	adapter := host.RDMA[i]
	guid := adapter.GUID
	for _, port := range adapter.Ports {
		if strconv.Itoa(port.Number) == number {
			guid = cmp.Or(port.GUID, guid)
		}
	}
	var place any = adapter.PCI.Address
	if adapter.Slot != "" {
		place = record.Say("%s in slot %s", place, adapter.Slot)
	}
	if guid == "" {
		return cable.Locate(host, id, record.Say("%s (%s)", name, place))
	}
	return cable.Locate(host, id, record.Say("%s (GUID %s, %s)", name, guid, place))
}

// name gives a part as people know it.
func (d *diagnoser) name(p part) (name *record.Phrase, serial string) {
	switch p.kind {
	case record.PartGPU, record.PartNPU, record.PartAccelerator, record.PartComponent:
		if found, listed := sources.Find(d.host, p.kind, p.id); listed {
			return nameOf(found), found.Serial
		}
		switch p.kind {
		case record.PartGPU:
			return record.Say("GPU at %s", p.id), ""
		case record.PartNPU:
			return record.Say("NPU %s", p.id), ""
		}
		for _, dimm := range d.host.Memory.DIMMs {
			if dimm.Serial != "" && rule.OfDIMM(dimm)[p.kind] == p.id {
				return record.Say("DIMM %s (serial %s)", dimm.Slot, dimm.Serial), dimm.Serial
			}
		}
		return record.Say("%s", p.id), ""
	case record.PartPort, record.PartAdapter:
		name = record.Say("Port %s", p.id)
		if p.kind == record.PartAdapter {
			name = record.Say("Adapter %s", p.id)
		}
		return Locate(d.host, p.id, name), ""
	case record.PartDisk:
		switch disk := d.host.Disk(p.id); {
		case disk == nil || disk.Serial == "":
			return record.Say("Drive %s", p.id), ""
		case disk.Slot != "":
			return record.Say("Drive %s (serial %s, slot %s)", p.id, disk.Serial, disk.Slot), disk.Serial
		case disk.PCI != nil:
			return record.Say("Drive %s (serial %s, %s)", p.id, disk.Serial, disk.PCI.Address), disk.Serial
		default:
			return record.Say("Drive %s (serial %s)", p.id, disk.Serial), disk.Serial
		}
	case record.PartSocket:
		return record.Say("CPU in socket %s", p.id), ""
	case record.PartNUMA:
		return record.Say("NUMA node %s", p.id), ""
	}
	serial = d.host.System.Serial
	if serial != "" {
		return record.Say("Host %s (serial %s)", d.host.Hostname, serial), serial
	}
	return record.Say("Host %s", d.host.Hostname), ""
}

// worstOfEachTopic keeps one symptom of a kind: first the part's own figures, then what was seen directly,
// then wider effects.
func worstOfEachTopic(symptoms []*symptom) []*symptom {
	var kept []*symptom
	index := map[string]int{}
	for _, s := range symptoms {
		key := s.kind()
		if i, seen := index[key]; !seen {
			index[key], kept = len(kept), append(kept, s)
		} else if s.topic != nil &&
			cmp.Or(cmp.Compare(s.Status.Rank(), kept[i].Status.Rank()),
				cmp.Compare(s.clarity(), kept[i].clarity())) > 0 {
			kept[i] = s
		}
	}
	place := func(s *symptom) int {
		switch {
		case s.reach == seenDirectly:
			return 1
		case s.reach > ofPair && s.follows:
			return 2
		}
		return 0
	}
	slices.SortStableFunc(kept, func(a, b *symptom) int { return cmp.Compare(place(a), place(b)) })
	// The direct evidence must not be crowded out.
	if first := slices.IndexFunc(kept, func(s *symptom) bool { return place(s) == 1 }); first > 2 {
		kept = slices.Concat(kept[:2], kept[first:], kept[2:first])
	}
	return kept
}

// kind is the same for the symptoms of which a diagnosis tells only one.
func (s *symptom) kind() string {
	switch {
	case s.topic != nil:
		return s.topic.String()
	case s.Reason != "":
		return string(s.Reason)
	case s.Code == "output" && s.Phrase != nil && !strings.HasPrefix(s.Phrase.Format, "%"):
		// A tool may report one fault in many lines, which differ only in their figures.
		return s.Phrase.Format
	}
	return s.Code + " " + s.Message
}

// expected is what the figure is told against: its peers' or its baseline's, or else the bound that it missed.
func (s *symptom) expected() float64 {
	c := s.Check
	switch {
	case c.Reference != nil && (c.Basis == record.BasisPeers || c.Basis == record.BasisBaseline):
		return *c.Reference
	case c.Min != nil && c.Value < *c.Min:
		return *c.Min
	case c.Max != nil && c.Value > *c.Max:
		return *c.Max
	}
	return *cmp.Or(c.Warn, c.Min, c.Max, &c.Value)
}

// clarity is higher the further a figure is off, and peers speak more plainly than a limit.
func (s *symptom) clarity() float64 {
	off := math.Abs(s.Check.Value-s.expected()) / max(math.Abs(s.Check.Value),
		math.Abs(s.expected()), math.SmallestNonzeroFloat64)
	if s.Check.Basis == record.BasisPeers {
		off++
	}
	return off
}

// clause tells one symptom of a part.
func (d *diagnoser) clause(p part, s *symptom) *record.Phrase {
	if s.topic == nil {
		return phraseOf(s.Message, s.Phrase)
	}
	topic := s.topic
	if len(s.ends) == 1 && s.ends[0] != p && s.ends[0].kind == record.PartNUMA {
		topic = record.Say("%s of NUMA node %s", topic, s.ends[0].id)
	} else if s.eitherEnd {
		topic = record.Say("%s with %s only,", topic, s.otherEnd(p).id)
	}
	value, expected := apart(s.Check.Value, s.expected())
	value = strings.TrimSpace(value + " " + s.Check.Unit)
	switch {
	case s.Check.Reference != nil && s.Check.Basis == record.BasisPeers:
		return record.Say("%s %s against %s for its peers", topic, value, expected)
	case s.Check.Reference != nil && s.Check.Basis == record.BasisBaseline:
		return record.Say("%s %s against %s in the baseline", topic, value, expected)
	}
	return record.Say("%s %s against a limit of %s", topic, value, expected)
}

func (s *symptom) otherEnd(p part) part {
	if s.ends[0] == p {
		return s.ends[1]
	}
	return s.ends[0]
}

// apart writes two figures with three digits, or as many more as it takes to tell them apart.
func apart(a, b float64) (first, second string) {
	for digits := 3; digits <= 10 && first == second; digits++ {
		first = strconv.FormatFloat(bench.ToDigits(a, digits), 'f', -1, 64)
		second = strconv.FormatFloat(bench.ToDigits(b, digits), 'f', -1, 64)
	}
	return first, second
}

// phraseOf gives a text's phrase, or makes the text one.
func phraseOf(text string, phrase *record.Phrase) *record.Phrase {
	if phrase != nil {
		return phrase
	}
	return &record.Phrase{Format: strings.ReplaceAll(text, "%", "%%")}
}

// fix goes by the symptom nearest to the cause: what was seen directly comes before what it slowed.
func (d *diagnoser) fix(b *blame, status record.Status) *record.Phrase {
	own := slices.DeleteFunc(slices.Clone(b.symptoms), func(s *symptom) bool { return s.follows })
	rank := func(s *symptom) bench.Area {
		rank := s.area
		if s.Cause == "" || s.Check != nil {
			rank += bench.AreaOther << 1
		}
		if s.reach != seenDirectly {
			rank += bench.AreaOther << 2
		}
		if s.Status != status && s.area&b.telling == 0 {
			rank += bench.AreaOther << 3
		}
		return rank
	}
	slices.SortStableFunc(own, func(x, y *symptom) int { return cmp.Compare(rank(x), rank(y)) })
	lead := own[0]
	// No new cable cures a device whose memory has failed.
	if i := slices.IndexFunc(own, func(s *symptom) bool { return s.IsUncorrectable() }); i >= 0 && lead.area == bench.AreaCable {
		lead = own[i]
	}
	switch {
	case lead.eitherEnd:
		return record.Say("The fault is here, at %s, or on the way between. "+
			"Swap one end with a sound one and run again.",
			lead.otherEnd(b.part).id)
	case lead.Check != nil && status == record.Warn && b.kind != record.PartHost:
		return record.Say("Run again, and watch it. If it gets worse: %s", fixOf(b.kind, lead.area))
	case lead.Check != nil || lead.Fix == "":
		return fixOf(b.kind, lead.area)
	}
	fix := phraseOf(lead.Fix, lead.FixPhrase)
	// Settings and items of an order are independent, so each needs its own fix.
	told := []string{lead.Fix}
	for _, s := range own {
		if b.cause != record.CauseHardware && s.Check == nil && s.Fix != "" &&
			len(told) < mostTold && !slices.Contains(told, s.Fix) {
			told, fix = append(told, s.Fix), record.Say("%s %s", fix, phraseOf(s.Fix, s.FixPhrase))
		}
	}
	return fix
}

func fixOf(kind string, a bench.Area) *record.Phrase {
	whole := kind == record.PartHost
	switch {
	case a == bench.AreaHostMemory:
		return record.Say("Check that socket's DIMMs and their population, then reseat or replace its processor.")
	case kind == record.PartSocket && a != bench.AreaWrong:
		return record.Say("Check its heat sink and the firmware's power settings, then reseat or replace it.")
	case a == bench.AreaPath && whole:
		return record.Say("Check ACS, the IOMMU, nvidia-peermem and the adapters' settings.")
	case a == bench.AreaPath:
		return record.Say("The device and its adapter are each sound alone. " +
			"Check ACS on the PCIe switch between them, then the switch.")
	case a == bench.AreaHeat:
		return record.Say("Check the fans, the airflow and the heat sink.")
	case a == bench.AreaNVLink && whole:
		return record.Say("No one device stands out. Check the baseboard, and any NVSwitches and their fabric manager's log.")
	case a == bench.AreaWrong && whole:
		return record.Say("No one device stands out. Run the burn-in suite to find which.")
	case whole:
		return record.Say("No one device stands out. Check the firmware's settings, the power and the cooling, " +
			"and that the limit suits this model.")
	case a == bench.AreaPCIe:
		return record.Say("Reseat it or replace the riser.")
	case a == bench.AreaNVLink && kind != record.PartGPU:
		return record.Say("Reseat it. If its links to the others stay slow, replace it or the baseboard.")
	case a == bench.AreaNVLink:
		return record.Say("Reseat it. If its NVLinks stay slow, replace it or the baseboard.")
	case a == bench.AreaCable:
		return record.Say("Clean or replace its cable and transceivers, then try another switch port.")
	case a == bench.AreaAdapter:
		return record.Say("It is slow without its cable too. Reseat the adapter or replace it.")
	case a == bench.AreaWrong || a == bench.AreaMemory || a == bench.AreaCompute:
		return record.Say("Replace it.")
	}
	return record.Say("Reseat it and run again. If nothing changes, replace it.")
}
