package report

import (
	"slices"

	"github.com/mattn/go-runewidth"

	"github.com/gpu-acceptance/appliance/internal/text"
)

// The printed certificate as page.css lays it out. Heights are in points, and widths in characters of a terminal.
// The widths are low, since the reader's fonts may be wider than ours.
const (
	// room is what the title, the sign-off and the footer leave of the page.
	room = 535
	// roomy must be left over for the larger print.
	roomy      = 220
	lineHeight = 10.4
	clauseGap  = 4.8
	// lineWidth is that of a clause's line, pageWidth that of the page, and denseWidth that in small print.
	lineWidth, pageWidth, denseWidth = 100, 112, 150
	denseHeight                      = 7.2
	// mostLargeItems may be in ordinary print.
	mostLargeItems = 48
)

// rows estimates how many lines the texts wrap into.
func rows(width int, texts ...string) (n float64) {
	for _, s := range texts {
		n += float64(max(runewidth.StringWidth(text.Safe(s))-1, 0)/width + 1)
	}
	return n
}

// arrange chooses the columns of a clause's items, and gives the clause's height.
func (c *clause) arrange() float64 {
	height := clauseGap + lineHeight*rows(lineWidth, c.Lines...)
	if len(c.Items) == 0 {
		return height
	}
	width, itemHeight, widest := pageWidth, lineHeight, 0
	if c.Dense = len(c.Items) > mostLargeItems; c.Dense {
		width, itemHeight = denseWidth, denseHeight
	}
	for _, i := range c.Items {
		// The mark and the gaps take five more.
		widest = max(widest, runewidth.StringWidth(text.Safe(i.Name+i.Serial))+5)
	}
	c.Columns = min(max(width/widest, 1), 6)
	return height + itemHeight*float64(((len(c.Items)-1)/c.Columns+1)*((widest-1)/width+1))
}

// fit moves the longest clauses to the annex until the rest fit on one page. Nothing is cut.
func (l locale) fit(c *certificate) {
	left := room - 22*rows(48, c.Verdict.Text+" "+c.Verdict.Other) - 13*rows(90, c.Answer.Text, c.Answer.Other) -
		lineHeight*rows(pageWidth, c.Why...)
	for _, caution := range c.Cautions {
		left -= lineHeight * rows(lineWidth, caution.Text+caution.Other)
	}
	heights := make([]float64, len(c.Clauses))
	for i := range c.Clauses {
		heights[i] = c.Clauses[i].arrange()
		left -= heights[i]
	}
	c.Roomy = left > roomy
	for range c.Clauses {
		if left >= 0 {
			return
		}
		i := slices.Index(heights, slices.Max(heights))
		moved := c.Clauses[i]
		c.Annex = append(c.Annex, moved)
		entries := len(moved.Lines)
		if len(moved.Items) > 0 {
			entries = len(moved.Items)
		}
		c.Clauses[i] = clause{ID: moved.ID, Label: moved.Label, Lines: []string{
			l.say("See the annex, which is part of this certificate. Entries: %d.", entries),
		}}
		left, heights[i] = left+heights[i]-c.Clauses[i].arrange(), 0
	}
}
