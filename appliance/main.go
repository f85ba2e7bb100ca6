// Command appliance tests a GPU server and seals the evidence in a signed bundle.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/hostroot"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// The exit codes. Any error that carries no other is exitUsage.
const (
	exitOK         = 0
	exitFail       = 1
	exitUsage      = 2
	exitIncomplete = 3
	exitEvidence   = 4
)

// exitError ends the program with a code. Without err, all has been said already.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }

func exitWith(verdict record.Verdict) error {
	switch verdict {
	case record.VerdictPass:
		return nil
	case record.VerdictFail:
		return &exitError{code: exitFail}
	default:
		return &exitError{code: exitIncomplete}
	}
}

func exitCode(kind app.Kind) int {
	switch kind {
	case app.Incomplete:
		return exitIncomplete
	case app.BadEvidence:
		return exitEvidence
	default:
		return exitUsage
	}
}

func main() {
	if err := hostroot.Enter(); err != nil {
		fmt.Fprintln(os.Stderr, "appliance:", text.Safe(err.Error()))
		os.Exit(exitUsage)
	}
	os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr))
}

func execute(args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   usualName,
		Short: "The acceptance test for GPU servers",
		Long: `appliance tests a GPU server and seals the evidence in one signed file.

Exit codes:
  0  PASS, or the command did its job
  1  FAIL
  2  bad usage or an invalid input; nothing was run
  3  INCOMPLETE: something required could not be measured
  4  the evidence is damaged, inconsistent or not signed by a trusted key`,
		Version:       app.Version().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		runCommand(), doctorCommand(), fingerprintCommand(), parseCommand(),
		verifyCommand(), auditCommand(), reportCommand(), replayCommand(),
		diffCommand(), mergeCommand(), extractCommand(),
		suitesCommand(), imagesCommand(), kitCommand(), challengeCommand(), countersignCommand(), keysCommand(),
		serveCommand(), versionCommand(), internalCommand(),
	)
	root.Args, root.RunE = subcommandOnly, showHelp
	renameInHelp(root)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.Execute()
	if err == nil {
		return exitOK
	}
	code := exitCode(app.KindOf(err))
	if exit, ok := errors.AsType[*exitError](err); ok {
		code, err = exit.code, exit.err
	}
	if err != nil {
		fmt.Fprintln(stderr, "appliance:", text.Safe(renamerOf(root).rename(err.Error())))
	}
	return code
}
