// Package snapshot holds all that the kubectl plugin reads of a cluster, as one
// typed value that comes from the API server or from a file.
//
// Objects are stripped as they are loaded, so a snapshot never has secrets,
// environment values or commands in it, and answers the same from either source.
package snapshot

import (
	"slices"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	configv1 "github.com/openshift/api/config/v1"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	olmv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// The type of a snapshot file. Readers pass over fields that they do not know,
// so only a change of meaning raises the version.
const (
	APIVersion = "kubectl.nearside.dev/v1"
	Kind       = "Snapshot"
)

// Snapshot is a cluster at one moment.
type Snapshot struct {
	metav1.TypeMeta `json:",inline"`

	// Taken is the moment against which ages are measured.
	Taken metav1.Time `json:"taken"`
	// Release is that of the plugin that took the snapshot.
	Release       string `json:"release"`
	ServerVersion string `json:"serverVersion,omitempty"`
	// Namespace is where Nearside is installed. It is empty if that is not known.
	Namespace string `json:"namespace,omitempty"`
	// Gaps are the resources that could not be read.
	Gaps []Gap `json:"gaps,omitempty"`

	Nodes      []corev1.Node                   `json:"nodes,omitempty"`
	Pods       []corev1.Pod                    `json:"pods,omitempty"`
	Topologies []v1alpha2.NodeResourceTopology `json:"nodeResourceTopologies,omitempty"`
	// Malformed has the error of each NodeResourceTopology that could not be parsed.
	Malformed map[string]string `json:"malformedTopologies,omitempty"`

	Operators  []nropv1.NUMAResourcesOperator  `json:"numaResourcesOperators,omitempty"`
	Schedulers []nropv1.NUMAResourcesScheduler `json:"numaResourcesSchedulers,omitempty"`
	Pools      []mcov1.MachineConfigPool       `json:"machineConfigPools,omitempty"`

	Namespaces     []corev1.Namespace             `json:"namespaces,omitempty"`
	Budgets        []policyv1.PodDisruptionBudget `json:"podDisruptionBudgets,omitempty"`
	LimitRanges    []corev1.LimitRange            `json:"limitRanges,omitempty"`
	Quotas         []corev1.ResourceQuota         `json:"resourceQuotas,omitempty"`
	RuntimeClasses []nodev1.RuntimeClass          `json:"runtimeClasses,omitempty"`
	Claims         []corev1.PersistentVolumeClaim `json:"persistentVolumeClaims,omitempty"`
	Volumes        []corev1.PersistentVolume      `json:"persistentVolumes,omitempty"`

	// HasDRA is set if the slices, classes and claims were all read.
	HasDRA                 bool                               `json:"hasDRA,omitempty"`
	ResourceSlices         []resourcev1.ResourceSlice         `json:"resourceSlices,omitempty"`
	DeviceClasses          []resourcev1.DeviceClass           `json:"deviceClasses,omitempty"`
	ResourceClaims         []resourcev1.ResourceClaim         `json:"resourceClaims,omitempty"`
	ResourceClaimTemplates []resourcev1.ResourceClaimTemplate `json:"resourceClaimTemplates,omitempty"`
	DeviceTaintRules       []resourcev1.DeviceTaintRule       `json:"deviceTaintRules,omitempty"`

	// Definitions has networks, runtimes, instance types and PodGroups.
	Definitions workload.Definitions `json:"definitions,omitzero"`

	Owners Owners `json:"owners,omitzero"`

	Modules *Modules `json:"modules,omitempty"`
	Disks   *Disks   `json:"disks,omitempty"`
	Support *Support `json:"support,omitempty"`
}

// Support is what a person needs to look into an installation. No command reads it.
type Support struct {
	CRDs           []apiextensionsv1.CustomResourceDefinition `json:"customResourceDefinitions,omitempty"`
	FeatureGates   []configv1.FeatureGate                     `json:"featureGates,omitempty"`
	MachineConfigs []mcov1.MachineConfig                      `json:"machineConfigs,omitempty"`
	KubeletConfigs []mcov1.KubeletConfig                      `json:"kubeletConfigs,omitempty"`
	// HostedConfigs are the ConfigMaps that stand for those two kinds on HyperShift.
	HostedConfigs []corev1.ConfigMap `json:"hostedConfigMaps,omitempty"`

	// The rest is from Nearside's own namespace.
	Deployments     []appsv1.Deployment                 `json:"deployments,omitempty"`
	DaemonSets      []appsv1.DaemonSet                  `json:"daemonSets,omitempty"`
	ReplicaSets     []appsv1.ReplicaSet                 `json:"replicaSets,omitempty"`
	ConfigMaps      []corev1.ConfigMap                  `json:"configMaps,omitempty"`
	Services        []corev1.Service                    `json:"services,omitempty"`
	ServiceAccounts []corev1.ServiceAccount             `json:"serviceAccounts,omitempty"`
	Roles           []rbacv1.Role                       `json:"roles,omitempty"`
	RoleBindings    []rbacv1.RoleBinding                `json:"roleBindings,omitempty"`
	NetworkPolicies []networkingv1.NetworkPolicy        `json:"networkPolicies,omitempty"`
	Leases          []coordinationv1.Lease              `json:"leases,omitempty"`
	Events          []corev1.Event                      `json:"events,omitempty"`
	Subscriptions   []olmv1alpha1.Subscription          `json:"subscriptions,omitempty"`
	Versions        []olmv1alpha1.ClusterServiceVersion `json:"clusterServiceVersions,omitempty"`
}

// Gap is a resource that is missing from a snapshot, wholly or in part.
type Gap struct {
	Resource string `json:"resource"`
	// Message gives the cause, and what follows from it.
	Message string `json:"message"`
}

// The resources whose absence changes how a snapshot is read.
const (
	ResourcePods           = "pods"
	ResourceTopologies     = "noderesourcetopologies"
	ResourceOperators      = "numaresourcesoperators"
	ResourceSchedulers     = "numaresourcesschedulers"
	ResourceBudgets        = "poddisruptionbudgets"
	ResourceRuntimeClasses = "runtimeclasses"
)

// AddTopology adds a report, or its fault if it is malformed, so that one bad report costs one node.
func (s *Snapshot) AddTopology(topology *numa.Topology) {
	if topology.Malformed == "" {
		s.Topologies = append(s.Topologies, topology.NodeResourceTopology)
		return
	}
	if s.Malformed == nil {
		s.Malformed = map[string]string{}
	}
	s.Malformed[topology.Name] = topology.Malformed
}

// Lacks reports whether the resource could not be read in full.
func (s *Snapshot) Lacks(resource string) bool {
	return slices.ContainsFunc(s.Gaps, func(gap Gap) bool { return gap.Resource == resource })
}

// Notes describes the gaps.
func (s *Snapshot) Notes() []string {
	var notes []string
	for _, gap := range s.Gaps {
		notes = append(notes, gap.Message)
	}
	return notes
}

// SchedulerName is the name under which Nearside's scheduler takes pods.
func (s *Snapshot) SchedulerName() string {
	for i := range s.Schedulers {
		if scheduler := &s.Schedulers[i]; scheduler.Name == nropv1.SchedulerObjectName && scheduler.Spec.SchedulerName != "" {
			return scheduler.Spec.SchedulerName
		}
	}
	return nropv1.DefaultSchedulerName
}

// installNamespace trusts the resources' status before labels, which any pod can carry.
func (s *Snapshot) installNamespace() string {
	for i := range s.Schedulers {
		if namespace := s.Schedulers[i].Status.Deployment.Namespace; namespace != "" {
			return namespace
		}
	}
	for i := range s.Operators {
		if ready := s.Operators[i].Status.DaemonSets; len(ready) > 0 {
			return ready[0].Namespace
		}
	}
	for i := range s.Pods {
		pod := &s.Pods[i]
		isExporter := pod.Labels[wellknown.ExporterLabel] == wellknown.Exporter && pod.Labels[wellknown.PoolLabel] != ""
		if isExporter || pod.Spec.ServiceAccountName == wellknown.ManagerName {
			return pod.Namespace
		}
	}
	return ""
}
