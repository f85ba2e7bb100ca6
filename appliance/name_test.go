package main

import (
	"errors"
	"testing"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/app"
)

func TestOnlySuggestedCommandsAreRenamed(t *testing.T) {
	root := &cobra.Command{Use: usualName}
	root.AddCommand(runCommand(), keysCommand(), internalCommand())
	r := newRenamer(root, "./$1")
	for message, want := range map[string]string{
		"the run's key; `appliance keys list` shows the run's": "the run's key; `./$1 keys list` shows the run's",
		"To finish: appliance run --bundle 'a: appliance run'": "To finish: ./$1 run --bundle 'a: appliance run'",
		"Examples:\n  appliance run":                           "Examples:\n  ./$1 run",
	} {
		if got := r.explain(errors.New(message)); got != want {
			t.Errorf("%q became %q", message, got)
		}
	}
	for _, err := range []error{
		errors.New("this appliance runs on Linux: appliance runs"), errors.New("`appliance internal guard`"),
		errors.New(`unknown key "a\": appliance run"`), app.BadEvidence.Errorf("it ran `appliance run`"),
	} {
		if got := r.explain(err); got != err.Error() {
			t.Errorf("%q became %q", err, got)
		}
	}
	if err := app.Distrust("a.tgz", keys.Signer{}, nil); r.explain(err) == err.Error() {
		t.Errorf("%q keeps the usual name", err)
	}
}
