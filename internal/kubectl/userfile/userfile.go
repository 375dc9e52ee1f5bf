// Package userfile reads YAML and JSON files as people really save them, and
// says where a file is wrong and how to mend it.
package userfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// Document is one YAML document or JSON value of a file.
type Document struct {
	// Where locates the document for a message, as in "pods.yaml, document 2".
	Where string
	JSON  json.RawMessage
}

// Read parses the file at path.
func Read(path string) ([]Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Parse(path, file)
}

// Parse returns the documents of a YAML or JSON stream, leaving out empty ones.
// It takes UTF-8 and UTF-16, byte order marks and any line ending. Values mean
// what they mean to kubectl. The name is for messages.
func Parse(name string, r io.Reader) ([]Document, error) {
	raw, err := io.ReadAll(io.LimitReader(r, limits.MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(raw) > limits.MaxFileSize {
		return nil, fmt.Errorf("%s: larger than %d MiB; split it", name, limits.MaxFileSize>>20)
	}
	values, err := parse(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var documents []Document
	for i, value := range values {
		if string(value) == "null" {
			continue
		}
		documents = append(documents, Document{Where: name, JSON: value})
		if len(values) > 1 {
			documents[len(documents)-1].Where = fmt.Sprintf("%s, document %d", name, i+1)
		}
	}
	return documents, nil
}

func parse(raw []byte) ([]json.RawMessage, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("not a text file; save it as UTF-8")
	}
	// Joining files leaves byte order marks inside, and DOS tools end a file with Ctrl-Z.
	text = bytes.TrimSuffix(bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n")), []byte("\x1a"))
	values, err := split(text)
	if err != nil {
		return nil, err
	}
	// Text in another encoding does no harm in a comment.
	garbled := func(value json.RawMessage) bool { return bytes.ContainsRune(value, utf8.RuneError) }
	if !utf8.Valid(raw) && slices.ContainsFunc(values, garbled) {
		return nil, errors.New("a value is not in UTF-8; save the file as UTF-8")
	}
	return values, nil
}

// split checks the limits before a parser builds anything that could be larger than the text.
func split(text []byte) ([]json.RawMessage, error) {
	if isJSON(text) {
		if err := limits.CheckJSON(text); err != nil {
			return nil, err
		}
		return splitJSON(text)
	}
	err := limits.CheckYAML(text)
	if _, syntax := errors.AsType[limits.SyntaxError](err); syntax {
		return nil, explainSyntax(err, text)
	}
	if err != nil {
		return nil, err
	}
	return splitYAML(text)
}

func isJSON(text []byte) bool {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(&json.RawMessage{}); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

func splitJSON(text []byte) ([]json.RawMessage, error) {
	var values []json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// splitYAML uses version 2 of the parser for values, as kubectl does, and
// version 3 to tell a repeated key from one that overrides a merged anchor.
func splitYAML(text []byte) ([]json.RawMessage, error) {
	var values []json.RawMessage
	layout, content := yamlv3.NewDecoder(bytes.NewReader(text)), yamlv2.NewDecoder(bytes.NewReader(text))
	for {
		var node yamlv3.Node
		if err := layout.Decode(&node); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		if err := checkKeys(&node); err != nil {
			return nil, err
		}
		value, err := nextAsJSON(content)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

func nextAsJSON(decoder *yamlv2.Decoder) (json.RawMessage, error) {
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	value, err := withTextKeys(value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// withTextKeys makes a YAML value fit for JSON. The library does so only from text, and to write
// a document out again takes a kilobyte for each value.
func withTextKeys(value any) (_ any, err error) {
	switch value := value.(type) {
	case []any:
		for i := range value {
			if value[i], err = withTextKeys(value[i]); err != nil {
				return nil, err
			}
		}
	case map[any]any:
		object := make(map[string]any, len(value))
		for key, inner := range value {
			if key == nil {
				return nil, errors.New("a key is null; put it in quotes")
			}
			if object[fmt.Sprint(key)], err = withTextKeys(inner); err != nil {
				return nil, err
			}
		}
		return object, nil
	}
	return value, nil
}

func checkKeys(node *yamlv3.Node) error {
	lines := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yamlv3.MappingNode && i%2 == 0 && child.Kind == yamlv3.ScalarNode {
			if first, seen := lines[child.Value]; seen {
				return fmt.Errorf("line %d: %q is already set on line %d; remove one, or part two documents with ---", child.Line, child.Value, first)
			}
			lines[child.Value] = child.Line
		}
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

// explainSyntax points out what comes of pasting text, and is hard to see or to connect with the parser's words.
func explainSyntax(err error, text []byte) error {
	number := 0
	for line := range strings.Lines(string(text)) {
		number++
		switch {
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("%w; line %d is a Markdown fence, so remove it", err, number)
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Errorf("%w; line %d is indented with a tab, and YAML needs spaces", err, number)
		case strings.Contains(line, "\u00a0"):
			return fmt.Errorf("%w; line %d has a no-break space, and YAML needs plain ones", err, number)
		}
	}
	return err
}
