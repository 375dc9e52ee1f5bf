package machine

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/text"
)

// MarshalJSON leaves out the kubelet's fields that are not set.
func (g Group) MarshalJSON() ([]byte, error) {
	type plain Group
	settings, err := FieldsSetIn(&g.Kubelet)
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		plain
		Kubelet map[string]json.RawMessage `json:"kubelet,omitempty"`
	}{plain(g), settings})
}

// YAML returns a fleet file, with the fields in the manual's order.
func (f Fleet) YAML() ([]byte, error) {
	document, err := json.Marshal(f)
	if err != nil {
		return nil, err
	}
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(text.EscapeJSON(document), &root); err != nil {
		return nil, err
	}
	restyle(&root)
	var file bytes.Buffer
	encoder := yamlv3.NewEncoder(&file)
	encoder.SetIndent(2)
	if err := encoder.Encode(&root); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return text.EscapeJSON(file.Bytes()), err
}

// restyle turns JSON into what a person would write. Lists of numbers and mappings of few values stay on one line.
func restyle(node *yamlv3.Node) {
	const fewValues = 2
	nested := slices.ContainsFunc(node.Content, func(child *yamlv3.Node) bool { return child.Kind != yamlv3.ScalarNode })
	if nested || node.Kind == yamlv3.MappingNode && len(node.Content) > 2*fewValues || needsNoQuotes(node.Value) {
		node.Style = 0
	}
	for _, child := range node.Content {
		restyle(child)
	}
}

var word = regexp.MustCompile(`^\w[\w./-]*$`)

// needsNoQuotes asks the reader's library, for which words such as "on" are not text.
func needsNoQuotes(value string) bool {
	if !word.MatchString(value) {
		return false
	}
	read, err := yaml.YAMLToJSON([]byte(value))
	return err == nil && string(read) == `"`+value+`"`
}
