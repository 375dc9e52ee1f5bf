package manifests

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
)

// PoolConfigLabel marks the pools' ConfigMaps.
const PoolConfigLabel = "numaresourcesoperator.nodetopology.openshift.io/name"

// KubeletSettings are the fields of a KubeletConfiguration that bear on alignment.
type KubeletSettings struct {
	TopologyPolicy  string            `json:"topologyManagerPolicy,omitempty"`
	TopologyScope   string            `json:"topologyManagerScope,omitempty"`
	TopologyOptions map[string]string `json:"topologyManagerPolicyOptions,omitempty"`
	CPUPolicy       string            `json:"cpuManagerPolicy,omitempty"`
	CPUOptions      map[string]string `json:"cpuManagerPolicyOptions,omitempty"`
	MemoryPolicy    string            `json:"memoryManagerPolicy,omitempty"`
	FeatureGates    map[string]bool   `json:"featureGates,omitempty"`
}

type exporterConfig struct {
	Kubelet    *KubeletSettings `json:"kubelet,omitempty"`
	PodExclude []podExclude     `json:"podExclude,omitempty"`
}

type podExclude struct {
	Namespace v1.Glob `json:"namespacePattern,omitempty"`
	Name      v1.Glob `json:"namePattern,omitempty"`
}

// PoolConfig renders a pool's ConfigMap. Kubelet is nil for a pool with no KubeletConfig.
func PoolConfig(namespace, pool string, kubelet *KubeletSettings, excludes []v1.PodPattern) *corev1.ConfigMap {
	config := exporterConfig{Kubelet: kubelet}
	for _, pattern := range excludes {
		config.PodExclude = append(config.PodExclude, podExclude(pattern))
	}
	text, err := yaml.Marshal(config)
	utilruntime.Must(err)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: PoolObjectName(pool), Labels: map[string]string{
			PoolConfigLabel: v1.OperatorObjectName,
			"nodegroup.nodetopology.openshift.io/machineconfigpool": labelValue(pool),
		}},
		Data: map[string]string{"config.yaml": string(text)},
	}
}
