package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/manifests"
)

// group is a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: subcommandOnly, RunE: showHelp}
	cmd.AddCommand(commands...)
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// subcommandOnly makes a misspelt subcommand an error. By itself cobra would print help and exit 0.
func subcommandOnly(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return manifests.Unknown("command", args[0], names)
}

// arguments allows between least and most arguments, and shows the usage otherwise.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments; usage: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		return nil
	}
}

func firstOrEmpty(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// newApp gives an App that shows its progress on the command's standard error.
func newApp(cmd *cobra.Command) (*app.App, *display) {
	d := newDisplay(cmd.ErrOrStderr())
	d.renamer = renamerOf(cmd)
	a := app.New(d.show)
	if d.terminal != nil {
		a.Download, a.Attended = d.download, true
	}
	return a, d
}

// action gives a command its --json flag and its body.
func action(cmd *cobra.Command, body func(a *app.App, args []string, out *output) error) *cobra.Command {
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a, display := newApp(cmd)
		atomicfile.Sweep(os.TempDir())
		out.display = display
		defer out.flush()
		return body(a, args, out)
	}
	return cmd
}

// output prints a command's result as text or, with --json, as JSON.
type output struct {
	cmd     *cobra.Command
	json    bool
	display *display
}

func newOutput(cmd *cobra.Command) *output {
	out := &output{cmd: cmd}
	cmd.Flags().BoolVar(&out.json, "json", false, "print the result as JSON")
	return out
}

// flush waits until the progress so far is on the screen, so that what is printed next comes after it.
func (o *output) flush() {
	if o.display != nil {
		o.display.out.Flush()
	}
}

// printVerdict prints a result, and returns the error for its verdict's exit code.
func (o *output) printVerdict(result any, asText func(io.Writer), verdict record.Verdict) error {
	if err := o.print(result, asText); err != nil {
		return err
	}
	return exitWith(verdict)
}

// printPartial prints a result that may come with an error, and returns the error that decides the exit code.
func (o *output) printPartial(result any, asText func(io.Writer), failure error) error {
	return errors.Join(failure, o.print(result, asText))
}

// print is for a result that people read.
func (o *output) print(result any, asText func(io.Writer)) error {
	return o.printData(result, func(w io.Writer) { writeRenamed(o.cmd, w, asText) })
}

// render prints a report.
func (o *output) render(r *report.Report, format, lang string) (err error) {
	if format != report.Text {
		o.flush()
		return r.Render(o.cmd.OutOrStdout(), format, lang)
	}
	printErr := o.print(nil, func(w io.Writer) { err = r.Render(w, format, lang) })
	return errors.Join(err, printErr)
}

// printData is for a result that programs read, such as a suite. Its text stays exactly as it is.
func (o *output) printData(result any, asText func(io.Writer)) error {
	o.flush()
	var printed strings.Builder
	if o.json {
		encoder := json.NewEncoder(&printed)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(result); err != nil {
			return err
		}
	} else {
		asText(&printed)
	}
	if _, err := io.WriteString(o.cmd.OutOrStdout(), printed.String()); err != nil {
		return fmt.Errorf("cannot print the result: %w", err)
	}
	return nil
}
