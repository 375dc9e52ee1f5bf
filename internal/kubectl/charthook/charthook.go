// Package charthook is what the Helm chart's Jobs do: the steps of an installation, an upgrade and
// an uninstallation that Helm cannot take by applying objects. Each can be repeated after a failure.
package charthook

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	disksv1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Release is what a Helm release is to be.
type Release struct {
	// Request turns on the modules that the values name. It has the release's namespace.
	toggle.Request
	// Manifests is a directory of CRDs and the Namespace, or empty.
	Manifests string
	Client    client.Client
}

// NewClient returns one that knows the kinds that the hooks use.
func NewClient(config *rest.Config) (client.Client, error) {
	scheme, kinds := runtime.NewScheme(), runtime.NewSchemeBuilder(toggle.AddToScheme, v1.AddToScheme, disksv1.AddToScheme, infrav1.AddToScheme, mcov1.Install)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}

// Prepare runs before Helm applies a release. Modules that are not wanted stop while they still have their roles.
func (r *Release) Prepare(ctx context.Context) error {
	if err := r.disableAllBut(ctx, r.Modules); err != nil || r.Manifests == "" {
		return err
	}
	files, _ := filepath.Glob(filepath.Join(r.Manifests, "*.yaml")) // a bad pattern finds none
	if len(files) == 0 {
		return fmt.Errorf("%s has no manifests; use the image and the chart of one release", r.Manifests)
	}
	for _, file := range files {
		if err := r.apply(ctx, file); err != nil {
			return fmt.Errorf("applying %s: %w", filepath.Base(file), err)
		}
	}
	return nil
}

// apply writes a CRD under Helm's name, or Helm 4 would meet a conflict when it applies crds/ in a later installation.
// Helm applies a Namespace too, and under one name each would remove the other's labels.
func (r *Release) apply(ctx context.Context, file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(content, object); err != nil {
		return err
	}
	owner := client.FieldOwner("helm")
	if object.GetKind() == "Namespace" {
		owner = "nearside-chart"
	}
	return r.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), owner, client.ForceOwnership)
}

// Enable runs once Helm has applied the modules' roles.
func (r *Release) Enable(ctx context.Context) error {
	request := r.Request
	request.On, request.ByChart = true, true
	_, err := toggle.Run(ctx, r.Client, request)
	return err
}

// ownManager returns nil if there is no manager, or one that the chart has not yet adopted.
func (r *Release) ownManager(ctx context.Context) (*appsv1.Deployment, error) {
	manager := &appsv1.Deployment{}
	err := r.Client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: wellknown.ManagerName}, manager)
	if err != nil || !wellknown.FromChart(manager.Labels) {
		return nil, client.IgnoreNotFound(err)
	}
	return manager, nil
}

// disableAllBut also takes the modules that are not listed, which ends what an interrupted hook has begun.
func (r *Release) disableAllBut(ctx context.Context, wanted []module.Module) error {
	if manager, err := r.ownManager(ctx); manager == nil {
		return err
	}
	listed, err := toggle.Listed(ctx, r.Client, r.Namespace)
	if err != nil {
		return err
	}
	request := toggle.Request{Namespace: r.Namespace, Progress: r.Progress, ByChart: true}
	for _, m := range slices.Concat(module.Known, listed) {
		if slices.ContainsFunc(slices.Concat(wanted, request.Modules), func(other module.Module) bool { return other.Is(m.Name) }) {
			continue
		}
		if check := useChecks[m.Name]; check != nil && slices.ContainsFunc(listed.Names(), m.Is) {
			if err := check(ctx, r.Client); err != nil {
				return fmt.Errorf("module %s cannot be turned off: %w", m.Name, err)
			}
		}
		request.Modules = append(request.Modules, m)
	}
	_, err = toggle.Run(ctx, r.Client, request)
	return err
}
