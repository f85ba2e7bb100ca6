package probe

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/scrub"
)

// Capture gives, as one text, what the accelerators' read-only tools print, without what identifies the host.
// outputs counts the tools' answers, and is 0 on a host with no such tool.
func (p Prober) Capture(ctx context.Context) (text string, outputs int) {
	host, m := p.Fingerprint(ctx), p.machine()
	ctx, cancel := context.WithTimeoutCause(ctx, m.Deadline, collect.Overdue(m.Deadline))
	defer cancel()
	var out strings.Builder
	fmt.Fprintf(&out, "%s, %s, %s\n", host.System.Product, host.OS.Name, host.OS.Arch)
	for _, vendor := range vendors.All() {
		raw := collect.Raw{}
		if vendor.Read != nil {
			maps.Copy(raw, vendor.Capture(ctx, m, &record.Fingerprint{}))
		}
		if vendor.Outputs != nil {
			maps.Copy(raw, vendor.Outputs(ctx, m, host))
		}
		for _, name := range slices.Sorted(maps.Keys(raw)) {
			fmt.Fprintf(&out, "\n==== %s/%s\n", vendor.Name, name)
			if command := raw[name].Command; command != nil {
				fmt.Fprintf(&out, "==== $ %s\n", strings.Join(command, " "))
			}
			if failure := raw[name].Failure; failure != "" {
				fmt.Fprintf(&out, "==== %s: %s\n", failure, raw[name].Why)
			}
			out.WriteString(raw[name].Text)
		}
		outputs += len(raw)
	}
	known, _ := json.MarshalIndent(host, "", " ") // it is stored as JSON in every run
	return scrub.Text(out.String(), string(known)), outputs
}
