package store_test

import (
	"net/http"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestTheServerShowsWear(t *testing.T) {
	s := newSite(t)
	worn := func(corrected uint64) string {
		host := func(f *record.Fingerprint) { f.GPUs[0].ECC.AggregateCorrected = &corrected }
		return s.add(s.bundle(sim.Config{Fault: sim.Fault{Host: host}})).ID
	}
	query := "?a=" + worn(5) + "&b=" + worn(12)
	s.get("/v1/diff" + query).Is(http.StatusOK).Says(`"rose"`)
	s.get("/compare"+query).Is(http.StatusOK).Says("corrected memory errors", " by 7")
}
