package machinepool

import (
	"cmp"
	"slices"
	"strconv"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// SuffixAnnotation of a KubeletConfig has the number that ends the name of its MachineConfig.
const SuffixAnnotation = "machineconfiguration.openshift.io/mc-name-suffix"

// ByPrecedence puts last the KubeletConfig that wins a pool, whose MachineConfig has the highest suffix.
func ByPrecedence(a, b mcov1.KubeletConfig) int {
	suffix := func(config *mcov1.KubeletConfig) int {
		n, _ := strconv.Atoi(config.Annotations[SuffixAnnotation])
		return n
	}
	return cmp.Or(cmp.Compare(suffix(&a), suffix(&b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// KubeletConfigOf finds the KubeletConfig that a pool's machines get, or nil. Each becomes a whole file
// in a MachineConfig for the pool that it selects. Those of worker are merged first and the others
// by name, and the last file replaces the ones before it. Configs are sorted by precedence.
func KubeletConfigOf(pool *mcov1.MachineConfigPool, all []mcov1.MachineConfigPool, configs []mcov1.KubeletConfig) *mcov1.KubeletConfig {
	var ofWorker, ofOthers *mcov1.KubeletConfig
	takes := Selector(pool.Spec.MachineConfigSelector)
	for i := range all {
		from := &all[i]
		if from != pool && !takes.Matches(labels.Set{RoleLabel: from.Name}) {
			continue
		}
		config := last(configs, func(config *mcov1.KubeletConfig) bool { return Selects(config, from) })
		if from.Name == Worker {
			ofWorker = config
		} else {
			ofOthers = cmp.Or(config, ofOthers)
		}
	}
	// The file that carries the cluster's feature gates is a whole one too, and so hides worker's.
	if pool.Name != Worker && Lists(pool.Spec.Configuration, "98-"+pool.Name+"-generated-kubelet") {
		return ofOthers
	}
	return cmp.Or(ofOthers, ofWorker)
}

// KubeletConfigOfNodePool is [KubeletConfigOf] for HyperShift.
func KubeletConfigOfNodePool(name string, configs []mcov1.KubeletConfig) *mcov1.KubeletConfig {
	return last(configs, func(config *mcov1.KubeletConfig) bool { return config.Labels[NodePoolLabel] == name })
}

// Selects reports whether the KubeletConfig's selector matches the pool.
func Selects(config *mcov1.KubeletConfig, pool *mcov1.MachineConfigPool) bool {
	return Selector(config.Spec.MachineConfigPoolSelector).Matches(labels.Set(pool.Labels))
}

// Lists reports whether a pool's rendered configuration was made from the MachineConfig.
func Lists(rendered mcov1.MachineConfigPoolStatusConfiguration, machineConfig string) bool {
	return slices.ContainsFunc(rendered.Source, func(source corev1.ObjectReference) bool { return source.Name == machineConfig })
}

func last(configs []mcov1.KubeletConfig, applies func(*mcov1.KubeletConfig) bool) *mcov1.KubeletConfig {
	for i := range slices.Backward(configs) {
		if applies(&configs[i]) {
			return &configs[i]
		}
	}
	return nil
}
