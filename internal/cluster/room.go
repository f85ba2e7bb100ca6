package cluster

import (
	"fmt"
	"io/fs"

	"github.com/gpu-acceptance/appliance/bundles"
)

const (
	// processBytes is about what one process of a cross-node step leaves, in the step's record and its logs.
	processBytes = 4 << 10
	// sliceBytes is that of a burn-in's process, which speaks for all the GPUs of its node.
	sliceBytes = 64 << 10
	fixRoom    = "use `rounds: quick`, longer slices or fewer tests between nodes, or test the delivery in parts"
)

// room is what a cluster's bundle can still take.
type room struct {
	members int
	bytes   int64
}

// room leaves half of the bytes for what the nodes' bundles unpack to.
func (c *coordinator) room() (*room, error) {
	r := &room{bundles.MaxMembers - 16, bundles.MaxClusterUnpacked / 2}
	return r, r.take(c.journal.Members(), c.journal.Names()...)
}

func (r *room) take(members fs.FS, names ...string) error {
	for _, name := range names {
		info, err := fs.Stat(members, name)
		if err != nil {
			return err
		}
		r.members, r.bytes = r.members-1, r.bytes-info.Size()
	}
	return nil
}

func (r *room) holds(rounds, processes int) bool {
	return 2*rounds <= r.members && int64(processes)*processBytes <= r.bytes
}

// checkFits refuses a new run whose cross-node steps could not be sealed even if none had to be repeated.
func (c *coordinator) checkFits() error {
	if c.journal.Resume || c.journal.repair() != nil {
		return nil
	}
	room, err := c.room()
	if err != nil {
		return err
	}
	room.members -= len(c.nodes)
	m := c.estimatedSchedule()
	rounds, processes := m.Least()
	if processes += m.BurnInProcesses() * (sliceBytes/processBytes - 1); !room.holds(rounds, processes) {
		nodes, gib := len(c.where((*node).alive)), int64(processes)*processBytes>>30
		return fmt.Errorf("the tests between these %d nodes take %d rounds and leave about %d GiB, "+
			"and a bundle's limits are %d rounds and %d GiB: %s",
			nodes, rounds, gib, room.members/2, room.bytes>>30, fixRoom)
	}
	return nil
}
