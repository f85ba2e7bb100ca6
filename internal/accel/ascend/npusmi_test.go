package ascend

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

const (
	twoChipCards = `+---------------------------------------------------------------------------+
| npu-smi 25.2.0          Version: 25.2.0                                   |
| NPU   Name      | Health       | Power(W)  Temp(C)  Hugepages-Usage(page) |
| Chip  Phy-ID    | Bus-Id       | AICore(%) Memory-Usage(MB) HBM-Usage(MB) |
+=================+==============+==========================================+
| 3     Ascend910 | OK           | 171.2     35       0    / 0              |
| 0     6         | 0000:8D:00.0 | 0         0    / 0         3102 / 65536  |
+---------------------------------------------------------------------------+
| 3     Ascend910 | Alarm        | -         44       0    / 0              |
| 1     7         | 0000:8F:00.0 | 71        0    / 0         60114/ 65536  |
+=================+==============+==========================================+
| NPU     Chip    | Process id   | Process name    | Process memory(MB)     |
| 3       1       | 88213        | python3         | 57012                  |
`
	inferenceCard = `| NPU     Name  | Health       | Power(W)  Temp(C)  Hugepages-Usage(page) |
| Chip    Device | Bus-Id       | AICore(%) Memory-Usage(MB)               |
| 32      310P3  | OK           | NA        41       0     / 0             |
| 0       1      | 0000:5E:00.0 | 0         1390 / 21527                   |
`
	cardsWithNoBus = `| NPU ID | Name        | Health | Power(W)    Temp(C)          Hugepages-Usage(page) |
|        |             | Bus-Id | NPU Util(%) Memory-Usage(MB) HBM-Usage(MB)         |
| 5      | Ascend950DT | OK     | 388.0       52               0     / 0             |
|        |             | NA     | 0           0    / 0         4410  / 98304         |
`
)

func TestNPUTableLayouts(t *testing.T) {
	chip := func(id, card, chip int, address, name, health string, megabytes uint64) record.NPU {
		return record.NPU{ID: id, Card: card, Chip: chip, PCI: record.PCIDevice{Address: address},
			Name: name, Health: health, MemoryBytes: new(megabytes << 20)}
	}
	for table, want := range map[string][]record.NPU{
		twoChipCards: {chip(6, 3, 0, "0000:8d:00.0", "Ascend910", "OK", 65536),
			chip(7, 3, 1, "0000:8f:00.0", "Ascend910", "Alarm", 65536)},
		inferenceCard:  {chip(1, 32, 0, "0000:5e:00.0", "310P3", "OK", 21527)},
		cardsWithNoBus: {chip(5, 5, 0, "", "Ascend950DT", "OK", 98304)},
	} {
		for _, out := range []string{table, strings.ReplaceAll(table, "\n", "\r\n")} {
			_, got, err := parseNPUTable(out)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		}
	}
}

func FuzzNPUTable(f *testing.F) {
	for _, table := range []string{twoChipCards, inferenceCard, cardsWithNoBus} {
		f.Add(table)
	}
	f.Fuzz(func(t *testing.T, out string) {
		_, npus, _ := parseNPUTable(out)
		seen := map[int]bool{}
		for _, npu := range npus {
			if seen[npu.ID] || npu.ID < 0 || npu.PCI.Address != collect.PCIAddress(npu.PCI.Address) ||
				npu.MemoryBytes != nil && *npu.MemoryBytes == 0 {
				t.Fatalf("a chip that cannot be: %+v", npu)
			}
			seen[npu.ID] = true
		}
	})
}

func TestEachDieHasItsOwnBlock(t *testing.T) {
	const common = "\tNPU ID : 7\n\n\tChip ID : 0\n\tTemperature(C) : 40\n\n\tChip ID : 1\n\tAicore Count : 24\n\n" +
		"\tChip Name : mcu\n\tTemperature(C) : 31\n"
	const ecc = "\tNPU ID : 7\n\n\tErrors : 3\n\tChip ID : 0\n\n\tErrors : 9\n\tChip ID : 1\n"
	got := []string{
		commonOf(common, 0)["temperature(c)"], commonOf(common, 1)["temperature(c)"], commonOf(common, 1)["aicore count"],
		eccOf(ecc, 0)["errors"], eccOf(ecc, 1)["errors"], eccOf(ecc, 2)["errors"],
		eccOf("Errors : 5", 0)["errors"], eccOf("Errors : 5", 1)["errors"],
	}
	if diff := cmp.Diff([]string{"40", "", "24", "3", "9", "", "5", ""}, got); diff != "" {
		t.Error(diff)
	}
}
