package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/manifests"
)

// maxLog bounds the memory that a log takes, which is a few times its size.
const maxLog = 256 << 20

func parseCommand() *cobra.Command {
	tools := all.Tools()
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	cmd := &cobra.Command{
		Use:   "parse TOOL FILE",
		Short: "Read a benchmark's log that was made elsewhere",
		Long: "Reads a log of " + strings.Join(names, ", ") + `. The FILE - is standard input.
It exits 1 if the log shows a failure, and 3 if it is cut short or holds no result.`,
		Args: arguments(2, 2),
	}
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := manifests.Choose("tool", &args[0], names...); err != nil {
			return err
		}
		log, err := readLog(args[1], cmd.InOrStdin())
		if err != nil {
			return err
		}
		reading := tools[slices.Index(names, args[0])].Parse(bench.Lines(log))
		if len(reading.Measurements) == 0 && reading.Status().Verdict() == record.VerdictPass {
			reading.Add(record.Incomplete, nil, "the log holds no result of %s", args[0])
		}
		// Programs get lists, never null.
		reading.Measurements = append([]record.Measurement{}, reading.Measurements...)
		reading.Problems = append([]bench.Problem{}, reading.Problems...)
		if err := out.print(reading, func(w io.Writer) { report.WriteReading(w, reading) }); err != nil {
			return err
		}
		return exitWith(reading.Status().Verdict())
	}
	return cmd
}

func readLog(path string, source io.Reader) (string, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		source = file
	}
	var log strings.Builder
	if _, err := io.Copy(&log, io.LimitReader(source, maxLog+1)); err != nil {
		return "", err
	}
	if log.Len() > maxLog {
		return "", fmt.Errorf("%s is over the limit of %s: split it between runs", path, manifests.Size(maxLog))
	}
	return log.String(), nil
}
