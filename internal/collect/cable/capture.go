package cable

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

const (
	// mlx5 is the driver of the adapters that mlxlink reads.
	mlx5 = "mlx5_core"
	// portDeadline is how long the tools have for one port.
	portDeadline = 30 * time.Second
)

// Tools names the programs that a kit carries for this source.
func Tools() []string { return []string{"mstlink", "ethtool", "smpquery"} }

// capture reads all cards at once. The functions of one card share a lock in its firmware, so they take turns.
func capture(ctx context.Context, m *collect.Machine, _ *record.Fingerprint) collect.Raw {
	raw := collect.Raw{}
	var mu sync.Mutex
	var reading sync.WaitGroup
	for _, functions := range cards(m) {
		reading.Go(func() {
			for _, address := range functions {
				own := captureFunction(ctx, m, address)
				mu.Lock()
				maps.Copy(raw, own)
				mu.Unlock()
			}
		})
	}
	reading.Wait()
	return raw
}

// cards lists the physical network functions of each card that has an RDMA device. A bond's second port has none.
func cards(m *collect.Machine) map[string][]string {
	all, withRDMA := map[string][]string{}, map[string]bool{}
	for _, entry := range m.Bus() {
		network := entry.Is("02") || entry.Is("0c06")
		if !network || m.Exists(collect.PCIDevices, entry.Address, "physfn") {
			continue
		}
		card, _, _ := strings.Cut(entry.Address, ".")
		all[card] = append(all[card], entry.Address)
		if adapters, _ := m.List(collect.PCIDevices, entry.Address, "infiniband"); len(adapters) > 0 {
			withRDMA[card] = withRDMA[card] || m.Exists("sys/class/infiniband", adapters[0])
		}
	}
	maps.DeleteFunc(all, func(card string, _ []string) bool { return !withRDMA[card] })
	return all
}

// captureFunction holds every command that the source runs. Each only reads.
func captureFunction(ctx context.Context, m *collect.Machine, address string) collect.Raw {
	ctx, cancel := context.WithTimeoutCause(ctx, portDeadline, collect.Overdue(portDeadline))
	defer cancel()
	raw, dir := collect.Raw{}, filepath.Join(collect.PCIDevices, address)
	keep := func(output string, out collect.Output) { raw[outputName(output, address)] = out }

	var link Link
	if driver, _ := os.Readlink(m.Path(dir, "driver")); filepath.Base(driver) == mlx5 {
		out := run(ctx, m, []string{"mstlink", "mlxlink"}, "-d", address, "--json", "-m", "-c")
		keep(outputLink, out)
		_ = parseMlxlink(out.Text, &link) // read reports what is wrong with it
	}
	if names, _ := m.List(dir, "net"); len(names) > 0 && !link.Listed && !strings.HasPrefix(names[0], "-") {
		keep(outputModule, run(ctx, m, []string{"ethtool"}, "-m", names[0]))
	}
	adapters, _ := m.List(dir, "infiniband")
	down := link.Listed && link.Errors == nil
	if len(adapters) == 0 || down || m.Text(dir, "infiniband", adapters[0], "ports/1/link_layer") != "InfiniBand" {
		return raw
	}
	// The route 0,1 leads out of the port and no further. It needs no subnet manager.
	for _, query := range [][2]string{{outputPeer, "nodeinfo"}, {outputPeerName, "nodedesc"}} {
		out := run(ctx, m, []string{"smpquery"}, "--Ca="+adapters[0], "--Port=1", "--Direct", query[1], "0,1")
		if out.Failure != "" {
			break
		}
		keep(query[0], out)
	}
	return raw
}

// run tries the kit's programs of these names and then the host's, since one may be too old for the adapter.
// It gives the first success, or else the first failure.
func run(ctx context.Context, m *collect.Machine, names []string, args ...string) collect.Output {
	first := collect.Output{Failure: collect.FailureAbsent, Why: strings.Join(names, " or ") + " is not installed"}
	for _, name := range names {
		for _, command := range m.Commands(name, "usr/bin", "usr/sbin") {
			out := m.Run(ctx, append(command, args...))
			if out.Failure == "" {
				return out
			}
			if out.Why = name + ": " + out.Why; first.Command == nil {
				first = out
			}
			if ctx.Err() != nil {
				return first
			}
		}
	}
	return first
}
