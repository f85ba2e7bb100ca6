package manifests

import (
	"bytes"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

const parentSuite = `name: base
description: The base
benchmarks:
  - use: gemm
    with: {types: [bf16], duration: 10s}
    limits:
      - {metric: sustained, where: {type: bf16}, min: 600 TFLOPS}
      - {metric: sustained_spread, max: 5 %}
  - use: nccl-tests
    limits: {metric: busbw, where: {size: 8 GiB}, min: 430 GB/s}
hardware:
  pcie: [{generation: 5, lane_gbit_per_s: 31, source: old}, {generation: 4, lane_gbit_per_s: 15, source: old}]
expect: {gpu: {model: H100 SXM, count: 8}, memory: 2 TiB}
`

func openAmong(files map[string]string) (Node, error) {
	return OpenSuite("site/child.yaml", func(path string) ([]byte, error) {
		path = filepath.ToSlash(path)
		if data, ok := files[path]; ok {
			return []byte(data), nil
		} else if path == "site/base.yaml" {
			return []byte(parentSuite), nil
		}
		return nil, fs.ErrNotExist
	})
}

func TestExtendsMergesByName(t *testing.T) {
	const (
		rate   = `{metric: sustained, where: {type: bf16}, min: 600 TFLOPS}`
		spread = `{metric: sustained_spread, max: "5 %"}`
		gemm   = `{use: gemm, with: {types: [bf16], duration: 10s}, limits: [` + rate + `, ` + spread + `]}`
		nccl   = `{use: nccl-tests, limits: {metric: busbw, where: {size: 8 GiB}, min: 430 GB/s}}`
	)
	for _, c := range []struct{ child, key, want string }{
		{"", "benchmarks", "[" + gemm + ", " + nccl + "]"},
		{"", "description", "null"},
		{"benchmarks: {use: soak}", "benchmarks", "[" + gemm + ", " + nccl + ", {use: soak}]"},
		{"drop: GEMM", "benchmarks", "[" + nccl + "]"},
		{"drop: gemm\nbenchmarks: {use: gemm}", "benchmarks", "[" + nccl + ", {use: gemm}]"},
		{"drop: nccl-tests\nbenchmarks: {name: gemm, with: {Duration: 1m}, limits: []}", "benchmarks",
			"[{name: gemm, with: {Duration: 1m, types: [bf16]}, limits: [], use: gemm}]"},
		{
			"drop: nccl-tests\nbenchmarks: {use: gemm, limits: {metric: Sustained, where: {type: BF16}, min: 1 PFLOPS}}", "benchmarks",
			"[{use: gemm, limits: [" + spread + ", {metric: Sustained, where: {type: BF16}, min: 1 PFLOPS}], with: {types: [bf16], duration: 10s}}]",
		},
		{
			"drop: gemm\nbenchmarks: {use: nccl-tests, limits: {metric: busbw, where: {size: 8192 MiB}, min: 9 GB/s}}", "benchmarks",
			"[{use: nccl-tests, limits: [{metric: busbw, where: {size: 8192 MiB}, min: 9 GB/s}]}]",
		},
		{"expect: {gpu: {count: 4}}", "expect", `{gpu: {count: "4", model: "H100 SXM"}, memory: 2 TiB}`},
		{"drop: expect", "expect", "null"},
		{"drop: expect.gpu", "expect", `{memory: 2 TiB}`},
		{
			"hardware: {pcie: {generation: 5, lane_gbit_per_s: 32, source: new}}", "hardware",
			`{pcie: [{generation: "4", lane_gbit_per_s: "15", source: old}, {generation: "5", lane_gbit_per_s: "32", source: new}]}`,
		},
	} {
		root, err := openAmong(map[string]string{"site/child.yaml": "name: child\nextends: base.yaml\n" + c.child})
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

func TestExtendsFaultsNameTheirFileAndLine(t *testing.T) {
	files := map[string]string{
		"site/loop.yaml":  "name: loop\nextends: ./child.yaml\n",
		"site/typo.yaml":  "name: typo\nbenchmarks:\n  - {use: gemm, limts: []}\n",
		"site/row.yaml":   "name: row\nextends: base.yaml\nhardware:\n  pcie: {generation: 77, source: x}\n",
		"site/empty.yaml": "",
		"common/a.yaml":   "name: a\nextends: base.yaml\n",
	}
	for i := range 20 {
		files[fmt.Sprintf("site/%d.yaml", i)] = fmt.Sprintf("name: n\nextends: %d.yaml\n", i+1)
	}
	for child, want := range map[string]string{
		"extends: child.yaml":                           "line 2, column 10: the suites extend each other in a circle",
		"extends: loop.yaml":                            "in site/loop.yaml, line 2, column 10: the suites extend each other in a circle (site/child.yaml > site/loop.yaml > site/child.yaml)",
		"extends: 0.yaml":                               "over the limit of 8 in a row",
		"extends: typo.yaml":                            "in site/typo.yaml, line 3, column 17: unknown key",
		"extends: row.yaml":                             "in site/row.yaml, line 4, column 22: generation is 77",
		"extends: empty.yaml":                           "in site/empty.yaml, the file is empty",
		`extends: ..\common\a.yaml`:                     "in common/a.yaml, line 2, column 10: common/base.yaml is neither a file nor a built-in suite",
		"extends: atuo":                                 "did you mean auto?",
		"extends: ''":                                   "names nothing",
		"drop: gemm":                                    "nothing to drop",
		"extends: base.yaml\ndrop: [gemm, nccl-test]":   "line 3, column 14: unknown inherited entry or key \"nccl-test\"",
		"extends: base.yaml\ndrop: [gemm, nccl-tests]":  "the suite runs nothing",
		"extends: base.yaml\nbenchmarks: [{name: gem}]": "did you mean gemm?",

		"extends: base.yaml\nbenchmarks: [{name: gemm, use: soak}]": "line 3, column 32: the inherited entry gemm uses gemm",
	} {
		files["site/child.yaml"] = "name: child\n" + child
		root, err := openAmong(files)
		if err == nil {
			_, _, err = DecodeSuite(root)
		}
		if err == nil || !strings.Contains(filepath.ToSlash(err.Error()), want) {
			t.Errorf("%s: got %v, want %s", child, err, want)
		}
	}
}

func TestStoredSuiteCannotExtend(t *testing.T) {
	for _, parent := range []string{"auto", "base.yaml"} {
		_, _, err := ParseSuite([]byte("name: x\nbenchmarks: {use: gemm}\nextends: " + parent))
		if err == nil || !strings.Contains(err.Error(), "must stand alone") {
			t.Errorf("%s: %v", parent, err)
		}
	}
}

func TestNearestGuessesOnlyWhatIsNear(t *testing.T) {
	for word, want := range map[string]string{"limts": "limits", "mni": "min", "WRAN": "warn", "mix": "", "colour": "", "": ""} {
		if got := nearest(word, []string{"limits", "min", "max", "warn"}); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}

func FuzzExtends(f *testing.F) {
	f.Add("name: c\nextends: base.yaml\ndrop: [expect.gpu]\nbenchmarks: {use: gemm, with: {m: 1}, limits: []}\nhardware: {pcie: []}")
	f.Add("name: c\nextends: [base.yaml, hgx-h200, burn-in]\ndrop: expect")
	f.Fuzz(func(t *testing.T, child string) {
		if root, err := openAmong(map[string]string{"site/child.yaml": child}); err == nil && root.has("extends") {
			t.Error("the suite is not flat")
		}
	})
}

func TestLookAlikeCharacterIsNamed(t *testing.T) {
	for _, line := range []string{"name:\u00a0x", "name\uff1a x"} {
		_, _, err := ParseSuite([]byte(line + "\nbenchmarks: [{use: gemm}]\n"))
		if err == nil || !strings.Contains(err.Error(), "line 1") ||
			!strings.Contains(err.Error(), "plain space or colon") {
			t.Errorf("%q: %v", line, err)
		}
	}
}
