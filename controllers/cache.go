package controllers

import (
	"strings"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	securityv1 "github.com/openshift/api/security/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

// CacheOptions limit the manager's cache to its own namespace and to the few objects outside it
// that the controllers read, so that its memory follows the nodes and not the workload.
func CacheOptions(namespace string, cluster platform.Cluster) cache.Options {
	named := func(name string) fields.Selector { return fields.OneTermEqualSelector(metav1.ObjectNameField, name) }
	ours := cache.ByObject{Label: deployer.Managed.AsSelector()}
	by := map[client.Object]cache.ByObject{
		&corev1.Namespace{}:                         {Field: named(namespace)},
		&apiextensionsv1.CustomResourceDefinition{}: {Field: named(manifests.NRTDefinitionName)},
		&rbacv1.ClusterRole{}:                       ours,
		&rbacv1.ClusterRoleBinding{}:                ours,
		rivalKind():                                 {Field: named(rivalLease), Namespaces: map[string]cache.Config{namespace: {}, rivalNamespace: {}}},
		&discoveryv1.EndpointSlice{}: {
			Field: named(apiServerEndpoints.Name), Namespaces: map[string]cache.Config{apiServerEndpoints.Namespace: {}},
		},
	}
	if cluster.ValidatingPolicies {
		by[&admissionv1.ValidatingAdmissionPolicy{}], by[&admissionv1.ValidatingAdmissionPolicyBinding{}] = ours, ours
	}
	if cluster.MutatingPolicies {
		by[&admissionv1.MutatingAdmissionPolicy{}], by[&admissionv1.MutatingAdmissionPolicyBinding{}] = ours, ours
	}
	if cluster.Platform.IsOpenShiftFamily() {
		by[&securityv1.SecurityContextConstraints{}] = ours
		by[&corev1.ConfigMap{}] = cache.ByObject{Namespaces: map[string]cache.Config{namespace: {}, managedConfigNamespace: {}}}
	}
	return cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}, ByObject: by, DefaultTransform: shrink}
}

// shrink keeps, of objects that we only read, the parts that we read.
func shrink(in any) (any, error) {
	switch obj := in.(type) {
	case *corev1.Node:
		return &corev1.Node{
			ObjectMeta: identity(obj),
			Spec:       corev1.NodeSpec{Taints: obj.Spec.Taints, Unschedulable: obj.Spec.Unschedulable},
			Status:     corev1.NodeStatus{DaemonEndpoints: obj.Status.DaemonEndpoints, Conditions: []corev1.NodeCondition{nodeReadiness(obj)}},
		}, nil
	case *corev1.Pod:
		return &corev1.Pod{
			ObjectMeta: identity(obj),
			Spec:       corev1.PodSpec{NodeName: obj.Spec.NodeName},
			Status:     corev1.PodStatus{Message: containerFailure(obj), Conditions: []corev1.PodCondition{podReadiness(obj)}},
		}, nil
	case *mcov1.MachineConfig:
		if !strings.HasPrefix(obj.Name, manifests.MachineConfigName(v1.OperatorObjectName, "")) {
			return &mcov1.MachineConfig{ObjectMeta: identity(obj)}, nil
		}
	case *corev1.ConfigMap:
		if obj.Namespace == managedConfigNamespace && obj.Name != kubeletCAName && obj.Labels[hostedKubeletLabel] == "" {
			return &corev1.ConfigMap{ObjectMeta: identity(obj)}, nil
		}
	}
	return in, nil
}

func identity(obj client.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
		Labels: obj.GetLabels(), OwnerReferences: obj.GetOwnerReferences(),
		CreationTimestamp: obj.GetCreationTimestamp(), DeletionTimestamp: obj.GetDeletionTimestamp(),
	}
}

// summaryChanged drops the updates that leave a shrunken object as it was: heartbeats, and
// reports that only follow the node's pods.
var summaryChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, ok := e.ObjectOld.DeepCopyObject().(client.Object)
	if ok {
		old.SetResourceVersion(e.ObjectNew.GetResourceVersion())
	}
	return !equality.Semantic.DeepEqual(old, e.ObjectNew)
}}
