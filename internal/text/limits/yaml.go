package limits

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// checkYAML checks the nesting, the number of values and the aliases of a YAML stream. It expands no alias.
func checkYAML(text []byte, mode Mode) error {
	// The library has no token stream, so this count keeps its tree of nodes small.
	if countSeparators(text) > MaxValues {
		return errTooManyValues
	}
	m := measurer{anchors: map[*yaml.Node]extent{}, mode: mode}
	// kubectl parts documents by a rule that is not quite YAML's, and the check must see the same documents.
	reader := kyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for number := 1; ; number++ {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = m.measureDocument(document)
		}
		if err != nil && number > 1 {
			return fmt.Errorf("document %d: %w", number, err)
		}
		if err != nil {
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
	mode                Mode
}

func (m *measurer) measureDocument(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document yaml.Node
	if err := decoder.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if m.mode == Strict && !errors.Is(decoder.Decode(&yaml.Node{}), io.EOF) {
		return errors.New("text follows the end of the document; check the indentation, or put a line of --- between")
	}
	_, err := m.measure(&document, 0)
	return err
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
	case m.mode == Strict && node.Kind == yaml.MappingNode:
		return checkKeys(node)
	}
	return nil
}

// checkKeys stands in for the library's strict mode, which also refuses a key that overrides a merged anchor.
func checkKeys(mapping *yaml.Node) error {
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		if first, seen := lines[key.Value]; seen {
			return atLine(key, fmt.Errorf("%.60q is already set on line %d; remove one, or part two documents with ---", key.Value, first))
		}
		lines[key.Value] = key.Line
	}
	return nil
}

func atLine(node *yaml.Node, err error) error { return fmt.Errorf("line %d: %w", node.Line, err) }
