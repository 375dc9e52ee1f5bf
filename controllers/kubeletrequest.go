package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/platform"
	"github.com/nearside-operator/nearside/manifests"
)

const (
	// managedConfigNamespace is where OpenShift publishes the kubelets' authority, and HyperShift their configuration.
	managedConfigNamespace = "openshift-config-managed"
	kubeletCAName          = "kubelet-serving-ca"
	hostedKubeletLabel     = "hypershift.openshift.io/kubeletconfig-config"
	hostedProfileLabel     = "hypershift.openshift.io/performanceProfileName"
)

// kubeletRequest is what a KubeletConfig asks of a pool's kubelets. They may be running something else.
type kubeletRequest struct {
	source   *mcov1.KubeletConfig
	settings manifests.KubeletSettings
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

func (p *pool) configMap(namespace string, excludes []v1.PodPattern) *corev1.ConfigMap {
	var settings *manifests.KubeletSettings
	if p.kubelet != nil && p.kubelet.unreadable == nil {
		settings = &p.kubelet.settings
	}
	return manifests.PoolConfig(namespace, p.name, settings, excludes)
}

func findKubeletRequests(ctx context.Context, cli client.Reader, on platform.Platform, pools []*pool) error {
	configs, err := listKubeletConfigs(ctx, cli, on)
	if err != nil {
		return fmt.Errorf("listing kubelet configurations: %w", err)
	}
	slices.SortFunc(configs, byKubeletPrecedence)
	for i := range configs {
		config := &configs[i]
		if config.Spec.KubeletConfig == nil || len(config.Spec.KubeletConfig.Raw) == 0 {
			continue
		}
		request := parseKubeletConfig(config)
		selector, err := metav1.LabelSelectorAsSelector(config.Spec.MachineConfigPoolSelector)
		for _, p := range pools {
			byLabels := p.mcp != nil && err == nil && selector.Matches(labels.Set(p.mcp.Labels))
			byNodePool := on == platform.HyperShift && p.group.PoolName != nil && config.Labels[nodePoolLabel] == p.name
			if byLabels || byNodePool {
				p.kubelet = request
			}
		}
	}
	return nil
}

// byKubeletPrecedence puts last the one that wins a pool. Each becomes a whole file in a
// MachineConfig whose name ends in a growing suffix, so the last replaces the others.
func byKubeletPrecedence(a, b mcov1.KubeletConfig) int {
	suffix := func(config *mcov1.KubeletConfig) int {
		n, _ := strconv.Atoi(config.Annotations["machineconfiguration.openshift.io/mc-name-suffix"])
		return n
	}
	return cmp.Or(cmp.Compare(suffix(&a), suffix(&b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), byName(&a, &b))
}

func listKubeletConfigs(ctx context.Context, cli client.Reader, on platform.Platform) ([]mcov1.KubeletConfig, error) {
	var configs mcov1.KubeletConfigList
	switch on {
	case platform.OpenShift:
		err := cli.List(ctx, &configs)
		return configs.Items, err
	case platform.HyperShift:
		var mirrors corev1.ConfigMapList
		err := cli.List(ctx, &mirrors, client.InNamespace(managedConfigNamespace), client.MatchingLabels{hostedKubeletLabel: "true"})
		for _, mirror := range mirrors.Items {
			var config mcov1.KubeletConfig
			if err := yaml.Unmarshal([]byte(mirror.Data["config"]), &config); err != nil {
				log.FromContext(ctx).V(2).Info("Ignoring a ConfigMap that holds no KubeletConfig", "name", mirror.Name, "err", err)
				continue
			}
			config.Name = cmp.Or(config.Name, mirror.Name)
			config.Labels, config.CreationTimestamp = labels.Merge(config.Labels, mirror.Labels), mirror.CreationTimestamp
			configs.Items = append(configs.Items, config)
		}
		return configs.Items, err
	default:
		return nil, nil
	}
}

func parseKubeletConfig(config *mcov1.KubeletConfig) *kubeletRequest {
	request := &kubeletRequest{source: config, profile: config.Labels[hostedProfileLabel]}
	for _, owner := range config.OwnerReferences {
		if owner.Kind == "PerformanceProfile" {
			request.profile = owner.Name
		}
	}
	request.unreadable = yaml.Unmarshal(config.Spec.KubeletConfig.Raw, &request.settings)
	request.settings.TopologyPolicy = cmp.Or(request.settings.TopologyPolicy, string(numa.PolicyNone))
	return request
}
