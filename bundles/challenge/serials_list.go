package challenge

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/internal/text/sheet"
)

var (
	// heading matches "Serial No.", "GPU0 SN", "Service Tag (chassis)" and "产品序列号".
	heading = regexp.MustCompile(`(?i)^(` +
		`([a-z]+ ?#?\d{0,2}[ _]){0,3}` +
		`([a-z]*serial([ _-]?(number|num|n[or]\.?))?s?|s/?n|service[ _-]?tags?)( ?#| \d)?|` +
		`.*(序列[号號]|服务标签|sn[号码])|.*\p{Han} ?s/?n` +
		`) ?([(（].*[)）])?[:：*]?$`)
	nearHeading = regexp.MustCompile(`(?i)serial|(\b|_)s/?n(\b|[_\d])|序列`)
	// A spreadsheet shows a GPU's 13 digits as 1.65292E+12, and saves them so.
	rounded = regexp.MustCompile(`(?i)\b\d[.,]\d+e\+\d+\b`)
	// grouped is such a number with thousands separators or decimals.
	grouped = regexp.MustCompile(`^\d{1,3}([,. ]\d{3}){2,}([.,]0+)?$|^\d{6,}[.,]0+$`)
	// filler stands in a table where there is no serial, or numbers its rows.
	filler = regexp.MustCompile(`(?i)^(\d{1,3}|n/?a|none|null|tbd|unknown)$`)
	// hostName is a word in lower case and a number: "gpu001", "node-7", "rack1-n03".
	hostName = regexp.MustCompile(`^[a-z]{2,}(\d{0,3}[-_.][a-z]*)*\d{1,4}(\.[a-z][a-z\d.-]*)?$`)
	longWord = regexp.MustCompile(`^\S{6,}$`)
	// label is a word that says what a serial is of, such as "Chassis" or "GPU 0".
	label = regexp.MustCompile(`^\D+( \d\d?)?$`)
)

// Serials is what was understood of a list.
type Serials struct {
	List []string
	// Columns says which columns of a table were read.
	Columns string
}

// ParseSerials reads serials separated by lines, commas, semicolons or tabs, and gives each once. It skips # comments.
// Of a table it reads the chosen columns, or else those with a heading such as "Serial number".
func ParseSerials(data []byte, columns ...string) (Serials, error) {
	kind := sheet.Kind{Noun: "serial", Flag: "--serials-column", Heading: heading, Near: nearHeading, Several: true}
	table, err := kind.Read(data, columns...)
	if err != nil {
		return Serials{}, err
	}
	if len(table.Read) == 0 && unlikeColumns(table.Rows) {
		return Serials{}, kind.Doubt(table.Rows[0])
	}
	read, seen := Serials{Columns: table.Columns()}, map[string]bool{}
	for i, row := range table.Rows {
		if row.Cells, err = serialsIn(row); err != nil {
			return Serials{}, fmt.Errorf("line %d: %w", row.Line, err)
		}
		// With no known heading, a label shows a table, or a heading that is not known.
		mayBeHead := i == 0 && len(table.Rows) > 1 && table.Heading == ""
		mayBeTable := len(row.Cells) > 1 && len(table.Read) == 0
		if (mayBeHead || mayBeTable) && slices.ContainsFunc(row.Cells, label.MatchString) {
			return Serials{}, kind.Doubt(row)
		}
		for _, serial := range row.Cells {
			if err := checkSerial(serial); err != nil {
				return Serials{}, fmt.Errorf("line %d: %w", row.Line, err)
			}
			if words := strings.Fields(serial); len(words) > 1 && nameAndSerial(words) {
				return Serials{}, fmt.Errorf("line %d: %q may be several values: "+
					"keep only the serial, or separate the columns with commas or tabs", row.Line, serial)
			}
			if filler.MatchString(serial) {
				return Serials{}, fmt.Errorf("line %d: %q is no serial: remove it, or choose another column with %s",
					row.Line, serial, kind.Flag)
			}
			if key := strings.ToLower(serial); !seen[key] {
				seen[key], read.List = true, append(read.List, serial)
			}
		}
	}
	if len(read.List) == 0 {
		return Serials{}, errors.New("it holds no serial")
	}
	return read, nil
}

// unlikeColumns reports whether rows form a table whose columns hold different things, such as names and serials.
func unlikeColumns(rows []sheet.Row) bool {
	if len(rows) == 0 {
		return false
	}
	first := rows[0].Cells
	// One line may list the serials of unlike parts, but a host's name is no serial.
	if len(rows) == 1 {
		return len(first) > 1 && slices.ContainsFunc(first, hostName.MatchString)
	}
	return !slices.ContainsFunc(rows, func(row sheet.Row) bool { return len(row.Cells) < 2 }) &&
		slices.ContainsFunc(first, func(cell string) bool { return shape(cell) != shape(first[0]) })
}

// nameAndSerial reports whether spaces seem to separate columns. The spaces within a serial, as in
// "VMware-56 4d 1a", have short words between them.
func nameAndSerial(words []string) bool {
	return slices.ContainsFunc(words[1:], longWord.MatchString) && (len(words[0]) > 4 || hostName.MatchString(words[0]))
}

// shape is what the serials of like parts have in common.
func shape(cell string) [2]any { return [2]any{len(cell), cell == strings.ToUpper(cell)} }

// serialsIn splits a row's cells further, since a list may mix its separators and a cell may hold several serials.
func serialsIn(row sheet.Row) (serials []string, err error) {
	const fix = "format the column as text, and enter the serial again"
	if number := rounded.FindString(strings.Join(row.Cells, ",")); number != "" {
		return nil, fmt.Errorf("a spreadsheet has rounded %s: %s", text.Clip(number, 40), fix)
	}
	separator := func(r rune) bool { return strings.ContainsRune(sheet.Separators, r) }
	for _, cell := range row.Cells {
		if grouped.MatchString(cell) {
			return nil, fmt.Errorf("a spreadsheet has written %s as a number: %s", text.Clip(cell, 40), fix)
		}
		for _, serial := range strings.FieldsFunc(cell, separator) {
			// dmidecode and nvidia-smi print "Serial Number: S1".
			if name, value, ok := strings.Cut(serial, ": "); ok && heading.MatchString(sheet.Bare(name)) {
				serial = value
			}
			if serial = sheet.Bare(serial); serial != "" && !heading.MatchString(serial) {
				serials = append(serials, serial)
			}
		}
	}
	return serials, nil
}
