package report

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
)

// markup matches what Markdown, or a forge that shows it, could take for more than text: tags, links, mentions, maths.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~#!$@{}]|://|(?i:www)\\.|^[-+=]")

func plainMarkdown(s string) string {
	return markup.ReplaceAllStringFunc(text.Safe(s), func(match string) string {
		return match[:len(match)-1] + `\` + match[len(match)-1:]
	})
}

// writeMarkdown writes the page without its charts.
func writeMarkdown(out *bytes.Buffer, p page) {
	fmt.Fprintf(out, "# %s\n\n## %s\n\n**%s**\n\n",
		plainMarkdown(p.Title), plainMarkdown(p.Verdict), plainMarkdown(p.Answer))
	if p.Covers != "" {
		fmt.Fprintf(out, "%s\n\n", plainMarkdown(p.Covers))
	}
	for _, reason := range slices.Concat(p.Why, p.Reasons) {
		fmt.Fprintf(out, "%s\n\n", plainMarkdown(reason))
	}
	if len(p.Facts.Rows) > 0 {
		markdownTable(out, p.Facts)
	}
	for _, s := range p.Sections {
		if s.Charts != nil {
			continue
		}
		fmt.Fprintf(out, "## %s\n\n", plainMarkdown(s.Title))
		if s.Note != "" {
			fmt.Fprintf(out, "%s\n\n", plainMarkdown(s.Note))
		}
		for _, g := range s.Grids {
			markdownTable(out, g)
		}
	}
}

func markdownTable(out *bytes.Buffer, g grid) {
	if g.Caption != "" {
		fmt.Fprintf(out, "### %s\n\n", plainMarkdown(g.Caption))
	}
	line := func(row []cell) {
		for _, c := range row {
			fmt.Fprintf(out, "| %s ", plainMarkdown(text.Join(" — ", c.Text, c.Below)))
		}
		out.WriteString("|\n")
	}
	head := make([]cell, len(g.Rows[0]))
	copy(head, cells(g.Head...))
	line(head)
	out.WriteString(strings.Repeat("|---", len(head)) + "|\n")
	for _, row := range g.Rows {
		line(row)
	}
	out.WriteString("\n")
}
