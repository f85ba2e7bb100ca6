package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
)

// Pins has the digests of the lock or the kit for this platform, by image name.
func (c *Config) Pins() map[string]string {
	pins := map[string]string{}
	for _, name := range c.Sources.Lock.Names() {
		pins[name] = c.Sources.Lock.Platforms(name)[c.Images.Platform()]
	}
	return pins
}

// PinForReplay pins, in memory, an image that a replay has accepted. A kit, a named lock or a pin that is there stays.
func (c *Config) PinForReplay(name string, pin images.Pin) {
	if lock := c.Sources.Lock; lock != nil && c.Kit == nil && c.Sources.NamedLock == "" && !lock.Has(name) {
		lock.Set(name, c.Images.Platform(), pin)
	}
}

// recallReplayPins holds a resumed replay to the images that it began with, which may be in no lock's file.
func (s *session) recallReplayPins() {
	for _, session := range s.run.Sessions {
		for _, image := range session.Images {
			if s.run.Replays != nil && image.Pinned {
				s.PinForReplay(image.Name, images.Pin{Digest: image.Digest})
			}
		}
	}
}

// checkReplayImage keeps a replay to the images that the customer has pinned, whatever the bundle's suite calls for.
func (s *session) checkReplayImage(name string) error {
	// A node's session for the cross-node steps has no run of its own.
	replays := s.run.Replays != nil || s.Replays != nil
	_, pinned := s.Sources.Lock.Pin(name, s.Images.Platform())
	if pinned || !replays || !s.inContainers() || name == images.Host {
		return nil
	}
	return fmt.Errorf("a replay uses only images that you have pinned, and %s is none: give your --lock or --kit", name)
}

// CheckStartable refuses a replay if this host cannot start a step that the bundle finished.
// What the host lacks, such as an image, must not count against the vendor.
func (p *Preview) CheckStartable(finished []string, where string) error {
	for _, step := range p.Steps {
		for _, launch := range step.Launches {
			if len(launch.Blocked) > 0 && slices.Contains(finished, step.ID) {
				return fmt.Errorf("step %s cannot start %s: %s", step.ID, where, strings.Join(launch.Blocked, "; "))
			}
		}
	}
	return nil
}

// Original is the bundle that a node of a cluster repeats.
type Original struct {
	record.Replayed
	Seed uint64
}

// Repeat makes the node's suite a replay, unless it has begun.
func (n *Node) Repeat(o Original) { n.own.Replays, n.own.Seed = &o.Replayed, o.Seed }
