package store

import (
	"reflect"
	"strconv"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Scheme knows the types of every kind that a store holds, and of their subresources.
var Scheme = func() *runtime.Scheme {
	scheme, groups := runtime.NewScheme(), runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, autoscalingv1.AddToScheme, coordinationv1.AddToScheme, nodev1.AddToScheme,
		policyv1.AddToScheme, rbacv1.AddToScheme, storagev1.AddToScheme, nrtv1alpha2.AddToScheme)
	utilruntime.Must(groups.AddToScheme(scheme))
	return scheme
}()

// Kind is a kind of object that a store holds.
type Kind struct {
	schema.GroupVersionKind
	Resource   string
	ShortNames []string
	Namespaced bool

	goType reflect.Type
}

const namespaced, clusterScoped = true, false

// The kinds that have behaviour of their own.
var (
	Namespaces = kindFor[corev1.Namespace](clusterScoped, "ns")
	Nodes      = kindFor[corev1.Node](clusterScoped, "no")
	Pods       = kindFor[corev1.Pod](namespaced, "po")
	Leases     = kindFor[coordinationv1.Lease](namespaced)
	Budgets    = kindFor[policyv1.PodDisruptionBudget](namespaced, "pdb")
	Topologies = kindFor[nrtv1alpha2.NodeResourceTopology](clusterScoped, "node-res-topo")
)

// Kinds lists all that a store holds, group by group.
var Kinds = []*Kind{
	Namespaces, Nodes, Pods,
	kindFor[corev1.ConfigMap](namespaced, "cm"),
	kindFor[corev1.Endpoints](namespaced, "ep"), //nolint:staticcheck // clusters still serve it
	kindFor[corev1.Event](namespaced, "ev"),
	kindFor[corev1.LimitRange](namespaced, "limits"),
	kindFor[corev1.PersistentVolume](clusterScoped, "pv"),
	kindFor[corev1.PersistentVolumeClaim](namespaced, "pvc"),
	kindFor[corev1.ResourceQuota](namespaced, "quota"),
	kindFor[corev1.Secret](namespaced),
	kindFor[corev1.Service](namespaced, "svc"),
	kindFor[corev1.ServiceAccount](namespaced, "sa"),
	kindFor[appsv1.DaemonSet](namespaced, "ds"),
	kindFor[appsv1.Deployment](namespaced, "deploy"),
	kindFor[appsv1.ReplicaSet](namespaced, "rs"),
	kindFor[appsv1.StatefulSet](namespaced, "sts"),
	Leases,
	kindFor[nodev1.RuntimeClass](clusterScoped),
	Budgets,
	kindFor[rbacv1.ClusterRole](clusterScoped),
	kindFor[rbacv1.ClusterRoleBinding](clusterScoped),
	kindFor[rbacv1.Role](namespaced),
	kindFor[rbacv1.RoleBinding](namespaced),
	kindFor[storagev1.CSIDriver](clusterScoped),
	kindFor[storagev1.StorageClass](clusterScoped, "sc"),
	kindFor[storagev1.VolumeAttachment](clusterScoped),
	Topologies,
}

func kindFor[T any, P interface {
	*T
	Object
}](namespaced bool, shortNames ...string) *Kind {
	names, _, err := Scheme.ObjectKinds(P(new(T)))
	utilruntime.Must(err)
	plural, _ := meta.UnsafeGuessKindToResource(names[0])
	return &Kind{GroupVersionKind: names[0], Resource: plural.Resource, ShortNames: shortNames, Namespaced: namespaced, goType: reflect.TypeFor[P]()}
}

// KindOf returns the kind of an object, or nil if a store holds no such objects.
func KindOf(obj runtime.Object) *Kind {
	for _, kind := range Kinds {
		if kind.goType == reflect.TypeOf(obj) {
			return kind
		}
	}
	return nil
}

// New returns an empty object of the kind.
func (k *Kind) New() Object {
	obj := reflect.New(k.goType.Elem()).Interface().(Object)
	obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return obj
}

// GroupResource names the kind in errors.
func (k *Kind) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Resource}
}

// HasStatus reports whether the kind has a status subresource.
func (k *Kind) HasStatus() bool {
	_, has := k.goType.Elem().FieldByName("Status")
	return has
}

// partOf returns an object's Spec or Status, or the zero Value if it has none.
func partOf(obj Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

// CopyStatus copies the status of one object to another of the same kind.
func CopyStatus(to, from Object) {
	if status := partOf(to, "Status"); status.IsValid() {
		status.Set(partOf(from, "Status"))
	}
}

// Fields returns what field selectors can see of an object.
func Fields(obj Object) fields.Set {
	set := fields.Set{"metadata.name": obj.GetName(), "metadata.namespace": obj.GetNamespace()}
	switch obj := obj.(type) {
	case *corev1.Pod:
		set["spec.nodeName"], set["status.phase"] = obj.Spec.NodeName, string(obj.Status.Phase)
	case *corev1.Node:
		set["spec.unschedulable"] = strconv.FormatBool(obj.Spec.Unschedulable)
	case *corev1.Secret:
		set["type"] = string(obj.Type)
	case *corev1.Event:
		about := &obj.InvolvedObject
		set["involvedObject.kind"], set["involvedObject.uid"] = about.Kind, string(about.UID)
		set["involvedObject.namespace"], set["involvedObject.name"] = about.Namespace, about.Name
	}
	return set
}
