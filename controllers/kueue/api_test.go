package kueue

import (
	"reflect"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
)

var schemaTypes = map[reflect.Kind]string{
	reflect.String: "string", reflect.Bool: "boolean", reflect.Int32: "integer", reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
}

// mismatches lists the fields of our types that the schema lacks, or gives another type. It does not look into Kubernetes' own.
func mismatches(path string, t reflect.Type, schema apiextensionsv1.JSONSchemaProps) (found []string) {
	ours := t.PkgPath() == reflect.TypeFor[api.Workload]().PkgPath()
	switch {
	case t.Kind() == reflect.Pointer:
		return mismatches(path, t.Elem(), schema)
	case t.Kind() == reflect.Struct && !ours && schema.Type != "":
	case schema.Type != schemaTypes[t.Kind()]:
		return []string{path}
	case t.Kind() == reflect.Slice:
		return mismatches(path, t.Elem(), *schema.Items.Schema)
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				found = append(found, mismatches(path+"."+name, field.Type, schema.Properties[name])...)
			}
		}
	}
	return found
}

var _ = DescribeTable("our types have only fields of Kueue's CRDs", func(resource string, t reflect.Type) {
	version := kueueCRDs(resource)[0].Spec.Versions[0]
	Expect(version.Name).To(Equal(api.GroupVersion.Version))
	Expect(mismatches("", t, *version.Schema.OpenAPIV3Schema)).To(BeEmpty())
	Expect(mismatches("", reflect.TypeFor[api.Check](), *version.Schema.OpenAPIV3Schema)).To(ContainElement(".state"))
},
	Entry(nil, "workloads", reflect.TypeFor[api.Workload]()),
	Entry(nil, "admissionchecks", reflect.TypeFor[api.AdmissionCheck]()),
	Entry(nil, "resourceflavors", reflect.TypeFor[api.ResourceFlavor]()),
)
