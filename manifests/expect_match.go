package manifests

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

var (
	versionForm = regexp.MustCompile(`^(>=\s*)?[\pL\d][\pL\d._+()/ -]*$`)
	wordForm    = regexp.MustCompile(`[\pL\d]+\+?`)
	// apartForm finds words that people join to a model's number, as in H100SXM. noiseForm finds words to ignore.
	apartForm = regexp.MustCompile(`(sxm|hgx)\d?|pci-?e|nvl|rtx|ascend|connectx|bluefield`)
	noiseForm = regexp.MustCompile(`\((r|tm)\)|\b(nvidia|tesla|geforce|mellanox|huawei|ascend|` +
		`tensor core|gpu|npu|cpu|processor|hbm\d?e?|ac)\b`)
	sizeForm = regexp.MustCompile(`(\d) ?g(?:i?b)?\b`)
	// chinaForm finds the D of RTX 4090D.
	chinaForm = regexp.MustCompile(`(\d)d\b`)
)

// modelWords splits a name so that "NVIDIA H100-SXM5-80GB" and "h100 sxm 80 GB" read the same.
func modelWords(name string) []string {
	name = apartForm.ReplaceAllStringFunc(strings.ToLower(name), func(word string) string {
		if strings.HasPrefix(word, "sxm") || strings.HasPrefix(word, "hgx") {
			word = "sxm"
		}
		return " " + strings.ReplaceAll(word, "-", "") + " "
	})
	name = noiseForm.ReplaceAllString(strings.ReplaceAll(name, "_", " "), " ")
	name = chinaForm.ReplaceAllString(name, "$1 d")
	return wordForm.FindAllString(sizeForm.ReplaceAllString(name, "${1}gb"), -1)
}

func allAmong(words, all []string) bool {
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(all, word) })
}

// NameMatches reports whether each word of the order is in the name of a processor or disk.
func NameMatches(ordered, name string) bool { return allAmong(modelWords(ordered), modelWords(name)) }

// Identify compares a GPU or NPU with an ordered model. The table's row for its PCI ID decides. Without
// a row there is only the driver's name, which seldom tells the variant, so the answer may be Incomplete.
// bytes is the device's recorded memory, or nil.
func (h Hardware) Identify(
	ordered string, device record.PCIDevice, name string, bytes *uint64,
) (string, record.Status) {
	var model string
	var memory *Size
	var known []string
	if row := h.GPU(device); row != nil {
		model, memory = row.Model, row.Memory
	} else if i := slices.IndexFunc(h.NPUs, func(row NPU) bool { return row.ID == pciID(device) }); i >= 0 {
		// Sub-models share an ID, and only the driver tells them apart.
		model, memory, known = h.NPUs[i].Model, h.NPUs[i].Memory, modelWords(name)
	}
	words := modelWords(ordered)
	chip := slices.IndexFunc(words, func(word string) bool {
		return strings.ContainsAny(word, "0123456789") && !strings.HasSuffix(word, "gb")
	})
	told := modelWords(name)
	hasChip := chip >= 0 && strings.Contains(strings.Join(told, " ")+" ", words[chip]+" ")
	switch {
	case strings.EqualFold(ordered, pciID(device)), model == "" && len(told) > 0 && slices.Equal(words, told):
		return cmp.Or(model, name), record.Pass
	case model == "" && (name == "" || hasChip):
		return name, record.Incomplete
	case model == "":
		return name, record.Fail
	}
	known = append(known, modelWords(model)...)
	// The recorded size wins where it is clearly not the row's, as on a 910B4. Datasheets round, and mix GB with GiB.
	if bytes != nil && memory != nil && float64(*bytes) < 0.9*float64(*memory) {
		memory = new(Size(math.Round(float64(*bytes)/(1<<30)) * 1e9))
		model += " (" + Quantity{float64(*memory) / 1e9, "GB"}.String() + ")"
		known = slices.DeleteFunc(known, func(word string) bool { return strings.HasSuffix(word, "gb") })
	}
	if memory != nil {
		known = append(known, modelWords(Quantity{float64(*memory) / 1e9, "GB"}.String())...)
	}
	// The table leaves the form out for a model that has only one. That is SXM for the H20, and PCIe for the others.
	if slices.Contains(known, "h20") {
		known = append(known, "sxm")
	} else if !slices.Contains(known, "sxm") {
		known = append(known, "pcie")
	}
	// The driver names a GH200 by the memory of its processor.
	if slices.Contains(known, "gh200") {
		known = append(known, told...)
	}
	// These words make it another product: an RTX 4090 D is no RTX 4090, and a Max-Q has half the power.
	for _, word := range []string{"d", "q", "pro"} {
		if slices.Contains(known, word) && !slices.Contains(words, word) {
			return model, record.Fail
		}
	}
	if allAmong(words, known) && (chip >= 0 || slices.Equal(words, modelWords(model))) {
		return model, record.Pass
	}
	if len(words) == 0 {
		return model, record.Fail
	}
	return h.otherBin(words, told, device, model)
}

var adapterModels = map[string]string{
	"15b3:1013": "ConnectX-4", "15b3:1015": "ConnectX-4 Lx",
	"15b3:1017": "ConnectX-5", "15b3:1019": "ConnectX-5 Ex",
	"15b3:101b": "ConnectX-6", "15b3:101d": "ConnectX-6 Dx", "15b3:101f": "ConnectX-6 Lx",
	"15b3:1021": "ConnectX-7", "15b3:1023": "ConnectX-8",
	"15b3:a2d6": "BlueField-2", "15b3:a2dc": "BlueField-3",
}

// AdapterModel names an adapter by its PCI ID, or else as its driver does.
func AdapterModel(adapter record.Adapter) string {
	if adapter.PCI == nil {
		return adapter.Type
	}
	return cmp.Or(adapterModels[pciID(*adapter.PCI)], adapter.Type)
}

// AdapterMatches reports whether the order names the adapter's model, type, board or PCI ID.
func AdapterMatches(ordered string, adapter record.Adapter) bool {
	squash := func(name string) string {
		return strings.Replace(strings.Join(modelWords(name), ""), "connectx", "cx", 1)
	}
	names := []string{AdapterModel(adapter), adapter.Type, adapter.Board}
	if adapter.PCI != nil {
		names = append(names, pciID(*adapter.PCI))
	}
	ordered = squash(ordered)
	return slices.ContainsFunc(names, func(name string) bool { return squash(name) == ordered })
}

// VersionMatches reports whether a version is the ordered one,
// is of its series ("580"), or is new enough (">= 570.124").
func VersionMatches(ordered, version string) bool {
	ordered, orNewer := strings.CutPrefix(ordered, ">=")
	want := wordForm.FindAllString(strings.ToLower(ordered), -1)
	have := wordForm.FindAllString(strings.ToLower(version), -1)
	order := slices.CompareFunc(have[:min(len(have), len(want))], want, compareDigits)
	return order == 0 || orNewer && order > 0
}

// compareDigits compares two numbers of any length. Without leading zeros,
// the longer is the greater, in decimal and in a VBIOS's hexadecimal.
func compareDigits(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
