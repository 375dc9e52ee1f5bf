package controllers

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

const (
	// managedConfigNamespace is where OpenShift publishes the kubelets' authority, and HyperShift their configuration.
	managedConfigNamespace = "openshift-config-managed"
	kubeletCAName          = "kubelet-serving-ca"
	hostedKubeletLabel     = "hypershift.openshift.io/kubeletconfig-config"
	// profilePrefix starts the name of the KubeletConfig that a PerformanceProfile generates.
	profilePrefix = "performance-"
)

// kubeletRequest is what a KubeletConfig asks of a pool's kubelets. They may be running something else.
type kubeletRequest struct {
	source   *mcov1.KubeletConfig
	settings numa.Config
	// profile names the PerformanceProfile that generated source, if one did.
	profile string
	// unreadable says why source was not understood.
	unreadable error
}

// origin names the object that a user has to edit.
func (k *kubeletRequest) origin() string {
	if k.profile != "" {
		return "PerformanceProfile " + k.profile
	}
	return "KubeletConfig " + k.source.Name
}

// settings are those that the pool's KubeletConfig asks for, or nil if it has no readable one.
func (m *machinePool) settings() *numa.Config {
	if m.kubelet == nil || m.kubelet.unreadable != nil {
		return nil
	}
	return &m.kubelet.settings
}

// configMap is the exporters' last resort. They all read the same one, so it states
// the kubelet's settings only if those are the same on all the pool's nodes.
func (p *pool) configMap(namespace string, excludes []v1.PodPattern) *corev1.ConfigMap {
	render := func(m *machinePool) *corev1.ConfigMap {
		return manifests.PoolConfig(namespace, p.name, m.settings(), excludes)
	}
	config := render(p.machinePools[0])
	for _, m := range p.machinePools[1:] {
		if !reflect.DeepEqual(render(m).Data, config.Data) {
			return manifests.PoolConfig(namespace, p.name, nil, excludes)
		}
	}
	return config
}

func kubeletRequestOfNodePool(name string, configs []mcov1.KubeletConfig) *kubeletRequest {
	request := parseKubeletConfig(machinepool.KubeletConfigOfNodePool(name, configs))
	// The PerformanceProfile is in the management cluster, so only the name tells of it.
	if request != nil && strings.HasPrefix(request.source.Name, profilePrefix) {
		request.profile = strings.TrimPrefix(request.source.Name, profilePrefix)
	}
	return request
}

// parseKubeletConfig gives the defaults for one that sets only logLevel: it wins its pool all the same. It returns nil for nil.
func parseKubeletConfig(config *mcov1.KubeletConfig) *kubeletRequest {
	if config == nil {
		return nil
	}
	request := &kubeletRequest{source: config}
	for _, owner := range config.OwnerReferences {
		if owner.Kind == "PerformanceProfile" {
			request.profile = owner.Name
		}
	}
	if config.Spec.KubeletConfig != nil {
		request.settings, request.unreadable = kubelet.ParseConfig(config.Spec.KubeletConfig.Raw)
	}
	request.settings.TopologyPolicy = cmp.Or(request.settings.TopologyPolicy, numa.PolicyNone)
	request.settings.CPUPolicy = cmp.Or(request.settings.CPUPolicy, numa.CPUPolicyNone)
	request.settings.MemoryPolicy = cmp.Or(request.settings.MemoryPolicy, numa.MemoryPolicyNone)
	return request
}

// listKubeletConfigs sorts them by precedence.
func listKubeletConfigs(ctx context.Context, cli client.Reader, on platform.Platform) ([]mcov1.KubeletConfig, error) {
	var list mcov1.KubeletConfigList
	var err error
	switch on {
	case platform.OpenShift:
		err = cli.List(ctx, &list)
	case platform.HyperShift:
		list.Items, err = listHostedKubeletConfigs(ctx, cli)
	case platform.Kubernetes:
	}
	if err != nil {
		return nil, fmt.Errorf("listing kubelet configurations: %w", err)
	}
	slices.SortFunc(list.Items, machinepool.ByPrecedence)
	return list.Items, nil
}

func listHostedKubeletConfigs(ctx context.Context, cli client.Reader) ([]mcov1.KubeletConfig, error) {
	var mirrors corev1.ConfigMapList
	if err := cli.List(ctx, &mirrors, client.InNamespace(managedConfigNamespace), client.MatchingLabels{hostedKubeletLabel: "true"}); err != nil {
		return nil, err
	}
	var configs []mcov1.KubeletConfig
	for _, mirror := range mirrors.Items {
		var config mcov1.KubeletConfig
		if err := yaml.Unmarshal([]byte(mirror.Data["config"]), &config); err != nil || config.Spec.KubeletConfig == nil {
			log.FromContext(ctx).V(2).Info("Ignoring a ConfigMap that holds no kubelet configuration", "name", mirror.Name, "err", err)
			continue
		}
		config.Name = cmp.Or(config.Name, mirror.Name)
		config.Labels, config.CreationTimestamp = labels.Merge(config.Labels, mirror.Labels), mirror.CreationTimestamp
		configs = append(configs, config)
	}
	return configs, nil
}
