package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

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

// output prints a command's result as text or, with --json, as JSON.
type output struct {
	cmd  *cobra.Command
	json bool
}

func newOutput(cmd *cobra.Command) *output {
	out := &output{cmd: cmd}
	cmd.Flags().BoolVar(&out.json, "json", false, "print the result as JSON")
	return out
}

func (o *output) print(result any, asText func(io.Writer)) error {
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
