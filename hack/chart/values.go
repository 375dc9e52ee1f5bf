package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
)

// addValues takes the default resources from the sample that works on every platform.
func (c *chart) addValues() error {
	sample, err := os.ReadFile(filepath.Join(c.config, "samples", "kubernetes.yaml"))
	if err != nil {
		return err
	}
	var operator v1.NUMAResourcesOperator
	var scheduler v1.NUMAResourcesScheduler
	documents := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(sample))
	if err := errors.Join(documents.Decode(&operator), documents.Decode(&scheduler)); err != nil {
		return fmt.Errorf("reading the sample: %w", err)
	}
	groups, groupsErr := yaml.Marshal(operator.Spec.NodeGroups)
	spec, specErr := yaml.Marshal(scheduler.Spec)
	values, err := template.ParseFiles(filepath.Join(c.config, "chart", "values.yaml.tmpl"))
	if err := errors.Join(groupsErr, specErr, err); err != nil {
		return err
	}
	var out bytes.Buffer
	err = values.Execute(&out, struct {
		NodeGroups, Scheduler string
		Modules               []string
	}{strings.TrimSpace(string(groups)), "  " + strings.ReplaceAll(strings.TrimSpace(string(spec)), "\n", "\n  "), c.modules})
	c.files["values.yaml"] = out.Bytes()
	return err
}

type schema = apiextensionsv1.JSONSchemaProps

func (c *chart) addSchema() error {
	var root schema
	base, err := os.ReadFile(filepath.Join(c.config, "chart", "values.schema.yaml"))
	operator, operatorErr := c.specSchema("numaresourcesoperators")
	scheduler, schedulerErr := c.specSchema("numaresourcesschedulers")
	if err := errors.Join(err, yaml.UnmarshalStrict(base, &root), operatorErr, schedulerErr); err != nil {
		return err
	}
	root.Properties["nodeGroups"] = operator.Properties["nodeGroups"]
	delete(operator.Properties, "nodeGroups")
	root.Properties["exporter"], root.Properties["scheduler"] = operator, withSwitch(scheduler)
	modules := root.Properties["modules"].Properties
	for _, name := range c.modules {
		modules[name] = withSwitch(modules[name])
	}
	content, err := json.MarshalIndent(forHelm(root), "", "  ")
	c.files["values.schema.json"] = append(content, '\n')
	return err
}

// specSchema returns the schema of the spec of one of the core's resources.
func (c *chart) specSchema(resource string) (schema, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(c.files["crds/"+resource+"."+v1.GroupVersion.Group+".yaml"], &crd); err != nil {
		return schema{}, err
	}
	i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == v1.GroupVersion.Version })
	if i < 0 {
		return schema{}, fmt.Errorf("config/default has no CRD for %s of %s", resource, v1.GroupVersion)
	}
	return crd.Spec.Versions[i].Schema.OpenAPIV3Schema.Properties["spec"], nil
}

func withSwitch(s schema) schema {
	if s.Properties == nil {
		s.Properties = map[string]schema{}
	}
	s.Type, s.Properties["enabled"], s.Required = "object", schema{Type: "boolean"}, append(s.Required, "enabled")
	return s
}

// forHelm leaves to the API server what only that can check, and refuses unknown keys, which Helm 3 would let it drop in silence.
func forHelm(s schema) schema {
	s.XValidations, s.XListType, s.XListMapKeys, s.XMapType, s.XIntOrString, s.Format = nil, nil, nil, nil, false, ""
	for name, property := range s.Properties {
		s.Properties[name] = forHelm(property)
	}
	if s.Items != nil {
		s.Items.Schema = new(forHelm(*s.Items.Schema))
	}
	switch more := s.AdditionalProperties; {
	case more != nil && more.Schema != nil:
		more.Schema = new(forHelm(*more.Schema))
	case len(s.Properties) > 0:
		s.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: false}
	}
	return s
}
