package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func suitesCommand() *cobra.Command {
	cmd := listSuitesCommand()
	cmd.Use, cmd.Short, cmd.Args = "suites", "List the built-in suites, show one, or check a file", subcommandOnly
	cmd.AddCommand(listSuitesCommand(), showSuiteCommand(), checkSuiteCommand(), suiteSchemaCommand())
	return cmd
}

func listSuitesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the built-in suites", Args: arguments(0, 0)}
	return action(cmd, func(_ *app.App, _ []string, out *output) error {
		summaries, err := app.ListSuites()
		if err != nil {
			return err
		}
		var table text.Table
		for _, suite := range summaries {
			table.Add(suite.Name, suite.Description)
		}
		return out.print(summaries, table.Write)
	})
}

func showSuiteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show NAME|FILE", Short: "Print a suite with every default written out", Args: arguments(1, 1),
	}
	return action(cmd, func(_ *app.App, args []string, out *output) error {
		suite, err := app.LoadSuite(args[0])
		if err != nil {
			return err
		}
		resolved := suite.Resolved()
		var value any
		if err := yaml.Unmarshal(resolved, &value); err != nil {
			return err
		}
		return out.printData(value, func(w io.Writer) { fmt.Fprintf(w, "%s", resolved) })
	})
}

func checkSuiteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check FILE", Short: "Check a suite without running it", Args: arguments(1, 1)}
	return action(cmd, func(_ *app.App, args []string, out *output) error {
		suite, err := app.CheckSuite(args[0])
		if err != nil {
			return err
		}
		return out.print(suite, func(w io.Writer) {
			fmt.Fprintf(w, "Suite %s is valid: %s, %s.\n",
				text.Safe(suite.Name), text.Count(len(suite.Entries), "benchmark"), text.Count(suite.Limits, "limit"))
		})
	})
}

func suiteSchemaCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "schema", Short: "Print the JSON Schema of a suite, for editors", Args: arguments(0, 0)}
	return action(cmd, func(_ *app.App, _ []string, out *output) error {
		schema, err := plan.Schema()
		if err != nil {
			return err
		}
		return out.printData(json.RawMessage(schema), func(w io.Writer) { fmt.Fprintf(w, "%s", schema) })
	})
}
