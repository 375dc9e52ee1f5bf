package cluster

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// ApplyFiles applies manifests as they are, strictly and server-side. An object
// with only a generateName is created. It returns once any new API is served.
func (l *Lab) ApplyFiles(ctx context.Context, paths ...string) error {
	var documents []yamlfile.Document
	for _, path := range paths {
		read, err := yamlfile.Read(path, limits.AsKubectl)
		if err != nil {
			return err
		}
		documents = append(documents, read...)
	}
	return l.applyAll(ctx, documents)
}

func (l *Lab) applyAll(ctx context.Context, documents []yamlfile.Document) error {
	objects, err := workload.Objects(documents)
	if err != nil {
		return err
	}
	var definitions []string
	for _, object := range objects {
		if err := l.apply(ctx, object.Unstructured); err != nil {
			return fmt.Errorf("applying %s: %w", object.Where, err)
		}
		if object.GetKind() == "CustomResourceDefinition" {
			definitions = append(definitions, object.GetName())
		}
	}
	for _, name := range definitions {
		if err := l.Await(ctx, name, func(ctx context.Context) error { return l.served(ctx, name) }); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) apply(ctx context.Context, object *unstructured.Unstructured) error {
	namespaced, err := l.Client.IsObjectNamespaced(object)
	if err != nil {
		return err
	}
	if namespaced && object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	if object.GetName() == "" {
		return l.Client.Create(ctx, object, client.FieldValidation(metav1.FieldValidationStrict))
	}
	return l.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("lab"), client.ForceOwnership)
}

// served checks that a definition's objects can be found by discovery and listed.
func (l *Lab) served(ctx context.Context, name string) error {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := l.Client.Get(ctx, client.ObjectKey{Name: name}, &definition); err != nil {
		return err
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(schema.GroupVersionKind{
		Group: definition.Spec.Group, Version: definition.Status.StoredVersions[0], Kind: definition.Spec.Names.Kind + "List",
	})
	return l.Client.List(ctx, list)
}
