package main

import (
	"testing"

	"github.com/spf13/cobra"
)

func TestOnlySuggestedCommandsAreRenamed(t *testing.T) {
	root := &cobra.Command{Use: usualName}
	root.AddCommand(runCommand(), keysCommand(), internalCommand())
	r := newRenamer(root, "./$1")
	for message, want := range map[string]string{
		"the run's key; `appliance keys list` shows the run's": "the run's key; `./$1 keys list` shows the run's",
		"To finish: appliance run --bundle 'a: appliance run'": "To finish: ./$1 run --bundle 'a: appliance run'",
		"To go on, run appliance run.":                         "To go on, run ./$1 run.",
		"请执行 appliance run。":                                   "请执行 ./$1 run。",
		"Examples:\n  appliance run":                           "Examples:\n  ./$1 run",
	} {
		if got := r.rename(message); got != want {
			t.Errorf("%q became %q", message, got)
		}
	}
	for _, message := range []string{
		"this appliance runs on Linux: appliance runs", "`appliance internal guard`", `unknown key "a\": appliance run"`,
	} {
		if got := r.rename(message); got != message {
			t.Errorf("%q became %q", message, got)
		}
	}
}
