package replay

import (
	"testing"

	congestionsim "github.com/gpu-acceptance/appliance/bench/congestion/sim"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestCongestionIsReproducedUnlessTheLoadHurtsMuchMore(t *testing.T) {
	v := deliver(t, "name: rack\nbenchmarks: [{use: host-tcp}]\ncluster: [{use: congestion, with: {ports: mlx5_0}}]",
		sim.Delivery{Nodes: 4})
	for speed, want := range map[float64]bool{0.7: true, 0.2: false} {
		s := site{nodes: []string{"a", "b", "c", "d"}, servers: []int{4, 3, 2, 1}}
		s.across.Scale = func(_ string, w sim.Work) float64 {
			if w.Test == congestionsim.Loaded {
				return speed
			}
			return 1
		}
		if o, printed := s.replay(t, v); o.Reproduced != want || (o.Verdict == record.VerdictFail) == want {
			t.Errorf("at %v of the speed, it is %s:\n%s", speed, o.Verdict, printed)
		}
	}
}
