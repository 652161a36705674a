package npy

import (
	"strconv"
	"strings"
)

// A literal of Python's becomes one of these, a string, a bool, or an int that is not negative.
type (
	tuple []any
	list  []any
	dict  map[string]any
)

// maxDepth is how deep brackets may nest. A record within a record takes two levels.
const maxDepth = 200

// parseLiteral returns nil unless all of the text is one literal.
func parseLiteral(text string) any {
	p := parser{text}
	if value := p.value(maxDepth); strings.TrimSpace(p.rest) == "" {
		return value
	}
	return nil
}

// A parser's methods return nil for text that is wrong.
type parser struct{ rest string }

// take skips spaces, and then the word if that comes next.
func (p *parser) take(word string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), word)
	return found
}

func (p *parser) value(depth int) any {
	var values []any
	element := func() bool {
		value := p.value(depth - 1)
		values = append(values, value)
		return value != nil
	}
	switch {
	case depth == 0:
	case p.take("True"):
		return true
	case p.take("False"):
		return false
	case p.take("'") || p.take("u'"): // Python 2 wrote the u
		return p.text('\'')
	case p.take(`"`):
		return p.text('"')
	case p.take("{"):
		return p.dict(depth)
	case p.take("("):
		if p.sequence(")", element) {
			return tuple(values)
		}
	case p.take("["):
		if p.sequence("]", element) {
			return list(values)
		}
	default:
		return p.number()
	}
	return nil
}

// sequence calls element for each one between commas, up to the closing bracket.
func (p *parser) sequence(closing string, element func() bool) bool {
	for !p.take(closing) {
		if !element() {
			return false
		}
		if !p.take(",") {
			return p.take(closing)
		}
	}
	return true
}

func (p *parser) dict(depth int) any {
	entries := dict{}
	entry := func() bool {
		key, ok := p.value(depth - 1).(string)
		if !ok || entries[key] != nil || !p.take(":") {
			return false
		}
		entries[key] = p.value(depth - 1)
		return entries[key] != nil
	}
	if !p.sequence("}", entry) {
		return nil
	}
	return entries
}

// text reads up to the closing quote. The escapes that Python writes are Go's too.
func (p *parser) text(quote byte) any {
	var text []rune
	for p.rest == "" || p.rest[0] != quote {
		r, _, rest, err := strconv.UnquoteChar(p.rest, quote)
		if err != nil {
			return nil
		}
		text, p.rest = append(text, r), rest
	}
	p.rest = p.rest[1:]
	return string(text)
}

func (p *parser) number() any {
	rest := strings.TrimLeft(p.rest, "0123456789")
	n, err := strconv.Atoi(p.rest[:len(p.rest)-len(rest)])
	if err != nil {
		return nil
	}
	p.rest = strings.TrimPrefix(rest, "L") // as Python 2 wrote them
	return n
}
