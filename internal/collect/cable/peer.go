package cable

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// Peer is the other end of an InfiniBand link: a switch, or another adapter.
type Peer struct {
	Name string `json:"name,omitempty"`
	GUID string `json:"guid"`
	Port int    `json:"port"`
}

// parsePeer reads what smpquery prints for nodeinfo and nodedesc, in lines like "LocalPort:.......17".
func parsePeer(info, description string) *Peer {
	fields := collect.Pairs(info+"\n"+description, ":")
	value := func(key string) string { return stated(strings.TrimLeft(fields[key], ".")) }
	port := collect.Whole(value("localport"))
	if port == nil || value("guid") == "" {
		return nil
	}
	return &Peer{Name: value("node description"), GUID: value("guid"), Port: *port}
}

func (p *Peer) phrase() *record.Phrase {
	if p.Name == "" {
		return record.Say("port %d of %s", p.Port, p.GUID)
	}
	return record.Say("port %d of %s (%s)", p.Port, p.Name, p.GUID)
}

// short fits a table: "leaf-01 #17".
func (p *Peer) short() string { return fmt.Sprintf("%s #%d", cmp.Or(p.Name, p.GUID), p.Port) }
