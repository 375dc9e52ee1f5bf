package machine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// LoadFleet reads and checks a fleet file. Each document is a list of groups, or one group.
func LoadFleet(path string) (Fleet, error) {
	documents, err := yamlfile.Read(path, limits.Strict)
	if err != nil {
		return nil, err
	}
	return decode(path, documents)
}

// ReadFleet is [LoadFleet] for a stream. The name is for messages.
func ReadFleet(name string, r io.Reader) (Fleet, error) {
	documents, err := yamlfile.Parse(name, r, limits.Strict)
	if err != nil {
		return nil, err
	}
	return decode(name, documents)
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
			group, err := decodeGroup(yamlfile.Document{Where: path + ": " + Locate(len(fleet), nameOf(item)), JSON: item})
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
	group := Group{Count: 1, ThreadsPerCore: Each(1)}
	if err := document.Decode(&group); err != nil {
		return group, err
	}
	err := checkEmptyFields(document.JSON)
	if group.ThreadsPerCore.List == nil {
		err = cmp.Or(err, within("threadsPerCore", group.ThreadsPerCore.All, 1, MaxThreadsPerCore))
	}
	if err != nil {
		return group, fmt.Errorf("%s: %w", document.Where, err)
	}
	return group, nil
}

// checkEmptyFields refuses a null, which is often a field whose contents have lost their indentation, or a gap in a list.
// Within the kubelet's settings, the labels and the taints it means what it means in their own files.
func checkEmptyFields(group json.RawMessage) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(group, &fields); err != nil {
		return err
	}
	for _, name := range []string{"kubelet", "labels", "taints", "host"} {
		if string(fields[name]) != "null" {
			delete(fields, name)
		}
	}
	rest, err := json.Marshal(fields)
	return cmp.Or(err, limits.CheckValues(rest, &Group{}, func(value []byte, _ reflect.Type) error {
		if string(value) == "null" {
			return errors.New("has no value; give it one or remove it")
		}
		return nil
	}))
}

func nameOf(item json.RawMessage) string {
	var group struct{ Name string }
	_ = json.Unmarshal(item, &group) // the strict pass reports any fault
	return group.Name
}

// Locate names a group for a message, by its place in its file.
func Locate(index int, name string) string {
	if name == "" {
		return fmt.Sprintf("group %d", index+1)
	}
	return fmt.Sprintf("group %d (%.60q)", index+1, name)
}
