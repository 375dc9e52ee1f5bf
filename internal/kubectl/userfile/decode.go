package userfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	strictjson "sigs.k8s.io/json"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// Decode fills a pointer to a typed value. An unknown or repeated field and a
// value of the wrong type are errors, which give the field's path.
func (d Document) Decode(into any) error {
	if err := limits.CheckDecoding(d.JSON, into); err != nil {
		return fmt.Errorf("%s: %w", d.Where, err)
	}
	strict, err := strictjson.UnmarshalStrict(d.JSON, into)
	if err = errors.Join(append(strict, err)...); err == nil {
		return nil
	}
	// The decoder's own errors lack indexes, and for a quantity any field at all.
	return fmt.Errorf("%s: %w", d.Where, cmp.Or(locate("", d.JSON, reflect.TypeOf(into)), err))
}

// locate finds the first part of value that does not suit the type.
func locate(path string, value json.RawMessage, t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var object map[string]json.RawMessage
	var list []json.RawMessage
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case (t.Kind() == reflect.Struct || t.Kind() == reflect.Map) && json.Unmarshal(value, &object) == nil:
		return locateInObject(path, object, t)
	case t.Kind() == reflect.Slice && json.Unmarshal(value, &list) == nil:
		for i, item := range list {
			if err := locate(fmt.Sprintf("%s[%d]", path, i), item, t.Elem()); err != nil {
				return err
			}
		}
		return nil
	}
	if err := json.Unmarshal(value, reflect.New(t).Interface()); err != nil {
		return at(path, mismatch(value, t, err))
	}
	return nil
}

func locateInObject(path string, object map[string]json.RawMessage, t reflect.Type) error {
	fields := limits.Fields(t)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		field, known := fields[key]
		if t.Kind() == reflect.Map {
			field, known = t.Elem(), true
		}
		if !known {
			return at(path, fmt.Errorf("unknown field %q; %s", shorten(key), suggest(key, slices.Sorted(maps.Keys(fields)))))
		}
		if err := locate(strings.TrimPrefix(path+"."+key, "."), object[key], field); err != nil {
			return err
		}
	}
	return nil
}

func at(path string, err error) error {
	if path == "" {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

func mismatch(value json.RawMessage, t reflect.Type, cause error) error {
	found := shorten(string(value))
	composite := value[0] == '{' || value[0] == '['
	if composite {
		found = map[byte]string{'{': "a mapping", '[': "a list"}[value[0]]
	}
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[resource.Quantity]():
		return fmt.Errorf("want an amount such as 4, 500m or 16Gi, found %s", found)
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return fmt.Errorf("cannot use %s: %w", found, cause)
	case t.Kind() == reflect.String && !composite:
		return fmt.Errorf("want text, found %s; put the value in quotes", found)
	case zero.CanInt() || zero.CanUint():
		return fmt.Errorf("want a whole number without quotes, found %s", found)
	}
	wanted := map[reflect.Kind]string{
		reflect.String: "text", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Map: "a mapping", reflect.Struct: "a mapping",
	}
	return fmt.Errorf("want %s, found %s", cmp.Or(wanted[t.Kind()], "a number"), found)
}

const longestQuote = 60

func shorten(text string) string {
	if len(text) > longestQuote {
		return strings.ToValidUTF8(text[:longestQuote], "") + "..."
	}
	return text
}

func suggest(key string, fields []string) string {
	const longestList = 16
	best, least := "", len(key)/4+2
	for _, field := range fields {
		if d := editDistance(strings.ToLower(shorten(key)), strings.ToLower(field)); d < least {
			best, least = field, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(fields) <= longestList:
		return "the fields here are " + strings.Join(fields, ", ")
	default:
		return "check its spelling and indentation"
	}
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
