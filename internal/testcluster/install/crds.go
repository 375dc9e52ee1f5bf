package install

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// StoredCRDs reads another project's CRDs. It keeps only the stored version of each, which saves conversion webhooks.
func StoredCRDs(paths ...string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	options := &envtest.CRDInstallOptions{Paths: paths, ErrorIfPathMissing: true}
	err := envtest.ReadCRDFiles(options)
	for _, crd := range options.CRDs {
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
	}
	return options.CRDs, err
}
