// Package cable reads and grades what is plugged into RDMA ports: each module's identity and sensors, each link's
// bit errors, and what is at its other end. Module.Symptoms also serves for the modules of other devices.
package cable

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Name is the source's name.
const Name = "cables"

//go:embed zh.json
var chinese string

// Source gives the cables.
func Source() collect.Source {
	return collect.Source{
		Name: Name, Since: 3, Capture: capture, Read: read, Applies: applies, Parts: parts,
		Rules: []rule.Rule{modules, bitErrors, flaps, replaced, unreadUnordered}, Order: order, AsOrdered: asOrdered,
		Section: section, Chinese: chinese,
	}
}

// Link is what is known of the port of one PCI function.
type Link struct {
	PCI string `json:"pci"`
	// Listed is true if a tool said what is plugged in. Module is then nil for an empty cage.
	Listed bool    `json:"listed,omitempty"`
	Module *Module `json:"module,omitempty"`
	// Errors is nil for a link that is down, and where no tool gives them.
	Errors *Errors `json:"errors,omitempty"`
	Peer   *Peer   `json:"peer,omitempty"`
	// Why says what went wrong with a tool.
	Why string `json:"why,omitempty"`
}

// The outputs of one PCI function.
const (
	outputLink     = "link"
	outputModule   = "module"
	outputPeer     = "peer"
	outputPeerName = "name"
)

// outputName gives "link_0000-1b-00-0".
func outputName(output, address string) string {
	return output + "_" + strings.ReplaceAll(strings.ReplaceAll(address, ":", "-"), ".", "-")
}

func addressOf(outputName string) string {
	_, address, _ := strings.Cut(outputName, "_")
	return collect.PCIAddress(strings.Replace(strings.Replace(address, "-", ":", 2), "-", ".", 1))
}

func read(raw collect.Raw, f *record.Fingerprint) {
	if len(raw) == 0 && !applies(f) {
		return
	}
	addresses := map[string]bool{}
	for name := range raw {
		addresses[addressOf(name)] = true
	}
	delete(addresses, "")
	links := []Link{}
	for _, address := range slices.Sorted(maps.Keys(addresses)) {
		links = append(links, readLink(raw, address))
	}
	collect.SetFacts(f, Name, links)
	for _, end := range endsOf(links, f) {
		if end.Port.Up() && !end.Listed {
			collect.AddGaps(f, record.Gap{What: Name, Why: end.whyUnread()})
		}
	}
}

func readLink(raw collect.Raw, address string) Link {
	link := Link{PCI: address}
	for _, tool := range []struct {
		output string
		parse  func(string, *Link) error
	}{{outputLink, parseMlxlink}, {outputModule, parseEthtool}} {
		out, ran := raw[outputName(tool.output, address)]
		if !ran {
			continue
		}
		// mlxlink exits 1 if one section fails, and still prints the others.
		switch err := tool.parse(out.Text, &link); {
		case link.Why != "":
		case out.Failure != "":
			link.Why = collect.OneLine(out.Why)
		case err != nil:
			link.Why = collect.OneLine(err.Error())
		}
	}
	link.Peer = parsePeer(raw[outputName(outputPeer, address)].Text, raw[outputName(outputPeerName, address)].Text)
	return link
}

// physical is false for a software device and a virtual function, which have no cable of their own.
func physical(p manifests.HostPort) bool { return p.Adapter.PCI != nil && !p.Virtual() }

func applies(f *record.Fingerprint) bool {
	return slices.ContainsFunc(manifests.HostPorts(f), physical)
}

// end is our end of a cable.
type end struct {
	Link
	Port manifests.HostPort
	// ID is the port's name. A bond's further members add their PCI address.
	ID string
}

func (e end) whyUnread() string { return cmp.Or(e.Why, "no tool reads this kind of port") }

// ends lists the physical ports of a host, cabled or not. It is nil for a fingerprint that is older than the source.
func ends(f *record.Fingerprint) []end {
	return record.Derive(f, "cable ends", func(f *record.Fingerprint) []end {
		if links := collect.Facts[[]Link](f, Name); links != nil {
			return endsOf(*links, f)
		}
		return nil
	})
}

func endsOf(links []Link, f *record.Fingerprint) (all []end) {
	ports := slices.DeleteFunc(manifests.HostPorts(f), func(p manifests.HostPort) bool { return !physical(p) })
	all = slices.Grow(all, len(ports))
	for _, port := range ports {
		own := end{Link{PCI: port.Adapter.PCI.Address}, port, port.Name}
		var members []end
		for _, link := range links {
			hasPort := func(p manifests.HostPort) bool { return p.Adapter.PCI.Address == link.PCI }
			switch {
			case link.PCI == own.PCI && port.Port.Number == 1:
				own.Link = link
			// The driver shows a bond as one adapter, on the card's first function.
			case len(port.Port.Members) > 1 && strings.HasPrefix(link.PCI, port.Card()) &&
				!slices.ContainsFunc(ports, hasPort):
				members = append(members, end{link, port, port.Name + "/" + link.PCI})
			}
		}
		all = append(append(all, own), members...)
	}
	return all
}

func parts(f *record.Fingerprint) (all []collect.Part) {
	for _, e := range ends(f) {
		if e.Module == nil {
			continue
		}
		all = append(all, collect.Part{
			Kind: "Cable", Label: record.PartComponent, ID: e.ID, Number: e.ID,
			Model: e.Module.Model(), Serial: e.Module.Serial,
			// A splitter has one serial at all its ends.
			Card: e.Module.Serial, Shared: true, Pluggable: true,
			Details: func() collect.Details {
				state := []string{e.Module.Kind, text.Known("%.0f °C", e.Module.Celsius.highest())}
				return collect.Details{State: state}
			},
		})
	}
	return all
}

// Serials gives the serials of a host's cables, by the name of their port.
func Serials(f *record.Fingerprint) map[string][]string {
	serials := map[string][]string{}
	for _, e := range ends(f) {
		if serial := rule.Value(e.Module).Serial; serial != "" {
			serials[e.Port.Name] = append(serials[e.Port.Name], serial)
		}
	}
	return serials
}

// Locate adds to a port's name the serial of its cable, and what is at the other end, as far as they are known.
func Locate(f *record.Fingerprint, port string, name *record.Phrase) *record.Phrase {
	for _, e := range ends(f) {
		if e.Port.Name != port {
			continue
		}
		if serial := rule.Value(e.Module).Serial; serial != "" {
			name = record.Say("%s, cable serial %s", name, serial)
		}
		if e.Peer != nil {
			name = record.Say("%s, to %s", name, e.Peer.phrase())
		}
	}
	return name
}
