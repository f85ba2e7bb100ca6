package ascend

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

var (
	// blockStart begins a chip's lines in `-t common`. The card's controller has a name in place of an ID.
	blockStart = regexp.MustCompile(`(?m)^[ \t]*Chip (ID|Name) *:.*$`)
	// blockEnd closes a chip's lines in `-t ecc`.
	blockEnd  = regexp.MustCompile(`(?m)^[ \t]*Chip ID *:.*$`)
	columnGap = regexp.MustCompile(`\s{2,}`)
)

// commonOf gives one chip's values from `npu-smi info -t common -i CARD`.
func commonOf(out string, chip int) map[string]string {
	cuts := []int{0}
	for _, at := range blockStart.FindAllStringIndex(out, -1) {
		cuts = append(cuts, at[0])
	}
	return blockOf(out, cuts, chip)
}

// eccOf gives one chip's values from `npu-smi info -t ecc -i CARD`.
func eccOf(out string, chip int) map[string]string {
	cuts := []int{0}
	for _, at := range blockEnd.FindAllStringIndex(out, -1) {
		cuts = append(cuts, at[1])
	}
	return blockOf(out, cuts, chip)
}

// blockOf cuts a card's output at the offsets, and gives a chip's part. A card with one chip may not name it.
func blockOf(out string, cuts []int, chip int) map[string]string {
	cuts = append(cuts, len(out))
	for i := range len(cuts) - 1 {
		block := collect.Pairs(out[cuts[i]:cuts[i+1]], ":")
		if block["chip id"] == strconv.Itoa(chip) || chip == 0 && !blockEnd.MatchString(out) {
			return block
		}
	}
	return nil
}

// logicalID finds a chip in `npu-smi info -m`.
func logicalID(out string, npu record.NPU) *int {
	var head []string
	for line := range strings.Lines(out) {
		cells := columnGap.Split(strings.TrimSpace(line), -1)
		cell := func(name string) string {
			if i := slices.Index(head, name); i >= 0 && i < len(cells) {
				return cells[i]
			}
			return ""
		}
		if cells[0] == "NPU ID" {
			head = cells
		} else if cell("NPU ID") == strconv.Itoa(npu.Card) && cell("Chip ID") == strconv.Itoa(npu.Chip) {
			return collect.Whole(cell("Chip Logic ID"))
		}
	}
	return nil
}
