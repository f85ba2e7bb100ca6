package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// watch is a session of the node's own run that has no steps, and lasts while the cross-node steps do.
// Errors that those steps cause thus go into the node's bundle, and are graded with the rest of its health.
type watch struct {
	*session
	began                      time.Time
	stopSampling, stopTracking func() error
	stopFollowing              func()
}

// Kept is the ID of the run whose evidence the node has, or "".
func (n *Node) Kept() string {
	if found := folders(n.own.StateDir); len(found) > 0 {
		return found[0].id()
	}
	return ""
}

// Watch begins to record the node's health, for the cross-node steps of the coordinator's nth session.
func (n *Node) Watch(ctx context.Context, nth int) (err error) {
	if n.watch != nil {
		return errors.New("its health is being recorded already")
	}
	s := newSession(n.Config(nil))
	s.engine, s.across = n.own.engine, &record.Across{Cluster: n.own.run.ID, Session: nth}
	if err := s.reopen(); err != nil {
		return err
	}
	s.host = s.Prober.Fingerprint(ctx)
	// A fingerprint cut short would look like missing hardware.
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := s.begin(); err != nil {
		return err
	}
	w := &watch{session: s, began: time.Now(), stopSampling: func() error { return nil }}
	if w.stopTracking, err = s.track(ctx); err != nil {
		return err
	}
	s.sampler = s.Prober.Watch(context.WithoutCancel(ctx), s.host, sampleInterval)
	if s.sampler != nil {
		w.stopSampling, err = s.sampleTo(record.SensorsMember(s.record().Before), true, func(record.Sample) {})
		if err != nil {
			s.sampler.Close()
			return cmp.Or(err, w.stopTracking())
		}
		s.sampler.Await(ctx)
	}
	n.watch, w.stopFollowing = w, s.kernel.Follow()
	return nil
}

// EndWatch takes the closing fingerprint, and returns the members as RunSuite does.
func (n *Node) EndWatch(ctx context.Context) (fs.FS, error) {
	w := n.watch
	n.watch = nil
	if w == nil {
		return nil, errors.New("its health is not being recorded")
	}
	w.across.Seconds = Since(w.began)
	err := cmp.Or(w.stopSampling(), w.stopTracking())
	if w.sampler != nil {
		w.sampler.Close()
	}
	w.stopFollowing()
	// The closing fingerprint is wanted even if the samples could not be written.
	if err = cmp.Or(err, w.end(context.WithoutCancel(ctx))); err != nil {
		return nil, w.Unwritable(err)
	}
	return w.Members(), nil
}
