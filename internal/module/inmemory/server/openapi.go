package server

import (
	"cmp"
	"encoding/json"
	"path"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

const (
	openAPIRoot   = "/openapi/v3"
	kindExtension = "x-kubernetes-group-version-kind"
)

// openAPIDocuments take about a megabyte, so each is made when a client first asks for it.
var openAPIDocuments = func() map[string]func() json.RawMessage {
	all := map[string]func() json.RawMessage{}
	for version, kinds := range kindsByVersion() {
		all[openAPIRoot+rootOf(version)] = sync.OnceValue(func() json.RawMessage { return marshal(openAPIOf(kinds)) })
	}
	return all
}()

// openAPIOf has the schemas that `kubectl explain` prints. It also says that the server checks fields, without which
// `kubectl apply` stops. It names no type of patch, so kubectl works patches out from its own types.
func openAPIOf(kinds []*store.Kind) *spec3.OpenAPI {
	paths, types := map[string]*spec3.Path{}, definitions{}
	for _, kind := range kinds {
		patch := &spec3.Operation{OperationProps: spec3.OperationProps{
			Parameters:  []*spec3.Parameter{{ParameterProps: spec3.ParameterProps{Name: "fieldValidation", In: "query"}}},
			RequestBody: &spec3.RequestBody{},
		}}
		patch.AddExtension(kindExtension, metav1.GroupVersionKind(kind.GroupVersionKind))
		location := rootOf(kind.GroupVersion())
		if kind.Namespaced {
			location += "/namespaces/{namespace}"
		}
		paths[path.Join(location, kind.Resource, "{name}")] = &spec3.Path{PathProps: spec3.PathProps{Patch: patch}}
		types[types.define(reflect.TypeOf(kind.New()).Elem())].AddExtension(kindExtension, []metav1.GroupVersionKind{metav1.GroupVersionKind(kind.GroupVersionKind)})
	}
	return &spec3.OpenAPI{Version: "3.0.0", Info: &spec.Info{}, Paths: &spec3.Paths{Paths: paths}, Components: &spec3.Components{Schemas: types}}
}

// definitions has a schema for each struct. They come from the Go types, since Kubernetes' generated ones are in no library.
type definitions map[string]*spec.Schema

// define returns the name of a struct's schema.
func (d definitions) define(t reflect.Type) string {
	name := util.ToRESTFriendlyName(t.PkgPath() + "." + t.Name())
	if d[name] == nil {
		d[name] = new(spec.Schema).Typed("object", "").WithDescription(docsOf(t)[""])
		d.addFields(d[name], t)
	}
	return name
}

func (d definitions) addFields(to *spec.Schema, t reflect.Type) {
	docs := docsOf(t)
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			d.addFields(to, field.Type)
		case name != "-" && field.IsExported():
			to.SetProperty(cmp.Or(name, field.Name), *d.schemaOf(field.Type).WithDescription(docs[name]))
		}
	}
}

func (d definitions) schemaOf(t reflect.Type) *spec.Schema {
	if t.Kind() == reflect.Pointer {
		return d.schemaOf(t.Elem())
	}
	if scalar, is := reflect.Zero(t).Interface().(interface{ OpenAPISchemaType() []string }); is { // times, quantities and the like
		return new(spec.Schema).Typed(scalar.OpenAPISchemaType()[0], "")
	}
	switch t.Kind() {
	case reflect.Struct:
		return new(spec.Schema).WithAllOf(*spec.RefSchema("#/components/schemas/" + d.define(t)))
	case reflect.Map:
		return spec.MapProperty(d.schemaOf(t.Elem()))
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return spec.StrFmtProperty("byte")
		}
		return spec.ArrayProperty(d.schemaOf(t.Elem()))
	case reflect.String:
		return spec.StringProperty()
	case reflect.Bool:
		return spec.BooleanProperty()
	default:
		return new(spec.Schema).Typed("integer", t.Kind().String())
	}
}

// docsOf has the comment of each field, and under "" that of the type.
func docsOf(t reflect.Type) map[string]string {
	if documented, is := reflect.Zero(t).Interface().(interface{ SwaggerDoc() map[string]string }); is {
		return documented.SwaggerDoc()
	}
	return nil
}
