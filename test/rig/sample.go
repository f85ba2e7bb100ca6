package rig

import (
	"os"
	"strings"
	"testing"
)

// Sample gives what a program printed, from the calling package's testdata. It has the UUID of H100's first GPU.
// The GPU was an H200, which has as many SMs.
func Sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".jsonl") //nolint:gosec // a test names the file
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "GPU-00000000-0000-0000-0000-000000000000", H100().GPUs[0].UUID)
}
