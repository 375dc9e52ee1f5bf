package server

import (
	"bytes"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/runtime/serializer/json"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// protobufPrefix comes before the envelope of an object in protobuf.
var protobufPrefix = []byte("k8s\x00")

// checkCost refuses a body that would cost far more to decode than its size suggests, such as one with the quantity 1e999999999.
func checkCost(mediaType string, data []byte, into runtime.Object) (err error) {
	if mediaType == runtime.ContentTypeProtobuf {
		var envelope runtime.Unknown
		if err := envelope.Unmarshal(bytes.TrimPrefix(data, protobufPrefix)); err != nil {
			return err
		}
		if err := checkKind(envelope.Kind, into); err != nil {
			return err
		}
		return limits.CheckProtobuf(envelope.Raw, into)
	}
	if mediaType == runtime.ContentTypeYAML {
		if err := limits.CheckFile(data, limits.AsKubectl); err != nil {
			return err
		}
		if data, err = yaml.YAMLToJSON(data); err != nil {
			return err
		}
	}
	if err := limits.CheckDecoding(data, into); err != nil {
		return err
	}
	kind, err := kjson.DefaultMetaFactory.Interpret(data)
	if err != nil {
		return err
	}
	return checkKind(kind.Kind, into)
}

// checkKind comes before decoding, since a body that names another kind would be decoded as that one, unchecked.
func checkKind(kind string, into runtime.Object) error {
	if want := reflect.TypeOf(into).Elem().Name(); kind != "" && kind != want {
		return fmt.Errorf("want a %s, found a %.80s", want, kind)
	}
	return nil
}
