package grade

import (
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade/health"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// Order holds one fingerprint against the suite's order, before any step has run. The run's verdict uses the same rule.
func Order(suite *plan.Suite, host *record.Fingerprint) ([]record.Finding, []record.OrderLine) {
	return health.Order(rule.Run{
		Expect: suite.Expect(), Hardware: suite.Hardware, Looks: []rule.Look{{Fingerprint: host}},
	})
}

// NodeCount holds the number of nodes against the order. whole says that they are offered as the whole delivery,
// so that too few fail. One server by itself, or a replay, only leaves the others untested.
func NodeCount(suite *plan.Suite, nodes int, whole bool) ([]record.Finding, []record.OrderLine) {
	order := suite.Expect()
	if order == nil || order.Nodes == nil {
		return nil, nil
	}
	line := record.OrderLine{
		Item: "nodes", Ordered: strconv.Itoa(*order.Nodes), Delivered: strconv.Itoa(nodes), Status: record.Pass,
	}
	if nodes >= *order.Nodes {
		return nil, []record.OrderLine{line}
	}
	f := record.NewFinding(record.Incomplete, "order-partial",
		"nodes: ordered %d, and this run covers only %d", *order.Nodes, nodes)
	if whole {
		f = record.NewFinding(record.Fail, "order",
			"%s: ordered %s, found %s", line.Item, line.Ordered, line.Delivered)
		f.Cause = record.CauseOrder
	}
	f.Fix = "Test all the nodes with `run --hosts`, or join their bundles with `merge`."
	line.Status = f.Status
	return []record.Finding{f}, []record.OrderLine{line}
}

// Repeats counts the hosts that are an earlier one under another name, which must not make up the ordered number.
func Repeats(hosts []*record.Fingerprint) (repeats int) {
	seen := map[string]bool{}
	for _, host := range hosts {
		if host == nil || host.BootID == "" {
			continue
		}
		if seen[host.BootID] {
			repeats++
		}
		seen[host.BootID] = true
	}
	return repeats
}
