package plan

import (
	"strings"
	"testing"
)

func TestANodesSuiteMayAddOnlyWhatWouldBeTuned(t *testing.T) {
	const (
		everyGPU = "{type: fp16, m: 64, n: 64, k: 64, algorithm: 1.2.3.4.5.6.7.8.9}"
		oneGPU   = "{type: bf16, gpu: '1b:00.0', m: 128, n: 64, k: 64, algorithm: 1.2.3.4.5.6.7.8.9}"
	)
	suite := func(with string) *Suite {
		loaded, err := Load([]byte("name: s\nbenchmarks: [{use: host-tcp}, {use: gemm, with: {" + with + "}}]"))
		if err != nil {
			t.Fatal(err)
		}
		return loaded
	}
	base := suite("fixed: [" + everyGPU + "]")
	for with, want := range map[string]bool{
		"fixed: [" + everyGPU + "]":                                                       true,
		"fixed: [" + everyGPU + ", " + oneGPU + "]":                                       true,
		"fixed: [" + oneGPU + "]":                                                         false,
		"duration: 1s, fixed: [" + everyGPU + ", " + oneGPU + "]":                         false,
		"fixed: [" + everyGPU + ", " + strings.Replace(oneGPU, "bf16", "fp16", 1) + "]":   false,
		"fixed: [" + everyGPU + ", " + strings.Replace(everyGPU, "fp16", "bf16", 1) + "]": false,
	} {
		if got := suite(with).Repeats(base); got != want {
			t.Errorf("%s: %t", with, got)
		}
	}
}
