package limits

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// SyntaxError is YAML that could not be checked, as it does not parse.
type SyntaxError struct{ error }

// CheckYAML checks the nesting, the number of values and the aliases of a YAML stream in UTF-8.
// It expands no alias.
func CheckYAML(text []byte) error {
	// The library has no token stream, so this count keeps its tree of nodes small.
	if countSeparators(text) > MaxValues {
		return errTooManyValues
	}
	m := measurer{anchors: map[*yaml.Node]extent{}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return SyntaxError{err}
		}
		if _, err := m.measure(&document, 0); err != nil {
			return err
		}
	}
}

// countSeparators counts the characters that can introduce a value. Each stands for at most a key and its value.
// Those within text count too.
func countSeparators(text []byte) int {
	count := 0
	for i, c := range text {
		switch c {
		case ',', '[', '{':
			count++
		case ':', '-', '?':
			// These are indicators before white space, which includes Unicode's line breaks.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' {
				count++
			}
		}
	}
	return count
}

// extent is what a node amounts to once its aliases are expanded.
type extent struct{ values, size, depth int }

// measurer adds up the documents of one stream.
type measurer struct {
	anchors             map[*yaml.Node]extent
	values, aliasedSize int
}

// measure takes a node that lies within depth collections.
func (m *measurer) measure(node *yaml.Node, depth int) (extent, error) {
	if node.Kind == yaml.AliasNode {
		return m.expand(node, depth)
	}
	m.values++
	e := extent{values: 1, size: len(node.Value)}
	if node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode {
		e.depth = 1
	}
	if err := m.check(node, depth+e.depth); err != nil {
		return e, err
	}
	deepest := 0
	for _, child := range node.Content {
		inner, err := m.measure(child, depth+e.depth)
		if err != nil {
			return e, err
		}
		e.values += inner.values
		e.size += inner.size
		deepest = max(deepest, inner.depth)
	}
	e.depth += deepest
	if node.Anchor != "" {
		m.anchors[node] = e
	}
	return e, nil
}

func (m *measurer) expand(alias *yaml.Node, depth int) (extent, error) {
	e, measured := m.anchors[alias.Alias]
	if !measured {
		return e, atLine(alias, errors.New("an alias refers to a value that contains it; write the value out"))
	}
	m.values += e.values
	m.aliasedSize += e.size
	return e, m.check(alias, depth+e.depth)
}

func (m *measurer) check(node *yaml.Node, depth int) error {
	switch {
	case depth > MaxDepth:
		return atLine(node, errTooDeep)
	case m.aliasedSize > MaxAliasedSize:
		return atLine(node, fmt.Errorf("aliases repeat more than %d MiB of text; use fewer", MaxAliasedSize>>20))
	case m.values > MaxValues:
		return errTooManyValues
	}
	return nil
}

func atLine(node *yaml.Node, err error) error { return fmt.Errorf("line %d: %w", node.Line, err) }
