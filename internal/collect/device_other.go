//go:build !linux

package collect

import "os"

// MayUse says whether a device is there.
func (m *Machine) MayUse(node string) error {
	_, err := os.Stat(m.Path(node))
	return err
}

// MayRead is MayUse.
func (m *Machine) MayRead(node string) error { return m.MayUse(node) }

// GroupFor gives 0, since no process is given devices on this system.
func (*Machine) GroupFor(string) int { return 0 }
