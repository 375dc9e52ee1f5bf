package limits

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
)

// OneOrList is a type that decodes from a list, or from one item in its place. The checks then go by the item's type.
type OneOrList interface{ ListType() reflect.Type }

// shape is what the scanner needs to know of the Go value that some JSON is decoded into.
// It is nil where the JSON is passed over.
type shape struct {
	goType reflect.Type
	// size is the memory that a decoder allocates for the value. A struct's field is part of the struct's.
	size int
	// amount marks a quantity, and custom a type with its own UnmarshalJSON.
	amount, custom bool
	// orOne marks a list for which one item can stand.
	orOne bool
	// element is set for a slice or a map, and fields for a struct.
	element *shape
	fields  map[string]*shape
}

// child returns the shape under a key, which still has its quotes. In a list the key is nil.
func (s *shape) child(key []byte) *shape {
	switch {
	case s == nil:
		return nil
	case s.element != nil:
		return s.element
	}
	if field := s.fields[string(bytes.Trim(key, `"`))]; field != nil {
		return field
	}
	// encoding/json also matches a key that has escapes or another case.
	var name string
	if json.Unmarshal(key, &name) != nil {
		return nil
	}
	for candidate, field := range s.fields {
		if strings.EqualFold(candidate, name) {
			return field
		}
	}
	return nil
}

// shapes has the *shape of each reflect.Type that was a target.
var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	known, found := shapes.Load(t)
	if !found {
		known, _ = shapes.LoadOrStore(t, structs{}.describe(t, 0))
	}
	return known.(*shape)
}

// structs has the fields of each struct that was met, as a type may contain itself.
type structs map[reflect.Type]map[string]*shape

func (known structs) describe(t reflect.Type, size uintptr) *shape {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
		size += t.Size()
	}
	if either, ok := reflect.Zero(t).Interface().(OneOrList); ok {
		s := known.describe(either.ListType(), size)
		s.orOne = true
		return s
	}
	s := &shape{
		goType: t,
		size:   int(size),
		amount: t == reflect.TypeFor[resource.Quantity](),
		custom: reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()),
	}
	switch t.Kind() {
	case reflect.Struct:
		s.fields = known.fields(t)
	case reflect.Slice, reflect.Map:
		s.element = known.describe(t.Elem(), t.Elem().Size())
	}
	return s
}

func (known structs) fields(t reflect.Type) map[string]*shape {
	if known[t] == nil {
		known[t] = map[string]*shape{}
		for name, field := range jsonFields(t) {
			known[t][name] = known.describe(field, 0)
		}
	}
	return known[t]
}

// jsonFields gives the types of a struct's fields by their names in JSON. It is nil for any other type.
func jsonFields(t reflect.Type) map[string]reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	all, own := map[string]reflect.Type{}, map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(all, jsonFields(field.Type))
		case name != "-" && field.IsExported():
			own[cmp.Or(name, field.Name)] = field.Type
		}
	}
	maps.Copy(all, own) // a struct's own fields hide embedded ones
	return all
}
