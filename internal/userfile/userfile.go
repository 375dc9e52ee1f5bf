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
	"sigs.k8s.io/yaml"
)

// MaxSize is the size of the largest file that is read.
const MaxSize = 32 << 20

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
	raw, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(raw) > MaxSize {
		return nil, fmt.Errorf("%s: larger than %d MiB; split it", name, MaxSize>>20)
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
	values, isJSON := splitJSON(text)
	if !isJSON {
		if values, err = splitYAML(text); err != nil {
			return nil, err
		}
	}
	// Text in another encoding does no harm in a comment.
	for _, value := range values {
		if !utf8.Valid(raw) && bytes.ContainsRune(value, utf8.RuneError) {
			return nil, errors.New("a value is not in UTF-8; save the file as UTF-8")
		}
	}
	return values, nil
}

func splitJSON(text []byte) (values []json.RawMessage, ok bool) {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return values, errors.Is(err, io.EOF)
		}
		values = append(values, value)
	}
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
			return nil, explainSyntax(err, text)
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
	document, err := yamlv2.Marshal(value)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(document)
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
	for i, line := range strings.Split(string(text), "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("%w; line %d is a Markdown fence, so remove it", err, i+1)
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Errorf("%w; line %d is indented with a tab, and YAML needs spaces", err, i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Errorf("%w; line %d has a no-break space, and YAML needs plain ones", err, i+1)
		}
	}
	return err
}

// Objects replaces each Kubernetes list, such as kubectl prints, by its items.
func Objects(documents []Document) ([]Document, error) {
	var objects []Document
	for _, document := range documents {
		var list struct {
			APIVersion, Kind string
			Items            json.RawMessage
		}
		if json.Unmarshal(document.JSON, &list) != nil || !strings.HasSuffix(list.Kind, "List") || list.Items == nil {
			objects = append(objects, document)
			continue
		}
		var items []map[string]json.RawMessage
		if err := json.Unmarshal(list.Items, &items); err != nil || slices.ContainsFunc(items, func(item map[string]json.RawMessage) bool { return item == nil }) {
			return nil, fmt.Errorf("%s: items: want a list of objects", document.Where)
		}
		for i, item := range items {
			inner, err := listItem(fmt.Sprintf("%s, item %d", document.Where, i+1), item, list.APIVersion, strings.TrimSuffix(list.Kind, "List"))
			if err != nil {
				return nil, err
			}
			objects = append(objects, inner...)
		}
	}
	return objects, nil
}

// listItem gives an item its type if the list has one: the API server leaves it out of a PodList's pods.
func listItem(where string, item map[string]json.RawMessage, apiVersion, kind string) ([]Document, error) {
	if kind != "" && item["kind"] == nil {
		item["apiVersion"], _ = json.Marshal(apiVersion) // a string always encodes
		item["kind"], _ = json.Marshal(kind)
	}
	value, err := json.Marshal(item)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	return Objects([]Document{{Where: where, JSON: value}})
}
