// Package controllers holds the reconcilers of the NUMA pipeline. Each observes, renders, applies,
// prunes and writes status once. Watches wake them, and at rest they write nothing.
package controllers

import (
	"cmp"
	"time"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	configv1 "github.com/openshift/api/config/v1"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	securityv1 "github.com/openshift/api/security/v1"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/api/nodetopology/v1alpha1"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

// NewScheme returns a scheme with every kind that the controllers use.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, nrtv1alpha2.AddToScheme,
		configv1.Install, mcov1.Install, securityv1.Install, monitoringv1.AddToScheme,
		v1.AddToScheme, v1alpha1.AddToScheme,
	)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

// Options are the manager's settings, as far as they concern the controllers.
type Options struct {
	Namespace string
	Cluster   platform.Cluster
	// Image is the manager's own. It holds the exporter and the scheduler, unless the next two name others.
	Image                         manifests.Image
	ExporterImage, SchedulerImage string

	AllowCustomExporterImage bool
	AllowedSchedulerDigests  []string
	ForwardPoolConditions    bool
	DisableScheduler         bool
	// MonitoringLabels go on the objects that a Prometheus selects.
	MonitoringLabels map[string]string
	// Deadline bounds the work of one reconcile of the NUMAResourcesOperator. The default is two minutes.
	Deadline time.Duration
}

// Setup registers the controllers with a manager whose cache was made from CacheOptions.
func Setup(mgr ctrl.Manager, o Options) error {
	cli, scheme := mgr.GetClient(), mgr.GetScheme()
	helper := deployer.NewHelper(cli, mgr.GetAPIReader(), scheme)
	recorder := mgr.GetEventRecorderFor(deployer.FieldOwner) //nolint:staticcheck // the reconcilers' exported fields have this type
	reconcilers := []interface{ SetupWithManager(ctrl.Manager) error }{
		&NUMAResourcesOperatorReconciler{
			Client: cli, Scheme: scheme, Helper: helper, Recorder: recorder, Namespace: o.Namespace,
			Platform: o.Cluster.Platform, Cluster: o.Cluster,
			APIManifests: manifests.LoadAPI(), RTEManifests: manifests.LoadRTE(),
			ImageSpec: cmp.Or(o.ExporterImage, o.Image.Name), ImagePullPolicy: o.Image.PullPolicy,
			AllowCustomImage: o.AllowCustomExporterImage, ForwardPoolConditions: o.ForwardPoolConditions, Deadline: o.Deadline,
		},
		&KubeletConfigReconciler{
			Client: cli, Scheme: scheme, Recorder: recorder, Namespace: o.Namespace, Platform: o.Cluster.Platform,
		},
	}
	if !o.DisableScheduler {
		reconcilers = append(reconcilers, &NUMAResourcesSchedulerReconciler{
			Client: cli, Scheme: scheme, Recorder: recorder, Namespace: o.Namespace, Cluster: o.Cluster,
			SchedulerManifests: manifests.LoadScheduler(), AllowedDigests: o.AllowedSchedulerDigests,
			Image: manifests.Image{Name: cmp.Or(o.SchedulerImage, o.Image.Name), PullPolicy: o.Image.PullPolicy},
		})
	}
	if o.Cluster.Monitoring {
		reconcilers = append(reconcilers, &monitoringReconciler{
			client: cli, helper: helper, namespace: o.Namespace, platform: o.Cluster.Platform, labels: o.MonitoringLabels,
		})
	}
	for _, r := range reconcilers {
		if err := r.SetupWithManager(mgr); err != nil {
			return err
		}
	}
	return nil
}
