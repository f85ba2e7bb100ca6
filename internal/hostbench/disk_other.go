//go:build !linux

package hostbench

// newDisk gives nothing, since only Linux hosts are tested.
func newDisk() benchmark { return nil }
