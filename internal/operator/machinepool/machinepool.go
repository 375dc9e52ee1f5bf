// Package machinepool says which MachineConfigPool manages a node, and which pools a
// MachineConfig reaches, by the rules of OpenShift's Machine Config Operator.
package machinepool

import (
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The two built-in pools. Every other pool is a custom one.
const (
	Master = "master"
	Worker = "worker"
)

// RoleLabel names the pool that a MachineConfig was written for.
const RoleLabel = "machineconfiguration.openshift.io/role"

// NodePoolLabel names the HyperShift NodePool of a node, or of a kubelet configuration.
const NodePoolLabel = "hypershift.openshift.io/nodePool"

// Rank orders the pools that share a node: master first, and worker last. A nil pool ranks as a custom one.
func Rank(pool *mcov1.MachineConfigPool) int {
	if pool == nil {
		return 0
	}
	return map[string]int{Master: -1, Worker: 1}[pool.Name]
}

// Index finds the pool of a node. Make one from all the pools of a cluster.
type Index struct {
	pools     []mcov1.MachineConfigPool
	selectors []labels.Selector
}

// NewIndex parses the pools' node selectors once.
func NewIndex(pools []mcov1.MachineConfigPool) Index {
	index := Index{pools: pools}
	for i := range pools {
		index.selectors = append(index.selectors, Selector(pools[i].Spec.NodeSelector))
	}
	return index
}

// Of returns the pool that manages a node with these labels: master before a custom pool, and
// that before worker. It is nil for a Windows node, and for one in two custom pools.
func (x Index) Of(node labels.Set) *mcov1.MachineConfigPool {
	var master, worker *mcov1.MachineConfigPool
	var custom []*mcov1.MachineConfigPool
	for i := range x.pools {
		switch pool := &x.pools[i]; {
		case !x.selectors[i].Matches(node):
		case pool.Name == Master:
			master = pool
		case pool.Name == Worker:
			worker = pool
		default:
			custom = append(custom, pool)
		}
	}
	switch {
	case node[corev1.LabelOSStable] == string(corev1.Windows), len(custom) > 1:
		return nil
	case master != nil:
		return master
	case len(custom) == 1:
		return custom[0]
	default:
		return worker
	}
}

// Takes reports whether a pool's machines get the MachineConfigs that have these labels.
// A custom pool usually takes those of worker as well as its own.
func Takes(pool *mcov1.MachineConfigPool, machineConfig labels.Set) bool {
	return Selector(pool.Spec.MachineConfigSelector).Matches(machineConfig)
}

// Selector parses one of the operator's selectors, where an absent, empty or faulty one matches nothing.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil || parsed.Empty() {
		return labels.Nothing()
	}
	return parsed
}
