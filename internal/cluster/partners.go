package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// lookAtPartners records their fingerprints and kernel logs. Their own bundles were sealed by an earlier run.
func (c *coordinator) lookAtPartners(ctx context.Context, closing bool) {
	each(c.where(func(n *node) bool { return n.role == partner && n.alive() }), func(n *node) {
		if err := c.look(context.WithoutCancel(ctx), n, closing); err != nil {
			c.lose(n, "did not hand over its health", err)
		}
	})
}

func (c *coordinator) look(ctx context.Context, n *node, closing bool) error {
	j := c.journal
	var look record.Look
	if err := c.call(ctx, n, 0, opLook, nothing{}, &look); err != nil {
		return err
	} else if look.Host == nil {
		return errors.New("it gave no fingerprint")
	}
	look.Session, look.Closing = len(j.Cluster.Sessions), closing
	var looks []record.Look
	member := j.Cluster.LooksMember(j.repairNumber(), n.host.Name)
	data, err := j.Read(member)
	if err == nil {
		err = json.Unmarshal(data, &looks)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return j.WriteJSON(member, append(looks, look))
}

func (a *agent) look(ctx context.Context, _ nothing) (record.Look, error) {
	look := record.Look{Host: a.cfg.Prober.Fingerprint(ctx)}
	a.stopFollowing()
	log, err := a.kernel.Read()
	a.stopFollowing = a.kernel.Follow()
	if err != nil {
		look.Host.Unread = append(look.Host.Unread, record.Gap{What: record.GapKernelLog, Why: err.Error()})
	}
	if err == nil || len(log) > 0 {
		look.Log = new(string(log))
	}
	// A fingerprint cut short would look like missing hardware.
	return look, context.Cause(ctx)
}
