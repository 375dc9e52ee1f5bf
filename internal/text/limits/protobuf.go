package limits

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/resource"
)

// CheckProtobuf is [CheckDecoding] for a message of one of Kubernetes' types, none of which contains itself.
func CheckProtobuf(data []byte, target any) error {
	size, err := scanMessage(data, reflect.TypeOf(target))
	if err != nil {
		return err
	}
	return checkGrowth(size, len(data))
}

// scanMessage checks the quantities in a value of the type, and returns the memory that its lists would take.
func scanMessage(data []byte, t reflect.Type) (size int, err error) {
	if kind := t.Kind(); kind == reflect.Pointer || kind == reflect.Slice {
		size, err = scanMessage(data, t.Elem())
		return size + int(t.Elem().Size()), err
	}
	if t.Kind() != reflect.Struct && t.Kind() != reflect.Map {
		return 0, nil
	}
	for len(data) > 0 {
		number, wireType, length := protowire.ConsumeField(data)
		if length < 0 {
			// Kubernetes' decoders take some malformed fields, and would go on to what was not checked.
			return 0, fmt.Errorf("malformed protobuf: %w", protowire.ParseError(length))
		}
		if wireType == protowire.BytesType || t.Kind() == reflect.Map {
			inner, err := scanField(data[:length], t, number)
			if err != nil {
				return 0, err
			}
			size += inner
		}
		data = data[length:]
	}
	return size, nil
}

func scanField(field []byte, of reflect.Type, number protowire.Number) (int, error) {
	const mapValue = 2
	_, wireType, tagLength := protowire.ConsumeTag(field)
	if wireType != protowire.BytesType {
		// The decoders of maps do not look at the wire type, and would read a length here.
		return 0, fmt.Errorf("malformed protobuf: an entry of a %s has wire type %d", of, wireType)
	}
	value, _ := protowire.ConsumeBytes(field[tagLength:])
	switch {
	case of == reflect.TypeFor[resource.Quantity]():
		return 0, CheckAmount(string(value))
	case of.Kind() == reflect.Map && number == mapValue:
		return scanMessage(value, of.Elem())
	case of.Kind() == reflect.Struct && protobufFields(of)[number] != nil:
		return scanMessage(value, protobufFields(of)[number])
	}
	return 0, nil
}

// numbered has the result of protobufFields for each struct.
var numbered sync.Map

// protobufFields reads tags such as `protobuf:"bytes,1,opt,name=metadata"`.
func protobufFields(t reflect.Type) map[protowire.Number]reflect.Type {
	if known, found := numbered.Load(t); found {
		return known.(map[protowire.Number]reflect.Type)
	}
	fields := map[protowire.Number]reflect.Type{}
	for field := range t.Fields() {
		if parts := strings.Split(field.Tag.Get("protobuf"), ","); len(parts) > 1 {
			number, _ := strconv.Atoi(parts[1]) // the tags are generated
			fields[protowire.Number(number)] = field.Type
		}
	}
	numbered.Store(t, fields)
	return fields
}
