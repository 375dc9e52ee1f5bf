package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// ApplyFiles applies manifests as they are. It returns once any new API is served.
func (l *Lab) ApplyFiles(ctx context.Context, paths ...string) error {
	var all []*unstructured.Unstructured
	for _, path := range paths {
		documents, err := yamlfile.Read(path, limits.AsKubectl)
		if err != nil {
			return err
		}
		objects, err := workload.Objects(documents)
		if err != nil {
			return err
		}
		for _, object := range objects {
			all = append(all, object.Unstructured)
		}
	}
	return install.Apply(ctx, l.Config, l.Client, all)
}
