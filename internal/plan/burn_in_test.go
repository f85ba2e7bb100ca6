package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/internal/plan"
)

func TestBurnInKeys(t *testing.T) {
	const head = "name: x\nbenchmarks: {use: gemm}\ncluster: "
	suite, err := plan.Load([]byte(head + "[{use: train, duration: 3d}, {use: nccl-tests, duration: 5 min}]"))
	if err != nil {
		t.Fatal(err)
	}
	if long, short := suite.Cluster[0], suite.Cluster[1]; long.Duration != 72*time.Hour || long.Slice != time.Hour ||
		short.Slice != 5*time.Minute || !strings.Contains(string(suite.Resolved()), "slice: 1h0m0s") {
		t.Errorf("got\n%s", suite.Resolved())
	}
	for written, want := range map[string]string{
		"name: x\nbenchmarks: {use: soak, duration: 1h}": "line 2, column 35: only a cluster entry",
		head + "{use: tcp, duration: 1h}":                "cannot be a burn-in",
		head + "{use: leaf-switches, duration: 1h}":      "cannot be a burn-in",
		head + "{use: train, duration: 0s}":              "from 1s to 30d",
		head + "{use: train, duration: 31d}":             "from 1s to 30d",
		head + "{use: train, duration: 72}":              "not a duration",
		head + "{use: train, slice: 1h}":                 "give the entry a duration",
		head + "{use: train, duration: 1d, slice: 0s}":   "from 1s to 6h",
		head + "{use: train, duration: 1d, timeout: 1h}": "would stop every slice",
		head + "{use: hpl-cpu, duration: 1d, slice: 1h}": "repeated as it is",
	} {
		if _, err := plan.Load([]byte(written)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", written, err, want)
		}
	}
}
