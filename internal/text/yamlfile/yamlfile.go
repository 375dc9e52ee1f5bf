// Package yamlfile reads YAML and JSON files with kubectl's decoder, within the bounds of package limits.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// Document is one YAML document or JSON value of a file.
type Document struct {
	// Where locates the document for a message, as in "pods.yaml, document 2".
	Where string
	JSON  json.RawMessage
}

// Read parses the file at path.
func Read(path string, mode limits.Mode) ([]Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Parse(path, file, mode)
}

// Parse returns the documents of a stream in UTF-8 or UTF-16, leaving out empty ones. The name is for messages.
func Parse(name string, r io.Reader, mode limits.Mode) ([]Document, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), limits.MaxFileSize+1))
	if err == nil {
		err = limits.CheckFile(content, mode)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var documents []Document
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(content), limits.SniffSize)
	for number := 1; ; number++ {
		document := Document{Where: fmt.Sprintf("%s, document %d", name, number)}
		err := decoder.Decode(&document.JSON)
		switch {
		case errors.Is(err, io.EOF):
			if len(documents) == 1 {
				documents[0].Where = name
			}
			return documents, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", document.Where, err)
		case len(document.JSON) > 0 && string(document.JSON) != "null":
			documents = append(documents, document)
		}
	}
}
