package fleet

import (
	"bytes"
	"cmp"
	_ "embed" // for the default fleet
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

//go:embed default.yaml
var defaultFile []byte

// Default returns the fleet of a lab that is given none.
func Default() (Fleet, error) {
	documents, err := yamlfile.Parse("the default fleet", bytes.NewReader(defaultFile), limits.Strict)
	if err != nil {
		return nil, err
	}
	return decode("the default fleet", documents)
}

// Load reads and checks a fleet file. Each document is a list of groups, or one group.
func Load(path string) (Fleet, error) {
	documents, err := yamlfile.Read(path, limits.Strict)
	if err != nil {
		return nil, err
	}
	return decode(path, documents)
}

func decode(path string, documents []yamlfile.Document) (Fleet, error) {
	var fleet Fleet
	for _, document := range documents {
		var items []json.RawMessage
		if json.Unmarshal(document.JSON, &items) != nil {
			items = []json.RawMessage{document.JSON}
		}
		if len(fleet)+len(items) > MaxGroups {
			return nil, fmt.Errorf("%s: more than %d groups; give like nodes one group and a count", path, MaxGroups)
		}
		for _, item := range items {
			group, err := decodeGroup(yamlfile.Document{Where: path + ": " + describe(len(fleet), nameOf(item)), JSON: item})
			if err != nil {
				return nil, err
			}
			fleet = append(fleet, group)
		}
	}
	if len(fleet) == 0 {
		return nil, fmt.Errorf("%s: no groups; write a list of them, each with name, zones, coresPerZone and memoryPerZone", path)
	}
	if err := fleet.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return fleet, nil
}

func decodeGroup(document yamlfile.Document) (Group, error) {
	// A field that the file leaves out keeps the value given here.
	group := Group{Count: 1, ThreadsPerCore: 1}
	var fields map[string]json.RawMessage
	if err := cmp.Or(document.Decode(&group), json.Unmarshal(document.JSON, &fields)); err != nil {
		return group, err
	}
	if err := checkTextAmounts(&group.Kubelet); err != nil {
		return group, fmt.Errorf("%s: %w", document.Where, err)
	}
	// An empty field is often one whose contents have lost their indentation.
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if string(fields[name]) == "null" {
			return group, fmt.Errorf("%s: %s: has no value; give it one or remove it", document.Where, name)
		}
	}
	if group.ThreadsPerCore == 0 {
		return group, fmt.Errorf("%s: %w", document.Where, within("threadsPerCore", 0, 1, MaxThreadsPerCore))
	}
	return group, nil
}

func nameOf(item json.RawMessage) string {
	var group struct{ Name string }
	_ = json.Unmarshal(item, &group) // the strict pass reports any fault
	return group.Name
}

func describe(index int, name string) string {
	if name == "" {
		return fmt.Sprintf("group %d", index+1)
	}
	return fmt.Sprintf("group %d (%.60q)", index+1, name)
}
