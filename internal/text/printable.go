// Package text prepares text from a cluster or a file for showing. It shortens the text, and disarms the
// characters that steer a terminal or reorder a line: they are replaced for people, and escaped in JSON and YAML.
package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// Printable replaces control and format characters, other than those allowed.
func Printable(s, allowed string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsGraphic(r) || strings.ContainsRune(allowed, r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return '?'
	}, s)
}

// EscapeJSON escapes what encoding/json leaves raw: DEL, the C1 controls, and format characters such as bidi overrides.
func EscapeJSON(document []byte) []byte {
	return escape(document, func(out []byte, r rune) []byte {
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
		return out
	})
}

// MarshalYAML is [yaml.Marshal] with every control and format character escaped.
func MarshalYAML(value any) ([]byte, error) {
	document, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	// The library reads the JSON as YAML, which may not have raw controls.
	document, err = yaml.JSONToYAML(escapeYAML(document))
	if err != nil || !bytes.ContainsFunc(document, needsEscape) {
		return document, err
	}
	// The library has left format characters raw, and only double quotes allow escapes.
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(document, &root); err != nil {
		return nil, err
	}
	quote(&root)
	var quoted bytes.Buffer
	encoder := yamlv3.NewEncoder(&quoted)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(&root); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return escapeYAML(quoted.Bytes()), err
}

func quote(node *yamlv3.Node) {
	if strings.ContainsFunc(node.Value, needsEscape) {
		node.Style = yamlv3.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quote(child)
	}
}

func escapeYAML(document []byte) []byte {
	return escape(document, func(out []byte, r rune) []byte { return fmt.Appendf(out, `\U%08x`, r) })
}

func needsEscape(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }

// escape takes a document in which characters that need an escape occur only within double quotes.
func escape(document []byte, appendEscape func([]byte, rune) []byte) []byte {
	out := make([]byte, 0, len(document))
	for {
		i := bytes.IndexFunc(document, needsEscape)
		if i < 0 {
			return append(out, document...)
		}
		r, size := utf8.DecodeRune(document[i:])
		out = appendEscape(append(out, document[:i]...), r)
		document = document[i+size:]
	}
}
