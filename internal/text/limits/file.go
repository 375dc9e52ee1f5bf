package limits

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// SniffSize is how much of a file kubectl looks at to tell JSON from YAML.
const SniffSize = 4096

// Mode says what to do about the YAML that kubectl's decoder drops silently:
// the first of two equal keys, and what follows a document without a line of --- between.
type Mode bool

// Strict refuses that YAML, and AsKubectl lets it pass.
const (
	Strict    Mode = true
	AsKubectl Mode = false
)

// CheckFile checks a YAML or JSON file in UTF-8, before kubectl's decoder gets it.
func CheckFile(content []byte, mode Mode) error {
	switch {
	case len(content) > MaxFileSize:
		return fmt.Errorf("larger than %d MiB; split it", MaxFileSize>>20)
	case isJSON(content):
		return CheckJSON(content)
	}
	return checkYAML(content, mode)
}

func isJSON(content []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(content))
	var err error
	for err == nil {
		err = decoder.Decode(&json.RawMessage{})
	}
	return errors.Is(err, io.EOF) && yaml.IsJSONBuffer(content[:min(len(content), SniffSize)])
}
