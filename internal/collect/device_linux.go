package collect

import "golang.org/x/sys/unix"

// MayUse says whether this user could open a device, without opening it.
func (m *Machine) MayUse(node string) error { return unix.Access(m.Path(node), unix.R_OK|unix.W_OK) }

// MayRead is MayUse for a device that is only read.
func (m *Machine) MayRead(node string) error { return unix.Access(m.Path(node), unix.R_OK) }

// GroupFor gives the group that root needs for a device node once it has no capabilities, or 0 if it needs none.
func (m *Machine) GroupFor(node string) int {
	const everyone = 0o006
	var stat unix.Stat_t
	if unix.Stat(m.Path(node), &stat) != nil || stat.Uid == 0 || stat.Mode&everyone == everyone {
		return 0
	}
	return int(stat.Gid)
}
