package manifests

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
)

// PoolConfigLabel marks the pools' ConfigMaps.
const PoolConfigLabel = "numaresourcesoperator.nodetopology.openshift.io/name"

// exporterConfig is config.yaml. Other tools parse that file strictly, so it has only the fields that they know.
type exporterConfig struct {
	Kubelet    *topologySettings `json:"kubelet,omitempty"`
	PodExclude []podExclude      `json:"podExclude,omitempty"`
}

type topologySettings struct {
	Policy numa.Policy `json:"topologyManagerPolicy,omitempty"`
	Scope  numa.Scope  `json:"topologyManagerScope,omitempty"`
}

type podExclude struct {
	Namespace v1.Glob `json:"namespacePattern,omitempty"`
	Name      v1.Glob `json:"namePattern,omitempty"`
}

// PoolConfig renders a pool's ConfigMap. Kubelet is nil where the kubelets' settings are not known.
func PoolConfig(namespace, pool string, kubelet *numa.Config, excludes []v1.PodPattern) *corev1.ConfigMap {
	var config exporterConfig
	for _, pattern := range excludes {
		config.PodExclude = append(config.PodExclude, podExclude(pattern))
	}
	files := map[string]string{}
	if kubelet != nil {
		config.Kubelet = &topologySettings{Policy: kubelet.TopologyPolicy, Scope: kubelet.TopologyScope}
		files["kubelet.yaml"] = toYAML(numa.Config{
			TopologyOptions: kubelet.TopologyOptions, CPUPolicy: kubelet.CPUPolicy, CPUOptions: kubelet.CPUOptions,
			MemoryPolicy: kubelet.MemoryPolicy, Gates: kubelet.Gates,
		})
	}
	files["config.yaml"] = toYAML(config)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: PoolObjectName(pool), Labels: map[string]string{
			PoolConfigLabel: v1.OperatorObjectName,
			"nodegroup.nodetopology.openshift.io/machineconfigpool": labelValue(pool),
		}},
		Data: files,
	}
}

func toYAML[T exporterConfig | numa.Config](settings T) string {
	text, err := yaml.Marshal(settings)
	utilruntime.Must(err)
	return string(text)
}
