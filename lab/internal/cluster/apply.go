package cluster

import (
	"context"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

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
	var definitions []*apiextensionsv1.CustomResourceDefinition
	for _, object := range objects {
		if err := l.apply(ctx, object.Unstructured); err != nil {
			return fmt.Errorf("applying %s: %w", object.Where, err)
		}
		if object.GetKind() == "CustomResourceDefinition" {
			definition := &apiextensionsv1.CustomResourceDefinition{}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, definition); err != nil {
				return err
			}
			definitions = append(definitions, definition)
		}
	}
	return envtest.WaitForCRDs(l.Config, definitions, envtest.CRDInstallOptions{MaxTime: 5 * time.Minute, PollInterval: 200 * time.Millisecond})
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
