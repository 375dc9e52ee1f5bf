package machine

import (
	"bytes"
	"encoding/json"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// PerZone is one value for all zones, or a list with a value for each.
type PerZone[T any] struct {
	All T
	// List is nil if All applies.
	List []T
}

// Counts gives the devices of each resource.
type Counts map[string]PerZone[int]

// Pools gives the bytes in each pool of huge pages.
type Pools map[corev1.ResourceName]PerZone[resource.Quantity]

// Each gives every zone the value.
func Each[T any](value T) PerZone[T] { return PerZone[T]{All: value} }

// ByZone gives the first value to zone 0, and so on.
func ByZone[T any](values ...T) PerZone[T] { return PerZone[T]{List: values} }

// In returns the value of a zone.
func (p PerZone[T]) In(zone int) T {
	if p.List == nil {
		return p.All
	}
	return p.List[zone]
}

// ListType implements limits.OneOrList.
func (PerZone[T]) ListType() reflect.Type { return reflect.TypeFor[[]T]() }

// MarshalJSON implements [json.Marshaler].
func (p PerZone[T]) MarshalJSON() ([]byte, error) {
	if p.List == nil {
		return json.Marshal(p.All)
	}
	return json.Marshal(p.List)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (p *PerZone[T]) UnmarshalJSON(data []byte) error {
	*p = PerZone[T]{}
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, &p.List)
	}
	return json.Unmarshal(data, &p.All)
}
