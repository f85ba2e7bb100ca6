package run

import (
	"fmt"

	"github.com/gpu-acceptance/appliance/images/kit"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
)

// UseKitTools unpacks KitTools for the Prober. Call remove when the host has been read for the last time.
func (c *Config) UseKitTools() (remove func(), err error) {
	dir, remove, err := atomicfile.TempDir()
	if err != nil {
		return nil, err
	}
	if err := kit.UnpackTools(c.KitTools, dir); err != nil {
		remove()
		return nil, fmt.Errorf("the kit's tools cannot be unpacked: %w", err)
	}
	c.Prober.Tools = probe.Tools{Dir: dir, Runner: []string{c.Self, "internal", "tool"}}
	return remove, nil
}
