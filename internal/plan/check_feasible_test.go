package plan

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/manifests"
)

func TestCheckRefusesWhatCanNeverPass(t *testing.T) {
	limit := func(use, with, limits string) string {
		return "{use: " + use + ", with: {" + with + "}, limits: [" + limits + "]}"
	}
	busbw := func(with, where string) string {
		return limit("nccl-tests", with, "{metric: busbw, min: 1 GB/s, where: {"+where+"}}")
	}
	bandwidth := func(with, where string) string {
		return limit("perftest", with, "{metric: bandwidth, min: 1 Gb/s, where: {"+where+"}}")
	}
	const rack = "{nodes: 16, gpu: {count: 8}, rdma: {ports: 8, link: roce}}"
	for _, c := range []struct{ order, entry, refused string }{
		{rack, busbw("", "collective: all_reduce, size: 8 GiB, nodes: 16"), ""},
		{rack, busbw("max_size: 16 GiB", "size: 16 GiB"), ""},
		{rack, busbw("", "size: 16 GiB"), "with size 16 GiB, only with 8 GiB, 4 GiB"},
		{rack, busbw("", "size: 1 GB"), "with size"},
		{rack, busbw("", "collective: alltoall"), "only with all_reduce"},
		{rack, busbw("collectives: [all_reduce, alltoall]", ""), "one collective"},
		{rack, busbw("", "nodes: 8"), "the order for 16"},
		{rack, busbw("", "nodes: 1"), "2 or more"},
		{rack, limit("nccl-tests", "", "{metric: busbw, min: 1 GB/s, where: {nodes: 8}, optional: true}"), ""},
		{"{cpu: {cores: 1}}", limit("nccl-tests", "", "{metric: busbw, min: 1 GB/s, where: {nodes: 8}}, "+
			"{metric: busbw, min: 1 GB/s, where: {nodes: 4}}"), "both 8 and 4"},
		{"{gpu: {count: 0}}", "{use: nccl-tests}", "needs a GPU"},
		{"{gpu: {count: 0}}", "{use: nccl-tests, when: gpu}, {use: tcp}, {use: perftest}, {use: hpl-cpu}", ""},
		{rack, bandwidth("", "size: 1 MiB, path: pair, rail: 7, test: write_bw, direction: one-way"), ""},
		{rack, bandwidth("sweep: true", "size: 64 KiB"), ""},
		{rack, bandwidth("", "size: 64 KiB"), "only with 1 MiB"},
		{rack, bandwidth("", "path: loopback"), "only with pair"},
		{rack, bandwidth("", "rail: 8"), "no rail 8"},
		{rack, bandwidth("", "rail: first"), "is no rail"},
		{rack, bandwidth("tests: [write_bw, write_lat]", "test: write_lat"), "only with write_bw"},
		{rack, bandwidth("ports: [mlx5_0], except: [mlx5_0]", ""), "every port"},
		{rack, limit("perftest-cuda", "", "{metric: latency, max: 9 us}"), "none of its tests measures latency"},
		{rack, limit("perftest", "", "{metric: bandwidth, share: 110%}"), "no port carries"},
		{rack, limit("tcp", "", "{metric: latency, max: 9 us, where: {rail: 0}}"), "no label rail"},
		{rack, limit("tcp", "", "{metric: latency, max: 0 us}"), "always above 0"},
		{rack, limit("tcp", "", "{metric: latency, max: 9 us}, {metric: latency, min: 10 us}"), "min above"},
		{rack, "{use: perftest, timeout: 5s, with: {duration: 10s}}", "would stop every test"},
		{rack, "{use: tcp, timeout: 5s, with: {duration: 10s}}", "would stop every test"},
		{rack, "{use: leaf-switches, with: {required: true}}", "only Ethernet"},
		{rack, "{use: hpl-cuda, with: {p: 4, q: 4}}", "one number of ranks"},
		{rack, limit("hpl-cpu", "", "{metric: rate, min: 1 TFLOPS, where: {run: 2}}"), "no label run"},
	} {
		text := "name: a\nbenchmarks: [{use: host-memory}]\nexpect: " + c.order + "\ncluster: [" + c.entry + "]"
		root, err := manifests.ParseYAML([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		// A bundle may hold such a suite, and must still open.
		if _, err := Load([]byte(text)); err != nil {
			t.Errorf("%s: %v", c.entry, err)
		}
		_, err = Check(root)
		if (err == nil) != (c.refused == "") ||
			err != nil && (!strings.Contains(err.Error(), c.refused) || !strings.Contains(err.Error(), "line 4")) {
			t.Errorf("%s gives %v, want %q", c.entry, err, c.refused)
		}
	}
}

func TestBuiltInSuitesCanPass(t *testing.T) {
	for _, name := range manifests.BuiltInNames() {
		root, err := manifests.OpenSuite(name, nil)
		if err == nil {
			_, err = Check(root)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
