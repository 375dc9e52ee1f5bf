// Package nodes is the module that gives Nodes what they cannot be trusted to give themselves:
// labels and pod CIDRs from their cloud. It also keeps a cluster's own host names in CoreDNS.
// One kops-controller configuration file, in a ConfigMap, says which reconcilers run. They run
// in the manager, or through [Command] in pods of their own on the host network.
package nodes

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/kops"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch;patch
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=nearside-nodes,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=nearside-nodes-last-valid,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=list
// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=coredns,verbs=list;watch;patch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch

// Module plugs the reconcilers into the manager.
var Module = host.Definition{
	Module:      module.Module{Name: "nodes"},
	AddToScheme: clusterv1.AddToScheme,
	Configure:   configure,
	Setup:       setup,
}

// Types that the constructors take.
type (
	// Identifier finds the instance behind a Node.
	Identifier = cloud.Identifier
	// Identity is what a cloud knows of an instance.
	Identity = cloud.Identity
	// Interface is a network interface of an instance.
	Interface = cloud.Interface
	// Files is a state store.
	Files = kops.Files
)

var coreDNS = types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "coredns"}

func configure(_ host.Env, options *ctrl.Options) {
	system := map[string]cache.Config{metav1.NamespaceSystem: {}}
	options.Cache.ByObject = map[client.Object]cache.ByObject{
		&corev1.Node{}:               {Transform: trimNode},
		&corev1.ConfigMap{}:          {Namespaces: system, Field: fields.OneTermEqualSelector(metav1.ObjectNameField, coreDNS.Name)},
		&discoveryv1.EndpointSlice{}: {Namespaces: system, Label: hasHostName},
	}
}

// reconciler is any of the reconcilers of this package.
type reconciler interface{ SetupWithManager(ctrl.Manager) error }

func setup(ctx context.Context, mgr ctrl.Manager, env host.Env) error {
	source := &configSource{mgr: mgr, key: types.NamespacedName{Namespace: env.Namespace, Name: ConfigMapName}}
	config, err := source.load(ctx)
	if err != nil {
		return err
	}
	if err := addReconcilers(mgr, config); err != nil {
		return err
	}
	return source.watch(ctx, config)
}

func addReconcilers(mgr ctrl.Manager, config *opened) error {
	identifier, options := config.identifier, Options{
		ClusterName: config.ClusterName, DryRun: config.DryRun, RefreshPeriod: config.RefreshPeriod.Duration,
		PodFamilies: config.PodFamilies, PodInterface: config.PodInterface, KopsCachesInstances: config.CachesInstances,
	}
	// The reconcilers do not depend on each other, so the failures of all are reported.
	var failures []error
	add := func(r reconciler, err error) {
		if err == nil {
			err = r.SetupWithManager(mgr)
		}
		failures = append(failures, err)
	}
	switch config.Labels {
	case kops.FromCloud:
		add(NewNodeReconciler(mgr, identifier, options))
	case kops.FromStateStore:
		add(NewLegacyNodeReconciler(mgr, config.store, identifier, options))
	case kops.FromNowhere:
	}
	switch {
	case !config.PodCIDRs:
	case config.Cloud == cloud.AWS:
		add(NewAWSIPAMReconciler(mgr, identifier, options))
	case config.Cloud == cloud.GCE:
		add(NewGCEIPAMReconciler(mgr, identifier, options))
	default:
		return fmt.Errorf("enableCloudIPAM: cloud %s has no pod ranges; turn it off", config.Cloud)
	}
	if config.Hosts {
		add(NewHostsReconciler(mgr, options, coreDNS))
	}
	return errors.Join(failures...)
}

// trimNode keeps in the cache only what the reconcilers read.
func trimNode(obj any) (any, error) {
	if node, ok := obj.(*corev1.Node); ok {
		node.Annotations, node.Status = nil, corev1.NodeStatus{}
		node.ManagedFields = labelEntries(node.ManagedFields)
	}
	return obj, nil
}
