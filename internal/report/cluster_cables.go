package report

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// cableEnds finds the ports of a delivery that share a cable, by its serial.
type cableEnds struct {
	servers []*audit.Server
	// A port is "NODE mlx5_0:1". The maps are filled on first use, since most deliveries blame no port.
	serialsOf, portsOf map[string][]string
}

// mostEnds is the ends of a splitter. More ports with one serial show only that the maker gave many cables the same.
const mostEnds = 4

func (c *cableEnds) index() {
	c.serialsOf, c.portsOf = map[string][]string{}, map[string][]string{}
	for _, server := range c.servers {
		if server.Earlier || server.Host == nil {
			continue
		}
		for port, serials := range cable.Serials(server.Host) {
			end := server.Node + " " + port
			c.serialsOf[end] = serials
			for _, serial := range serials {
				c.portsOf[serial] = append(c.portsOf[serial], end)
			}
		}
	}
}

// locate adds to a port's name the other ports that its cable plugs into.
func (c *cableEnds) locate(node, port string, name *record.Phrase) *record.Phrase {
	if c.portsOf == nil {
		c.index()
	}
	own := node + " " + port
	for _, serial := range c.serialsOf[own] {
		others := slices.DeleteFunc(slices.Clone(c.portsOf[serial]), func(end string) bool { return end == own })
		if len(others) > 0 && len(others) < mostEnds && grade.Identifies(strings.ToLower(serial)) {
			slices.Sort(others)
			name = record.Say("%s, same cable as %s", name, text.Some(others))
		}
	}
	return name
}

func (c *cableEnds) locatePart(node string, part *record.Diagnosis) {
	if part.Kind == record.PartPort && part.NamePhrase != nil {
		part.NamePhrase = c.locate(node, part.ID, part.NamePhrase)
		part.Name = part.NamePhrase.String()
	}
}
