package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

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

// renamer puts the program's real name in the commands that a message suggests. It is for all plain text.
// A page, JSON and all that is sealed are read on other machines, so they keep the usual name.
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
	// A suggestion follows a backquote, a colon or "run" in either language, or is an indented line.
	const lead = "(?m)(`|: |：|\\b[Rr]un |执行 |^ +|^Use \")"
	// The other branches pass over quoted values.
	return renamer{name, regexp.MustCompile(lead + usualName + "( (?:" + strings.Join(words, "|") +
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

// writeRenamed prints a text for the user to read.
func writeRenamed(cmd *cobra.Command, w io.Writer, write func(io.Writer)) {
	var written strings.Builder
	write(&written)
	fmt.Fprint(w, renamerOf(cmd).rename(written.String()))
}

func renameInHelp(root *cobra.Command) {
	usual := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		out := cmd.OutOrStdout()
		defer cmd.SetOut(out)
		writeRenamed(cmd, out, func(w io.Writer) {
			cmd.SetOut(w)
			usual(cmd, args)
		})
	})
}
