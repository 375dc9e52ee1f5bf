// Package install puts manifests on an API server, for specs and for the lab.
package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// Render builds a kustomization, with namespaces and definitions first.
func Render(dir string) ([]*unstructured.Unstructured, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	resources, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, fmt.Errorf("building %s: %w", dir, err)
	}
	objects := make([]*unstructured.Unstructured, resources.Size())
	for i, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		objects[i] = &unstructured.Unstructured{}
		if err := objects[i].UnmarshalJSON(data); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// Apply applies objects strictly and server-side, and creates those with only a generateName. It returns once any new API is served.
func Apply(ctx context.Context, config *rest.Config, c client.Client, objects []*unstructured.Unstructured) error {
	var definitions []*apiextensionsv1.CustomResourceDefinition
	for _, object := range objects {
		if err := apply(ctx, c, object); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
		if object.GetKind() == "CustomResourceDefinition" {
			definition := &apiextensionsv1.CustomResourceDefinition{}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, definition); err != nil {
				return err
			}
			definitions = append(definitions, definition)
		}
	}
	return envtest.WaitForCRDs(config, definitions, envtest.CRDInstallOptions{MaxTime: 5 * time.Minute, PollInterval: 100 * time.Millisecond})
}

func apply(ctx context.Context, c client.Client, object *unstructured.Unstructured) error {
	namespaced, err := c.IsObjectNamespaced(object)
	if err != nil {
		return err
	}
	if namespaced && object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	if object.GetName() == "" {
		return c.Create(ctx, object, client.FieldValidation(metav1.FieldValidationStrict))
	}
	return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("installer"), client.ForceOwnership)
}

// OpenShiftCRDs lists, in the directory of module openshift/api, the manifests of the APIs that Nearside uses.
// A hosted cluster has no machine configuration.
func OpenShiftCRDs(dir string, hosted bool) ([]string, error) {
	groups := map[string][]string{
		"config":   {"clusterversions-Default", "clusteroperators", "infrastructures-Default", "apiservers-Default"},
		"security": {"securitycontextconstraints"},
	}
	if !hosted {
		groups["machineconfiguration"] = []string{"machineconfigpools-Default", "machineconfigs", "kubeletconfigs"}
	}
	var files []string
	for group, names := range groups {
		for _, name := range names {
			pattern := filepath.Join(group, "v1", "zz_generated.crd-manifests", "*_"+name+".crd.yaml")
			found, err := fs.Glob(os.DirFS(dir), pattern)
			if len(found) != 1 {
				return nil, errors.Join(fmt.Errorf("%s: want one %s, found %d", dir, pattern, len(found)), err)
			}
			files = append(files, filepath.Join(dir, found[0]))
		}
	}
	return files, nil
}
