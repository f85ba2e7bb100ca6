package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// MaxOutput bounds one line of a child, and all that a tool prints.
const MaxOutput = 1 << 20

// Child is a running program. What is written to it goes to its standard input.
type Child interface {
	io.Writer
	// Next gives a line of output, with its line ending. Its error is io.EOF after a clean exit,
	// and the context's cause once that has ended. A failure to start is reported here too.
	Next() (string, error)
}

// Overdue is why a context ended when a driver was too slow. When the caller
// gives up, the cause is another, because that says nothing of the hardware.
type Overdue time.Duration

func (o Overdue) Error() string { return fmt.Sprintf("no answer within %s", time.Duration(o)) }

// Interrupted reports whether the caller gave up before the deadline.
func Interrupted(ctx context.Context) bool {
	return ctx.Err() != nil && !errors.As(context.Cause(ctx), new(Overdue))
}

// Tool gives the path of a program in one of the folders, or else on the PATH. It is "" if there is none.
func (m *Machine) Tool(name string, dirs ...string) string {
	for _, dir := range dirs {
		if m.Exists(dir, name) {
			return m.Path(dir, name)
		}
	}
	if path, err := m.LookPath(name); err == nil && m.Real() {
		return path
	}
	return ""
}

// Commands gives the ways to start a program: the kit's own copy first, and then the one that Tool finds.
func (m *Machine) Commands(name string, dirs ...string) (all [][]string) {
	if carried := m.Carried(name); carried != nil {
		all = append(all, carried)
	}
	if path := m.Tool(name, dirs...); path != "" {
		all = append(all, []string{path})
	}
	return all
}

// Run runs a tool to its end. Many tools print their errors to standard output, so Why quotes that too.
func (m *Machine) Run(ctx context.Context, argv []string, env ...string) Output {
	running, stop := context.WithCancel(ctx)
	defer stop()
	printed, err := readAll(m.Start(running, argv, env...))
	out := NewOutput(printed, err)
	out.Command = argv
	if err != nil && Interrupted(ctx) {
		out.Failure = FailureInterrupted
	}
	return out
}

func readAll(child Child) (string, error) {
	var out strings.Builder
	for out.Len() <= MaxOutput {
		line, err := child.Next()
		switch {
		case err == nil:
			out.WriteString(line)
		case errors.Is(err, io.EOF):
			return out.String(), nil
		case out.Len() > 0:
			return out.String(), fmt.Errorf("%w: %s", err, OneLine(out.String()))
		default:
			return "", err
		}
	}
	return "", errors.New("it printed more than 1 MiB")
}
