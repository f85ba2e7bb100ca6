package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// limitError is about one of an entry's limits.
type limitError struct {
	index int
	error
}

// checkFeasible refuses the first entry of a section that no hardware could pass.
func (s *Suite) checkFeasible(entries []Entry, across bool, at manifests.Node) error {
	for i, entry := range entries {
		err, place := s.NeverPasses(entry, across), at.Item(i)
		if limit, ok := errors.AsType[limitError](err); ok {
			place = place.At("limits").Item(limit.index)
		} else if param, ok := errors.AsType[*bench.ParamError](err); ok {
			place = place.At("with").At(param.Key)
		}
		if err != nil {
			return place.Errorf("%s can never pass: %v", entry.Name, err)
		}
	}
	return nil
}

// CheckAcross refuses a suite with a test between nodes that no hardware could pass.
func (s *Suite) CheckAcross() error {
	for _, entry := range s.Cluster {
		if err := s.NeverPasses(entry, true); err != nil {
			return fmt.Errorf("%s between nodes can never pass: %w", entry.Name, err)
		}
	}
	return nil
}

// NeverPasses says why no hardware that meets the order could pass an entry, or gives nil.
// across is true for an entry of the cluster section.
func (s *Suite) NeverPasses(entry Entry, across bool) error {
	if checker, ok := entry.Benchmark.(bench.AcrossChecker); ok && across {
		if err := checker.CheckAcross(entry.timeout); err != nil {
			return err
		}
	}
	order := cmp.Or(s.Expect(), &manifests.Expect{})
	if wide, ok := entry.Benchmark.(bench.FabricWide); ok && order.Nodes != nil && *order.Nodes < wide.LeastNodes() {
		return fmt.Errorf("it needs %d nodes, and the order has %d: remove it", wide.LeastNodes(), *order.Nodes)
	}
	if gpu := order.GPU; gpu != nil && gpu.Count != nil && *gpu.Count == 0 && len(entry.when) == 0 &&
		reflect.DeepEqual(entry.Benchmark.Plan(&record.Fingerprint{}, 0), bench.NoGPU()) {
		return errors.New("it needs a GPU, and the order has none: remove it, or add when: gpu")
	}
	for i, limit := range entry.Limits {
		// An optional limit may match nothing, and so may one from the hardware table.
		if limit.Optional || limit.Row != "" {
			continue
		}
		if err := cmp.Or(entry.measures(limit, across), checkBounds(limit, entry.Limits),
			checkNumbers(limit, entry.Limits, order, across)); err != nil {
			return limitError{i, err}
		}
	}
	return nil
}

// measures checks that the entry gives a figure for the limit. It names the first label that rules all figures out.
func (e Entry) measures(limit Limit, across bool) error {
	listed, ok := e.Benchmark.(bench.Listed)
	if !ok {
		return nil
	}
	const hint = "change the limit, or the parameters under with"
	figures := slices.DeleteFunc(listed.Figures(across), func(f bench.Figure) bool { return f.Metric != limit.Metric })
	if len(figures) == 0 {
		return fmt.Errorf("none of its tests measures %s: %s", limit.Metric, hint)
	}
	for _, key := range slices.Sorted(maps.Keys(limit.Where)) {
		var given []string
		figures = slices.DeleteFunc(figures, func(f bench.Figure) bool {
			value, known := f.Labels[key]
			if value != "" && !slices.Contains(given, showLabel(key, value)) {
				given = append(given, showLabel(key, value))
			}
			return known && !strings.EqualFold(value, limit.Where[key])
		})
		switch {
		case len(figures) > 0:
		case len(given) == 0:
			return fmt.Errorf("its %s has no label %s: take that out of where", limit.Metric, key)
		default:
			// A sweep's largest sizes are those that people set limits on.
			slices.Reverse(given)
			return fmt.Errorf("it measures no %s with %s %s, only with %s: %s",
				limit.Metric, key, showLabel(key, limit.Where[key]), text.Some(given), hint)
		}
	}
	return nil
}

func showLabel(key, value string) string {
	if bytes, err := strconv.ParseInt(value, 10, 64); err == nil && key == bench.LabelSize {
		return manifests.Size(bytes).String()
	}
	return value
}

// checkBounds refuses a limit that no figure can meet, alone or with another that holds all the same figures.
func checkBounds(limit Limit, all []Limit) error {
	if limit.WarnOnly {
		return nil
	}
	if share := limit.Share; share != nil && share.Fail != nil && *share.Fail > 100 &&
		limit.Rated == record.BasisPortRate {
		return fmt.Errorf("no port carries %g%% of its rate: lower share", *share.Fail)
	}
	if limit.Speed && limit.Max != nil && *limit.Max <= 0 {
		return fmt.Errorf("%s is always above 0: raise max", limit.Metric)
	}
	above := func(least, most *float64) bool { return least != nil && most != nil && *least > *most }
	for _, other := range all {
		covers := other.Matches(record.Measurement{Metric: limit.Metric, Unit: limit.Unit, Labels: limit.Where})
		if covers && !other.WarnOnly && other.Row == "" &&
			(above(limit.Min, other.Max) || above(other.Min, limit.Max)) {
			return fmt.Errorf("one limit on %s has its min above another's max: change one of them", limit.Metric)
		}
	}
	return nil
}

// checkNumbers checks the labels that count nodes and rails. Where nothing
// fails, a collective runs once, on all the nodes, so its figures have one number of nodes.
func checkNumbers(limit Limit, all []Limit, order *manifests.Expect, across bool) error {
	if !across {
		return nil
	}
	if rail, given := limit.Where[bench.LabelRail]; given {
		if n, err := strconv.Atoi(rail); err != nil || n < 0 || strconv.Itoa(n) != rail {
			return fmt.Errorf("%q is no rail: rails are numbered 0, 1, 2 and so on", rail)
		} else if most := orderedRails(order); most > 0 && n >= most {
			return fmt.Errorf("the order gives at most %s, numbered from 0: there is no rail %d",
				text.Count(most, "rail"), n)
		}
	}
	nodes, given := limit.Where[bench.LabelNodes]
	if !given {
		return nil
	}
	const hint = "it runs on all the nodes at once, so add optional: true to a limit for another number"
	switch n, err := strconv.Atoi(nodes); {
	case err != nil || n < 2 || strconv.Itoa(n) != nodes:
		return fmt.Errorf("%q is no number of nodes in a group: give 2 or more", nodes)
	case order.Nodes != nil && n != *order.Nodes:
		return fmt.Errorf("the limit is for %d nodes, and the order for %d: %s", n, *order.Nodes, hint)
	}
	for _, other := range all {
		if theirs, given := other.Where[bench.LabelNodes]; given && !other.Optional && theirs != nodes {
			return fmt.Errorf("it has limits for both %s and %s nodes: %s", nodes, theirs, hint)
		}
	}
	return nil
}

// orderedRails is the most rails that the order allows, or 0 if it does not tell.
// A rail starts at a port, a GPU or an NPU.
func orderedRails(order *manifests.Expect) (most int) {
	if len(order.RDMA) == 0 || order.NPU != nil || order.GPU == nil || order.GPU.Count == nil {
		return 0
	}
	for _, ports := range order.RDMA {
		most += ports.Ports
	}
	return max(most, *order.GPU.Count)
}
