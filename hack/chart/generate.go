package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const (
	notice  = "Generated from config/ by `make chart`."
	crdKind = "CustomResourceDefinition"
)

// generatedDirs hold nothing that is written by hand.
var generatedDirs = []string{"crds", "files", "templates/generated"}

var ownNamespace = regexp.MustCompile(`(?m)^([ -]*namespace:) nearside$`)

// chart is the generated part of the chart.
type chart struct {
	config  string
	modules []string
	// moduleOf has the module of each object that belongs to one, by kind and name.
	moduleOf map[[2]string]string
	// templates have the manifests by module, and the core's under "".
	templates map[string]string
	// names are what the hooks are given rights to.
	names struct {
		CRDs        []string `json:"crds"`
		ModuleRoles []string `json:"moduleRoles"`
	}
	// files are by their path in the chart.
	files map[string][]byte
}

// generate sorts every object of config/default into the chart.
func generate(config, dir string) error {
	c := &chart{config: config, moduleOf: map[[2]string]string{}, templates: map[string]string{}, files: map[string][]byte{}}
	if err := c.readModules(); err != nil {
		return err
	}
	objects, err := install.Render(filepath.Join(config, "default"))
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := c.add(object); err != nil {
			return err
		}
	}
	if err := errors.Join(c.addTemplates(), c.addFile("files/names.yaml", c.names), c.addValues(), c.addSchema()); err != nil {
		return err
	}
	return c.write(dir)
}

func (c *chart) readModules() error {
	kustomizations, err := filepath.Glob(filepath.Join(c.config, "modules", "*", "kustomization.yaml"))
	if err != nil {
		return err
	}
	for _, file := range kustomizations {
		objects, err := install.Render(filepath.Dir(file))
		if err != nil {
			return err
		}
		module := filepath.Base(filepath.Dir(file))
		c.modules = append(c.modules, module)
		for _, object := range objects {
			c.moduleOf[[2]string{object.GetKind(), object.GetName()}] = module
		}
	}
	return nil
}

// add makes an object a template, unless the hooks apply it or the values change it.
func (c *chart) add(object *unstructured.Unstructured) error {
	kind, name := object.GetKind(), object.GetName()
	module := c.moduleOf[[2]string{kind, name}]
	switch {
	case kind == crdKind:
		c.names.CRDs = append(c.names.CRDs, name)
		if module == "" {
			return c.addFile("crds/"+name+".yaml", object.Object)
		}
		return c.addFile("files/modules/"+module+"/"+name+".yaml", object.Object)
	case kind == "Namespace":
		return c.addFile("files/namespace.yaml", object.Object)
	case kind == "Deployment" && name == wellknown.ManagerName:
		return c.addFile("files/manager.yaml", object.Object)
	case kind == "ClusterRole" && module != "":
		c.names.ModuleRoles = append(c.names.ModuleRoles, name)
	}
	manifest, err := yaml.Marshal(object.Object)
	c.templates[module] += "---\n" + ownNamespace.ReplaceAllString(string(manifest), "$1 {{ quote .Release.Namespace }}")
	return err
}

func (c *chart) addFile(path string, content any) error {
	manifest, err := yaml.Marshal(content)
	c.files[path] = slices.Concat([]byte("# "+notice+"\n"), manifest)
	return err
}

func (c *chart) addTemplates() error {
	const header = "{{- /* " + notice + " */}}\n"
	c.files["templates/generated/core.yaml"] = []byte(header + c.templates[""])
	for _, module := range c.modules {
		if c.templates[module] == "" {
			return fmt.Errorf("config/default has no role of module %s; add ../modules/%[1]s to its resources", module)
		}
		c.files["templates/generated/module-"+module+".yaml"] = fmt.Appendf(nil,
			"%s{{- if dig %q \"enabled\" false .Values.modules }}\n%s{{- end }}\n", header, module, c.templates[module])
	}
	return nil
}

func (c *chart) write(dir string) error {
	for _, generated := range generatedDirs {
		if err := os.RemoveAll(filepath.Join(dir, generated)); err != nil {
			return err
		}
	}
	for path, content := range c.files {
		path = filepath.Join(dir, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
