package userfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxListDepth limits Lists within Lists, as each level reads its items again.
	maxListDepth = 3
	// maxTypeLength is above that of any apiVersion and kind. A List repeats them in each item.
	maxTypeLength = 400
)

// Objects replaces each Kubernetes list, such as kubectl prints, by its items.
func Objects(documents []Document) ([]Document, error) { return flatten(documents, 0) }

// flatten takes documents that lie within depth Lists.
func flatten(documents []Document, depth int) ([]Document, error) {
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
		switch {
		case depth == maxListDepth:
			return nil, fmt.Errorf("%s: Lists are nested more than %d deep; put the objects in one", document.Where, maxListDepth)
		case len(list.APIVersion)+len(list.Kind) > maxTypeLength:
			return nil, fmt.Errorf("%s: there is no kind %.60q in %.60q; check the spelling of both", document.Where, list.Kind, list.APIVersion)
		}
		items, err := itemsOf(document.Where, list.Items, list.APIVersion, strings.TrimSuffix(list.Kind, "List"))
		if err != nil {
			return nil, err
		}
		inner, err := flatten(items, depth+1)
		if err != nil {
			return nil, err
		}
		objects = append(objects, inner...)
	}
	return objects, nil
}

// itemsOf gives each item its type if the list has one: the API server leaves it out of a PodList's pods.
func itemsOf(where string, list json.RawMessage, apiVersion, kind string) ([]Document, error) {
	var items []json.RawMessage
	if err := json.Unmarshal(list, &items); err != nil || slices.ContainsFunc(items, func(item json.RawMessage) bool { return item[0] != '{' }) {
		return nil, fmt.Errorf("%s: items: want a list of objects", where)
	}
	documents := make([]Document, len(items))
	for i, item := range items {
		documents[i] = Document{Where: fmt.Sprintf("%s, item %d", where, i+1), JSON: item}
		var fields map[string]json.RawMessage
		if kind == "" || json.Unmarshal(item, &fields) != nil || fields["kind"] != nil {
			continue
		}
		// Strings always encode, and so does what was JSON a moment ago.
		fields["apiVersion"], _ = json.Marshal(apiVersion)
		fields["kind"], _ = json.Marshal(kind)
		documents[i].JSON, _ = json.Marshal(fields)
	}
	return documents, nil
}
