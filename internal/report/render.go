package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"

	"github.com/gpu-acceptance/appliance/manifests"
)

// The formats of a report.
const (
	Text     = "text"
	HTML     = "html"
	Markdown = "md"
	JSON     = "json"
	CSV      = "csv"
	JUnit    = "junit"
)

// The languages of a report.
const (
	English = "en"
	Chinese = "zh"
)

// Formats lists what Render takes as a format.
func Formats() []string { return []string{Text, HTML, Markdown, JSON, CSV, JUnit} }

// Languages lists what Render takes as a language.
func Languages() []string { return []string{English, Chinese} }

// Choose checks the names of a format and a language, and corrects their letter case.
func Choose(format, lang *string) error {
	if err := manifests.Choose("format", format, Formats()...); err != nil {
		return err
	}
	return manifests.Choose("language", lang, Languages()...)
}

// Render writes the whole report, or nothing if it cannot be made. JSON is the same in every language.
func (r *Report) Render(w io.Writer, format, lang string) error {
	if err := Choose(&format, &lang); err != nil {
		return err
	}
	l, err := localeOf(lang)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	switch format {
	case Text:
		l.writeText(&out, r)
	case HTML:
		err = l.writeHTML(&out, r)
	case Markdown:
		writeMarkdown(&out, l.page(r))
	case JSON:
		err = writeJSON(&out, r.json())
	case CSV:
		err = l.writeCSV(&out, l.csvRows(r))
	case JUnit:
		err = writeJUnit(&out, l.junit(r))
	}
	if err == nil {
		_, err = out.WriteTo(w)
	}
	if err != nil {
		return fmt.Errorf("cannot print the result: %w", err)
	}
	return nil
}

// writeJSON also escapes what encoding/json lets through to a terminal, such as C1 and direction controls.
func writeJSON(out *bytes.Buffer, r any) error {
	data, err := json.MarshalIndent(r, "", "  ")
	for _, c := range string(data) + "\n" {
		if c == '\n' || unicode.IsGraphic(c) {
			out.WriteRune(c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return err
}
