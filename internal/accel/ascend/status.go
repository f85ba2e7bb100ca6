package ascend

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"sync"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// StatusName is the name of the source that StatusSource gives.
const StatusName = "ascend-status"

//go:embed zh.json
var chinese string

// StatusSource gives each NPU's fault codes, counters, links and optics. It is apart from the
// vendor's own source because older bundles have that one, and must not be blamed for lacking this.
func StatusSource() collect.Source {
	return collect.Source{
		Name: StatusName, Since: 3, Capture: captureStatus, Read: readStatus,
		Applies: func(f *record.Fingerprint) bool { return len(f.NPUs) > 0 },
		Rules:   []rule.Rule{statusRules}, Tables: tables, Wear: wear, Section: section, Chinese: chinese,
	}
}

// Status is what the tools say of one NPU at one moment. A field that could not be read is nil.
type Status struct {
	// Faults is empty if the driver lists no code.
	Faults []string    `json:"faults"`
	Memory rule.Counts `json:"memory,omitempty"`
	HCCS   *HCCS       `json:"hccs,omitempty"`
	Port   rule.Counts `json:"port,omitempty"`
	// Module has no fields if the port has none, or one that tells nothing.
	Module *cable.Module `json:"module,omitempty"`
}

// HCCS is an NPU's links to other NPUs.
type HCCS struct {
	OK    bool   `json:"ok"`
	Links []Link `json:"links"`
}

// Link is one HCCS link. It has no lanes if it is down, or if the board does not use it.
type Link struct {
	Lanes  int         `json:"lanes"`
	Counts rule.Counts `json:"counts,omitempty"`
}

// Statuses holds a Status for each NPU, by its physical ID.
type Statuses map[int]*Status

// StatusesOf gives nil for a fingerprint that is older than the source.
func StatusesOf(f *record.Fingerprint) Statuses {
	return rule.Value(collect.Facts[Statuses](f, StatusName))
}

func captureStatus(ctx context.Context, m *collect.Machine, _ *record.Fingerprint) collect.Raw {
	smi, hccn := findTool(m, "npu-smi"), findTool(m, "hccn_tool")
	if smi == "" {
		return nil
	}
	_, npus, _ := parseNPUTable(runTool(ctx, m, smi, "info").Text)
	raw := collect.Raw{}
	var mu sync.Mutex
	var chips sync.WaitGroup
	for _, npu := range npus {
		ask := func(query string, argv ...string) {
			out := runTool(ctx, m, argv...)
			mu.Lock()
			defer mu.Unlock()
			raw[chipOutput(query, npu.ID)] = out
		}
		card, chip := strconv.Itoa(npu.Card), strconv.Itoa(npu.Chip)
		chips.Go(func() {
			ask("health", smi, "info", "-t", "health", "-i", card, "-c", chip)
			ask("ecc", smi, "info", "-t", "ecc", "-i", card)
			ask("hccs", smi, "info", "-t", "hccs", "-i", card, "-c", chip)
		})
		if hccn == "" {
			continue
		}
		chips.Go(func() {
			for _, query := range []string{"link_stat", "stat", "optical"} {
				ask(query, hccn, "-i", strconv.Itoa(npu.ID), "-"+query, "-g")
			}
		})
	}
	chips.Wait()
	return raw
}

func readStatus(raw collect.Raw, f *record.Fingerprint) {
	if len(f.NPUs) == 0 {
		return
	}
	all := Statuses{}
	for _, npu := range f.NPUs {
		text := func(query string) string {
			if out := raw[chipOutput(query, npu.ID)]; out.Failure == "" {
				return out.Text
			}
			return ""
		}
		s := &Status{
			Faults: parseFaults(text("health")), Memory: parseECC(text("ecc"), npu.Chip), HCCS: parseHCCS(text("hccs")),
			Port: parsePort(text("link_stat"), text("stat")),
			// The tool fails for a cable that it cannot read, and says so.
			Module: parseOptical(raw[chipOutput("optical", npu.ID)].Text),
		}
		all[npu.ID] = s
		cabled := rule.Is(npu.LinkUp, true)
		for query, lacking := range map[string]bool{
			"health": s.Faults == nil, "ecc": s.Memory == nil, "hccs": s.HCCS == nil && hasHCCS(npu),
			"link_stat": cabled && !counted(s.Port, countLinkUps), "stat": cabled && !counted(s.Port, countBadPackets),
			"optical": cabled && s.Module == nil,
		} {
			if lacking {
				f.Unread = append(f.Unread, record.Gap{
					What: fmt.Sprintf("NPU %d %s", npu.ID, query), Why: whyUnread(raw[chipOutput(query, npu.ID)]),
				})
			}
		}
	}
	collect.SetFacts(f, StatusName, all)
}

// hasHCCS is true of a 910B or A3 module. The same chips on plug-in cards show no network port.
func hasHCCS(npu record.NPU) bool {
	return (npu.PCI.Device == "d802" || npu.PCI.Device == "d803") && npu.LinkUp != nil
}

func counted(counts rule.Counts, name string) bool {
	_, known := counts[name]
	return known
}
