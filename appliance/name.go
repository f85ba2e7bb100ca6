package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
	"github.com/gpu-acceptance/appliance/internal/hostroot"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// usualName is what every message calls this program.
const usualName = "appliance"

// realName is the word that starts this program in the user's shell.
func realName(typed string) string {
	self, _ := os.Executable()
	onPath, _ := exec.LookPath(usualName)
	ours, _ := os.Stat(self)
	found, _ := os.Stat(onPath)
	switch {
	case os.SameFile(ours, found), hostroot.Entered(self), typed == "":
		return usualName
	case runtime.GOOS == "windows":
		return typed
	}
	return text.Safe(text.ShellWord(typed))
}

// renamer puts the program's real name in the commands that a message suggests. It is for help, errors and progress.
// A report, JSON and all that is sealed are read on other machines, so they keep the usual name.
type renamer struct {
	name       string
	suggestion *regexp.Regexp
}

func newRenamer(root *cobra.Command, name string) renamer {
	words := []string{`--help`, `\[command\]`}
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			words = append(words, cmd.Name()+`\b`)
		}
	}
	// A suggestion follows a backquote or a colon, or is an indented line. The other branches pass over quoted values.
	return renamer{name, regexp.MustCompile("(?m)(`|: |^ +|^Use \")" + usualName + "( (?:" + strings.Join(words, "|") +
		`))|"(?:[^"\\\n]|\\.)*"| '[^'\n]*'`)}
}

func renamerOf(cmd *cobra.Command) renamer { return newRenamer(cmd.Root(), realName(os.Args[0])) }

func (r renamer) rename(message string) string {
	return r.suggestion.ReplaceAllStringFunc(message, func(match string) string {
		if parts := r.suggestion.FindStringSubmatch(match); parts[1] != "" {
			return parts[1] + r.name + parts[2]
		}
		return match
	})
}

// explain gives an error's text. One that says what is wrong with a bundle may cite it, and stays as it is.
func (r renamer) explain(err error) string {
	cites := app.KindOf(err) == app.BadEvidence || errors.Is(err, replay.ErrRefused)
	if cites && !errors.Is(err, app.ErrUntrusted) {
		return err.Error()
	}
	return r.rename(err.Error())
}

// readsNoBundle is true of a command whose printed result is about this host alone, and may suggest a command.
// The report that ends a run is not printed as a result.
func readsNoBundle(cmd *cobra.Command) bool {
	for cmd.Parent() != cmd.Root() {
		cmd = cmd.Parent()
	}
	switch cmd.Name() {
	case "doctor", "run", "images", "kit", "keys", "challenge":
		return true
	}
	return false
}

func renameInHelp(root *cobra.Command) {
	usual := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		var help strings.Builder
		out := cmd.OutOrStdout()
		cmd.SetOut(&help)
		usual(cmd, args)
		cmd.SetOut(out)
		fmt.Fprint(out, renamerOf(cmd).rename(help.String()))
	})
}
