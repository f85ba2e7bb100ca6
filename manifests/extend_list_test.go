package manifests

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func openList(child string) (Node, error) {
	files := map[string]string{
		"site/child.yaml": "name: child\n" + child,
		"site/a.yaml":     "name: a\nbenchmarks: [{use: gemm, with: {types: all}}, {use: sm}]\nretries: 1\nexpect: {gpu: {count: 8}}",
		"site/b.yaml":     "name: b\nbenchmarks: [{use: sm}, {use: gemm, with: {types: bf16}}]\ncluster: {use: tcp}\nexpect: {gpu: {model: X}}",
		"site/long.yaml":  "name: l\nextends: a.yaml\nbenchmarks: {use: sm, timeout: 1h}\nexpect: {gpu: {count: 4}}",
		"site/short.yaml": "name: s\nextends: a.yaml\ndrop: gemm\nbenchmarks: {use: sm, timeout: 1m}\nexpect: {gpu: {count: 2}}",
		"site/ab.yaml":    "name: ab\nextends: [a.yaml, b.yaml]",
		"site/row.yaml":   "name: r\nretries: 2\nhardware: {pcie: {generation: 5, lane_gbit_per_s: 32, source: new}}",
		"site/loop.yaml":  "name: loop\nextends: [a.yaml, child.yaml]",
		"site/5.yaml":     "name: n\nextends: a.yaml",
	}
	for i := range 5 {
		files[fmt.Sprintf("site/%d.yaml", i)] = fmt.Sprintf("name: n\nextends: [%d.yaml, %[1]d.yaml, %[1]d.yaml]", i+1)
	}
	return openAmong(files)
}

func TestExtendsListCombines(t *testing.T) {
	const (
		all  = "{use: gemm, with: {types: all}}"
		both = "[" + all + ", {use: sm}, {use: gemm, name: gemm-2, with: {types: bf16}}]"
		long = "[" + all + ", {use: sm, timeout: 1h}]"
	)
	for _, c := range []struct{ child, key, want string }{
		{"extends: [a.yaml]", "benchmarks", "[" + all + ", {use: sm}]"},
		{"extends: [a.yaml, ./a.yaml]", "benchmarks", "[" + all + ", {use: sm}]"},
		{"extends: [a.yaml, b.yaml]", "benchmarks", both},
		{"extends: [ab.yaml, b.yaml, a.yaml]", "benchmarks", both},
		{"extends: [a.yaml, b.yaml]", "cluster", "{use: tcp}"},
		{"extends: [a.yaml, b.yaml]", "expect", "{gpu: {count: 8, model: X}}"},
		{"extends: [a.yaml, b.yaml]\ndrop: [gemm-2, sm]", "benchmarks", "[" + all + "]"},
		{"extends: [a.yaml, long.yaml]", "benchmarks", long},
		{"extends: [long.yaml, a.yaml]", "benchmarks", long},
		{"extends: [long.yaml, a.yaml]", "expect", "{gpu: {count: 4}}"},
		{"extends: [long.yaml, short.yaml]\nexpect: {gpu: {count: 6}}", "expect", "{gpu: {count: 6}}"},
		{
			"extends: [long.yaml, short.yaml]\ndrop: expect", "benchmarks",
			"[" + all + ", {use: sm, timeout: 1h}, {use: sm, name: sm-2, timeout: 1m}]",
		},
		{"extends: [a.yaml, row.yaml]\nretries: 0", "retries", "0"},
	} {
		root, err := openList(c.child)
		want, wantErr := ParseYAML([]byte(c.want))
		if err != nil || wantErr != nil {
			t.Fatal(c.child, err, wantErr)
		}
		if got := encode(root.get(c.key)); !bytes.Equal(got, encode(want)) {
			t.Errorf("%s:\n got %s\nwant %s", c.child, got, c.want)
		}
		if _, _, err := DecodeSuite(root); err != nil {
			t.Errorf("%s: the result is no flat suite: %v", c.child, err)
		}
	}
}

func TestExtendsListRefusals(t *testing.T) {
	for child, want := range map[string]string{
		"extends: [long.yaml, short.yaml]":         "site/long.yaml (line 4) and site/short.yaml (line 5) differ on expect.gpu.count",
		"extends: [long.yaml, short.yaml, a.yaml]": "differ on expect.gpu.count",
		"extends: [a.yaml, row.yaml]":              "differ on retries",
		"extends: [base.yaml, row.yaml]":           "differ on hardware.pcie.5",
		"extends: [hgx-h200, hgx-b200]":            "differ on expect.gpu.model",
		"extends: [b.yaml, loop.yaml]":             "in a circle (site/child.yaml > site/loop.yaml > site/child.yaml)",
		"extends: [a.yaml, atuo]":                  "line 2, column 19: site/atuo is neither",
		"extends: auto, smoke":                     "write several as a list",
		"extends: []":                              "names nothing",
		"extends: 0.yaml":                          "over the limit of 64 times",
	} {
		if _, err := openList(child); err == nil || !strings.Contains(filepath.ToSlash(err.Error()), want) {
			t.Errorf("%s: got %v, want %s", child, err, want)
		}
	}
}
