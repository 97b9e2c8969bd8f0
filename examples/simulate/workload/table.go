package workload

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxTitleLines is how far down the header is sought.
const maxTitleLines = 50

// A table reads a CSV file by the names of its columns. It keeps its first
// error, so that a row's cells can be read without a check for each.
type table struct {
	lines   *lineReader
	source  remainingLines
	records *csv.Reader
	header  header
	row     []string
	line    int // of the row
	err     error
}

type header struct {
	line      int
	separator rune
	columns   []string
	found     int // how many of the required columns it has
}

// readTable reads up to the header, which is the first line that has all the
// required columns under one of the usual separators.
func readTable(file string, r io.Reader, required, optional []string) *table {
	t := &table{lines: newLineReader(file, r), header: header{line: 1}}
	for t.header.found < len(required) && t.lines.number < maxTitleLines && t.lines.next() {
		for _, separator := range ",;\t|" {
			if h := parseHeader(t.lines, separator, required); h.found > t.header.found {
				t.header = h
			}
		}
	}
	t.line, t.err = t.header.line, t.lines.err
	t.checkHeader(required, optional)
	t.source.lines = t.lines
	t.records = newCSVReader(&t.source, t.header.separator)
	return t
}

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	records := csv.NewReader(r)
	records.Comma = separator
	records.FieldsPerRecord = -1
	records.TrimLeadingSpace = separator != '\t'
	records.ReuseRecord = true
	return records
}

func parseHeader(lines *lineReader, separator rune, required []string) header {
	h := header{line: lines.number, separator: separator}
	cells, err := newCSVReader(bytes.NewReader(lines.line()), separator).Read()
	if err != nil {
		return h // a title need not be CSV
	}
	for _, cell := range cells {
		words := strings.Fields(strings.ToLower(strings.ReplaceAll(cell, "-", " ")))
		h.columns = append(h.columns, strings.Join(words, "_"))
	}
	for _, name := range required {
		if slices.Contains(h.columns, name) {
			h.found++
		}
	}
	return h
}

func (t *table) checkHeader(required, optional []string) {
	known := slices.Concat(required, optional)
	others := slices.DeleteFunc(slices.Clone(t.header.columns), func(c string) bool { return slices.Contains(known, c) })
	for _, name := range known {
		if i := slices.Index(t.header.columns, name); i >= 0 {
			if slices.Contains(t.header.columns[i+1:], name) {
				t.fail(fmt.Errorf("two columns are named %q", name))
			}
			continue
		}
		// Other columns are ignored, so a misspelt optional one would go unnoticed.
		for _, other := range others {
			if hint := suggestion(other, []string{name}); hint != "" {
				t.fail(fmt.Errorf("unknown column %.80q%s", other, hint))
			}
		}
		if slices.Contains(required, name) {
			t.fail(fmt.Errorf("no column %q; the header needs %s", name, strings.Join(required, ", ")))
		}
	}
}

// remainingLines feeds the CSV reader. It refuses a record that grows past the
// bound on a line, as one does whose quote is never closed.
type remainingLines struct {
	lines  *lineReader
	rest   bytes.Buffer
	record int // bytes since the last whole record
}

func (r *remainingLines) Read(p []byte) (int, error) {
	if r.rest.Len() == 0 {
		if !r.lines.next() {
			return 0, io.EOF
		}
		if r.record += len(r.lines.line()); r.record > MaxLineBytes {
			return 0, bufio.ErrTooLong
		}
		r.rest.Write(r.lines.line())
		r.rest.WriteByte('\n')
	}
	return r.rest.Read(p)
}

// next moves to the next row that is not empty.
func (t *table) next() bool {
	for t.err == nil {
		t.source.record = 0
		row, err := t.records.Read()
		parseErr, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case t.lines.err != nil:
			t.err = t.lines.err
		case errors.Is(err, io.EOF):
			return false
		case malformed:
			t.line = t.header.line + parseErr.StartLine
			t.fail(parseErr.Err)
		case err != nil:
			t.line++
			t.fail(fmt.Errorf("%w; is a quote left open?", tooMany(MaxLineBytes>>10, "KiB in a row")))
		case slices.ContainsFunc(row, filled):
			line, _ := t.records.FieldPos(0)
			t.row, t.line = row, t.header.line+line
			if width := len(t.header.columns); len(row) > width && slices.ContainsFunc(row[width:], filled) {
				t.fail(fmt.Errorf("the row has %d cells, but the header %d", len(row), width))
			}
			return t.err == nil
		}
	}
	return false
}

// filled tells a value from an empty cell and from what programs write for one.
func filled(cell string) bool {
	cell = strings.TrimSpace(cell)
	return !slices.ContainsFunc([]string{"", "nan", "na", "n/a", "#n/a", "null", "none"},
		func(empty string) bool { return strings.EqualFold(cell, empty) })
}

func (t *table) fail(cause error) {
	if t.err == nil {
		t.err = &Error{File: t.lines.file, Line: t.line, Err: cause}
	}
}

// text returns a cell of the row, which is empty if the row or the file lacks it.
func (t *table) text(column string) string {
	i := slices.Index(t.header.columns, column)
	if i < 0 || i >= len(t.row) || !filled(t.row[i]) {
		return ""
	}
	return strings.Clone(strings.TrimSpace(t.row[i])) // or it would keep its whole row alive
}

var totals = regexp.MustCompile(`^(?i:(grand )?totals?|sum):?$`)

// name returns a cell that must differ from those seen, and adds it to them.
func (t *table) name(column string, seen map[string]int) string {
	name := t.text(column)
	if err := checkName(name); err != nil {
		t.fail(fmt.Errorf("%s: %w", column, err))
	} else if line, taken := seen[name]; taken {
		t.fail(fmt.Errorf("%s: %q is also on line %d", column, name, line))
	} else if totals.MatchString(name) {
		t.fail(fmt.Errorf("%s: %q looks like a row of totals; delete or rename it", column, name))
	}
	seen[name] = t.line
	return name
}

// 64.000 is 64 in one country and 64000 in the next.
var thousandsOrDecimals = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)

// number returns a cell that must hold a whole number up to most.
func (t *table) number(column string, most int64) int64 {
	text := t.text(column)
	n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	switch {
	case text == "":
		t.fail(fmt.Errorf("%s: a value is required", column))
	case thousandsOrDecimals.MatchString(text):
		t.fail(fmt.Errorf("%s: %q is ambiguous; write it without a separator", column, text))
	case err != nil || n != math.Trunc(n) || n < 0:
		t.fail(fmt.Errorf("%s: want a whole number that is not negative, in digits alone, got %.80q", column, text))
	case n > float64(most):
		t.fail(fmt.Errorf("%s: %.80q is %w: the most is %d", column, text, ErrTooLarge, most))
	default:
		return int64(n)
	}
	return 0
}

// numberOrZero is number for a cell that may be empty, though not cut off.
func (t *table) numberOrZero(column string, most int64) int64 {
	if t.text(column) == "" && slices.Index(t.header.columns, column) < len(t.row) {
		return 0
	}
	return t.number(column, most)
}
