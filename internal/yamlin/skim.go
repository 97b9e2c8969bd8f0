package yamlin

import (
	"bytes"
	"strings"
)

// A skimmer finds too deep a nesting, or too many aliased values, before the
// YAML library spends 200 bytes on each value; the library cannot be stopped
// halfway. It only steps over the tokens, and never counts more than the meter
// would, so what it misses is still refused after parsing.
type skimmer struct {
	text                 []byte
	maxDepth, maxAliased int

	at, lineStart int
	indents       []int // the columns of the open block collections
	flow          int   // the number of open brackets
	keyColumn     int   // where a key would have begun, or -1 before its first token

	values, aliased int
	anchors         map[string]*anchor
	open            []*anchor
	err             error
}

type anchor struct {
	extent                // zero until it is closed
	values0, depth0, peak int
	indent, flow          int // where it stands
	block                 bool
}

// skim returns the line at which the text passes a bound, and which bound.
func skim(text []byte, maxDepth, maxAliased int) (line int, _ error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	// Files in UTF-16, or with rare line breaks, are left to the meter.
	for _, rare := range []string{"\x00", "\xff", "\ufeff", "\u0085", "\u2028", "\u2029"} {
		if bytes.Contains(text, []byte(rare)) {
			return 0, nil
		}
	}
	if bytes.Count(text, []byte("\r")) != bytes.Count(text, []byte("\r\n")) {
		return 0, nil
	}
	s := skimmer{text: text, maxDepth: maxDepth, maxAliased: maxAliased, keyColumn: -1, anchors: map[string]*anchor{}}
	for s.skipSpace(); s.at < len(text); s.skipSpace() {
		start := s.at
		if s.token(); s.err != nil {
			return 1 + bytes.Count(text[:start], []byte("\n")), s.err
		}
	}
	return 0, nil
}

func (s *skimmer) peek(ahead int) byte {
	if s.at+ahead < len(s.text) {
		return s.text[s.at+ahead]
	}
	return 0
}

func blank(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' || c == 0 }

func (s *skimmer) column() int { return s.at - s.lineStart }
func (s *skimmer) depth() int  { return len(s.indents) + s.flow }

func (s *skimmer) indent() int {
	if len(s.indents) == 0 {
		return -1
	}
	return s.indents[len(s.indents)-1]
}

func (s *skimmer) skipWhile(keep func(byte) bool) {
	for ; s.at < len(s.text) && keep(s.text[s.at]); s.at++ {
		if s.text[s.at] == '\n' {
			s.lineStart, s.keyColumn = s.at+1, -1
		}
	}
}

func (s *skimmer) skipLine() { s.skipWhile(func(c byte) bool { return c != '\n' }) }

func (s *skimmer) skipSpace() {
	for s.skipWhile(blank); s.peek(0) == '#'; s.skipWhile(blank) {
		s.skipLine()
	}
}

func (s *skimmer) atDocumentMark() bool {
	rest := s.text[s.at:]
	return s.column() == 0 && blank(s.peek(3)) && (bytes.HasPrefix(rest, []byte("---")) || bytes.HasPrefix(rest, []byte("...")))
}

func (s *skimmer) token() {
	c, column := s.peek(0), s.column()
	if s.atDocumentMark() {
		s.indents, s.open, s.at = nil, nil, s.at+3
		return
	}
	if s.flow == 0 {
		for len(s.open) > 0 && column <= s.open[len(s.open)-1].indent {
			s.close()
		}
		for column < s.indent() {
			s.indents = s.indents[:len(s.indents)-1]
		}
		if s.keyColumn < 0 {
			s.keyColumn = column
		}
	}
	switch {
	case c == '%' && column == 0:
		s.skipLine()
	case c == '[' || c == '{':
		s.at, s.flow = s.at+1, s.flow+1
		s.count(extent{values: 1})
	case c == ']' || c == '}':
		s.at, s.flow = s.at+1, max(s.flow-1, 0)
		s.closeInline()
	case c == ',' || s.flow > 0 && (c == ':' || c == '?'):
		s.at++
		s.closeInline()
	case (c == '-' || c == '?' || c == ':') && blank(s.peek(1)):
		s.closeInline()
		if s.flow == 0 && s.keyColumn > s.indent() {
			s.indents = append(s.indents, s.keyColumn)
			s.count(extent{})
		}
		s.at, s.keyColumn = s.at+1, -1
	case c == '!':
		s.skipWhile(func(c byte) bool { return !blank(c) })
	case c == '&':
		s.openAnchor()
	case c == '*':
		if a := s.anchors[string(s.name())]; a != nil {
			s.aliased += a.values
			s.count(a.extent)
		}
	default:
		s.scalar(c)
		s.count(extent{1, 1})
		s.closeInline()
	}
}

func (s *skimmer) count(e extent) {
	s.values += e.values
	depth := s.depth() + e.height
	if len(s.open) > 0 {
		a := s.open[len(s.open)-1]
		a.peak = max(a.peak, depth)
	}
	if depth > s.maxDepth {
		s.err = errTooDeep
	} else if s.aliased > s.maxAliased {
		s.err = errTooAliased
	}
}

func (s *skimmer) name() []byte {
	s.at++
	start := s.at
	s.skipWhile(func(c byte) bool { return !blank(c) && strings.IndexByte(",[]{}:?", c) < 0 })
	return s.text[start:s.at]
}

func (s *skimmer) openAnchor() {
	a := &anchor{values0: s.values, depth0: s.depth(), indent: s.indent(), flow: s.flow}
	s.anchors[string(s.name())], s.open = a, append(s.open, a)
	line := s.lineStart
	s.skipSpace()
	a.block = s.flow == 0 && s.lineStart != line
}

// closeInline closes the anchor of a value that began on its line and has now ended.
func (s *skimmer) closeInline() {
	for len(s.open) > 0 && !s.open[len(s.open)-1].block && s.open[len(s.open)-1].flow >= s.flow {
		s.close()
	}
}

func (s *skimmer) close() {
	a := s.open[len(s.open)-1]
	a.extent, s.open = extent{s.values - a.values0, max(a.peak-a.depth0, 0)}, s.open[:len(s.open)-1]
	if len(s.open) > 0 {
		outer := s.open[len(s.open)-1]
		outer.peak = max(outer.peak, a.peak)
	}
}

func (s *skimmer) scalar(first byte) {
	switch first {
	case '"', '\'':
		s.at++
		escaped := false // by a backslash, or by the first of two single quotes
		s.skipWhile(func(c byte) bool {
			wasEscaped := escaped
			escaped = !wasEscaped && (first == '"' && c == '\\' || first == '\'' && c == first && s.peek(1) == first)
			return wasEscaped || escaped || c != first
		})
		s.at++
	case '|', '>':
		for more := true; more; more = s.at < len(s.text) && s.column() > max(s.indent(), 0) {
			s.skipLine()
			s.skipWhile(blank)
		}
	default:
		s.at++
		for more := true; more; {
			start := s.at
			s.skipWhile(func(c byte) bool {
				return !blank(c) && (c != ':' || !blank(s.peek(1))) && (s.flow == 0 || strings.IndexByte(",?[]{}", c) < 0)
			})
			more = s.at < len(s.text) && blank(s.peek(0))
			s.skipWhile(blank)
			more = more && s.at > start && s.peek(0) != '#' && !s.atDocumentMark() && (s.flow > 0 || s.column() > s.indent())
		}
	}
}
