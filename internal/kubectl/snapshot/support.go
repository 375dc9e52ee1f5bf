package snapshot

import (
	"encoding/json"
	"maps"
	"slices"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	olmv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const (
	machineConfigAPI = "machineconfiguration.openshift.io/v1"
	olmAPI           = "operators.coreos.com/v1alpha1"
)

func supportSources(s *Support, namespace string) []source {
	sources := []source{
		{api: "apiextensions.k8s.io/v1", resource: "customresourcedefinitions", keep: each(s.noteCRD)},
		{api: "config.openshift.io/v1", resource: "featuregates", optional: true, keep: into(&s.FeatureGates, nil)},
		{api: machineConfigAPI, resource: "machineconfigs", optional: true, keep: into(&s.MachineConfigs, stripMachineConfig)},
		{api: machineConfigAPI, resource: "kubeletconfigs", optional: true, keep: into(&s.KubeletConfigs, stripKubeletConfig)},
		{api: "v1", resource: "configmaps", namespace: "openshift-config-managed", keep: into(&s.HostedConfigs, stripHostedConfig),
			consequence: "the snapshot has none of openshift-config-managed"},
	}
	if namespace == "" {
		return sources
	}
	for _, src := range []source{
		{api: "apps/v1", resource: "deployments", keep: into(&s.Deployments, func(d *appsv1.Deployment) { stripTemplate(&d.Spec.Template) })},
		{api: "apps/v1", resource: "daemonsets", keep: into(&s.DaemonSets, func(d *appsv1.DaemonSet) { stripTemplate(&d.Spec.Template) })},
		{api: "apps/v1", resource: "replicasets", keep: into(&s.ReplicaSets, func(r *appsv1.ReplicaSet) { stripTemplate(&r.Spec.Template) })},
		{api: "v1", resource: "configmaps", keep: into(&s.ConfigMaps, stripConfigMap)},
		{api: "v1", resource: "services", keep: into(&s.Services, nil)},
		{api: "v1", resource: "serviceaccounts", keep: into(&s.ServiceAccounts, nil)},
		{api: "v1", resource: "events", keep: into(&s.Events, stripEvent)},
		{api: "rbac.authorization.k8s.io/v1", resource: "roles", keep: into(&s.Roles, nil)},
		{api: "rbac.authorization.k8s.io/v1", resource: "rolebindings", keep: into(&s.RoleBindings, nil)},
		{api: "networking.k8s.io/v1", resource: "networkpolicies", keep: into(&s.NetworkPolicies, nil)},
		{api: "coordination.k8s.io/v1", resource: "leases", keep: into(&s.Leases, nil)},
		{api: olmAPI, resource: "subscriptions", optional: true, keep: into(&s.Subscriptions, stripSubscription)},
		{api: olmAPI, resource: "clusterserviceversions", optional: true, keep: into(&s.Versions, stripVersion)},
	} {
		src.namespace = namespace
		sources = append(sources, src)
	}
	return sources
}

func (s *Support) noteCRD(crd *apiextensionsv1.CustomResourceDefinition) {
	if crd.Spec.Group == "nodetopology.openshift.io" || crd.Spec.Group == "topology.node.k8s.io" {
		stripMeta(crd)
		s.CRDs = append(s.CRDs, *crd)
	}
}

func stripTemplate(template *corev1.PodTemplateSpec) {
	stripMeta(template)
	podinfo.StripSpec(&template.Spec)
}

// stripConfigMap keeps the values that the operator wrote, and of others only the keys.
func stripConfigMap(config *corev1.ConfigMap) {
	config.BinaryData = nil
	if config.Labels[wellknown.ManagedByLabel] == wellknown.ManagedBy {
		return
	}
	for key := range config.Data {
		config.Data[key] = ""
	}
}

func stripHostedConfig(config *corev1.ConfigMap) {
	payload := config.Data["config"]
	stripConfigMap(config)
	var kubelet mcov1.KubeletConfig
	if config.Labels["hypershift.openshift.io/kubeletconfig-config"] != "true" || payload == "" || yaml.Unmarshal([]byte(payload), &kubelet) != nil {
		return
	}
	stripMeta(&kubelet)
	stripKubeletConfig(&kubelet)
	if stripped, err := yaml.Marshal(&kubelet); err == nil {
		config.Data["config"] = string(stripped)
	}
}

// keptKubeletSettings are prefixes. Among the rest are the HTTP headers for static pods.
var keptKubeletSettings = []string{
	"cpuManager", "memoryManager", "topologyManager", "reserved", "kubeReserved", "systemReserved", "evictionHard", "featureGates", "maxPods",
}

func stripKubeletConfig(config *mcov1.KubeletConfig) {
	payload := config.Spec.KubeletConfig
	if payload == nil {
		return
	}
	var settings map[string]json.RawMessage
	_ = json.Unmarshal(payload.Raw, &settings) // what is not an object is dropped
	maps.DeleteFunc(settings, func(name string, _ json.RawMessage) bool { return !hasAnyPrefix(name, keptKubeletSettings) })
	payload.Raw, _ = json.Marshal(settings) // it was JSON a moment ago
}

// keptKernelArguments are prefixes.
var keptKernelArguments = []string{"hugepages", "default_hugepagesz", "isolcpus", "nohz", "rcu_nocbs", "numa", "nosmt", "systemd.cpu_affinity"}

// stripMachineConfig drops the Ignition payload, which has the pull secret and every unit's command.
func stripMachineConfig(config *mcov1.MachineConfig) {
	config.Spec.Config = runtime.RawExtension{}
	config.Spec.KernelArguments = slices.DeleteFunc(config.Spec.KernelArguments, func(argument string) bool {
		return !hasAnyPrefix(argument, keptKernelArguments)
	})
}

// stripEvent drops the kubelet's messages, which quote probes and hooks.
func stripEvent(event *corev1.Event) {
	if event.Source.Component == "kubelet" || event.ReportingController == "kubelet" {
		event.Message = ""
	}
}

func stripSubscription(subscription *olmv1alpha1.Subscription) {
	if subscription.Spec != nil {
		subscription.Spec.Config = nil
	}
}

func stripVersion(csv *olmv1alpha1.ClusterServiceVersion) {
	csv.Spec = olmv1alpha1.ClusterServiceVersionSpec{Version: csv.Spec.Version, Replaces: csv.Spec.Replaces, DisplayName: csv.Spec.DisplayName}
}
