package yamlfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	strictjson "sigs.k8s.io/json"

	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/text/limits"
)

// Decode fills a pointer to a typed value as strictly as the API server would. Its errors give the field's path.
func (d Document) Decode(into any) error {
	return d.DecodeWhere(into, func(string) bool { return true })
}

// DecodeWhere is Decode for a type that lacks some fields. An unknown field is an error only if strictAt says so of its path.
func (d Document) DecodeWhere(into any, strictAt func(path string) bool) error {
	if err := limits.CheckDecoding(d.JSON, into); err != nil {
		return fmt.Errorf("%s: %w", d.Where, err)
	}
	strict, err := strictjson.UnmarshalStrict(d.JSON, into)
	if err != nil {
		// The decoder's own error lacks indexes and map keys, and for a duration or a time any field at all.
		return fmt.Errorf("%s: %w", d.Where, cmp.Or(limits.CheckValues(d.JSON, into, checkType), err))
	}
	for _, fault := range strict {
		var field strictjson.FieldError
		if !errors.As(fault, &field) || strictAt(field.FieldPath()) {
			return fmt.Errorf("%s: %s; check its spelling and indentation", d.Where, text.Cut(fault.Error(), 300))
		}
	}
	return nil
}

func checkType(value []byte, t reflect.Type) error {
	target := reflect.New(t).Interface()
	err := json.Unmarshal(value, target)
	if err == nil {
		return nil
	}
	collection := map[string]string{"{}": "a mapping", "[]": "a list"}[string(value)]
	found := cmp.Or(collection, text.Cut(string(value), 60))
	_, custom := target.(json.Unmarshaler)
	switch zero := reflect.Zero(t); {
	case custom:
		return fmt.Errorf("cannot use %s: %s", found, text.Cut(err.Error(), 300))
	case t.Kind() == reflect.String && collection == "":
		return fmt.Errorf("want text, found %s; put the value in quotes", found)
	case zero.CanInt() || zero.CanUint():
		return fmt.Errorf("want a whole number without quotes, found %s", found)
	}
	wanted := map[reflect.Kind]string{
		reflect.String: "text", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Map: "a mapping", reflect.Struct: "a mapping",
	}
	return fmt.Errorf("want %s, found %s", cmp.Or(wanted[t.Kind()], "a number"), found)
}
