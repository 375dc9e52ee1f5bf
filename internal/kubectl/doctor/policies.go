package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// checkPolicies fails only what leaves CPUs unaligned. No kubelet has restricted or
// best-effort by default, so these were chosen, and Nearside predicts them as well.
func (e *exam) checkPolicies(n *placement.Node, where settings) {
	if cmp.Or(n.Report.Config.TopologyPolicy, numa.PolicyNone) == numa.PolicyNone {
		e.onNode(n.Name, answer.Failure, "topology_policy", "topologyManagerPolicy is none, so nothing is aligned", e.policyRemedy(n, where))
	}
	if n.Report.Config.CPUPolicy != numa.CPUPolicyStatic {
		remedy := where.changePolicy("cpu_manager_state", "cpuManagerPolicy: static")
		refused := refusedWith(n, pinCPUs)
		if len(refused) > 0 {
			remedy = "resize the listed pods first, which the kubelet could not align with pinned CPUs; then " + remedy
		}
		f := e.onNode(n.Name, answer.Failure, "cpu_policy", "cpuManagerPolicy is not static, so no pod gets CPUs of its own", remedy)
		for _, pod := range refused {
			addPod(f, pod)
		}
	}
	if n.Report.Config.MemoryPolicy != numa.MemoryPolicyStatic {
		e.checkMemoryPolicy(n, where)
	}
}

func pinCPUs(config *numa.Config) { config.CPUPolicy = numa.CPUPolicyStatic }

func pinMemory(config *numa.Config) { config.MemoryPolicy = numa.MemoryPolicyStatic }

// policyRemedy names the strictest policy that admits the pods of the node's pool, with their CPUs pinned.
func (e *exam) policyRemedy(n *placement.Node, where settings) string {
	policy, why := numa.PolicySingleNUMANode, ""
	for _, milder := range []numa.Policy{numa.PolicyRestricted, numa.PolicyBestEffort} {
		refused := e.refusedInPool(n.Pool, string(policy), func(config *numa.Config) {
			pinCPUs(config)
			config.TopologyPolicy = policy
		})
		if len(refused) == 0 {
			break
		}
		why = fmt.Sprintf(" (%s would refuse %s)", policy, text.Some(refused, 3))
		policy = milder
	}
	return fmt.Sprintf("set it to %s in %s%s, or set untuned on the node group", policy, where, why)
}

// checkMemoryPolicy warns only where Static has no known cost. Where pods span zones, their memory must then span as many.
func (e *exam) checkMemoryPolicy(n *placement.Node, where settings) {
	const message = "memoryManagerPolicy is not Static, so memory and huge pages are not aligned"
	place, policy := "on nodes in no pool", n.Report.Config.TopologyPolicy
	if n.Pool != "" {
		place = "in pool " + n.Pool
	}
	switch refused := e.refusedInPool(n.Pool, numa.MemoryPolicyStatic, pinMemory); {
	case len(refused) > 0:
		e.note("%s %s; with Static, a kubelet would refuse %s, so resize these before you change it", place, message, text.Some(refused, 3))
	case policy == numa.PolicyRestricted:
		e.note("%s %s; with Static, a pod's memory would have to need as many zones as its CPUs and devices", place, message)
	case policy == numa.PolicyBestEffort:
		e.note("%s %s; with Static, pods whose memory spans zones could not share those zones with smaller pods", place, message)
	default:
		e.onNode(n.Name, answer.Warning, "memory_policy", message,
			where.changePolicy("memory_manager_state", "memoryManagerPolicy: Static and reservedMemory")+
				"; a Guaranteed pod's memory must then fit in one zone")
	}
}

// refusedInPool names the pods of a pool that a change would have refused. The key names the change, as each is worked out once.
func (e *exam) refusedInPool(pool, key string, change func(*numa.Config)) []string {
	names, known := e.refusals[[2]string{pool, key}]
	if known {
		return names
	}
	for _, n := range e.nodes {
		if n.Pool != pool || n.Report == nil {
			continue
		}
		for _, pod := range refusedWith(n, change) {
			names = append(names, nameOf(pod))
		}
	}
	e.refusals[[2]string{pool, key}] = names
	return names
}

// checkSharedPool finds a node whose unpinned containers have no CPUs to run on. The kubelet then sets them no cpuset.
func (e *exam) checkSharedPool(n *placement.Node) {
	strict, _ := strconv.ParseBool(n.Report.Config.CPUOptions["strict-cpu-reservation"]) // absent means false
	if !strict || n.Report.Config.CPUPolicy != numa.CPUPolicyStatic || n.Report.Foreign {
		return
	}
	var shared numa.CPUSet
	for i := range n.Report.Zones {
		shared = shared.Union(n.Report.Zones[i].CPUs())
	}
	pinned := map[string]bool{}
	shared = shared.Without(n.Report.Reserved)
	for i := range n.Report.Pods {
		if holding := &n.Report.Pods[i]; !holding.Ended {
			shared = shared.Without(holding.CPUs())
			for _, c := range holding.Containers {
				pinned[string(holding.UID)+"/"+c.Name] = c.CPUs.Len() > 0
			}
		}
	}
	if shared.Len() > 0 {
		return
	}
	f := e.onNode(n.Name, answer.Warning, "no_shared_cpus",
		"no shared CPU is left under strict-cpu-reservation, so containers without CPUs of their own run on other pods' pinned CPUs, or on the reserved ones",
		"move a pinned pod off the node; to keep a CPU shared, give a DaemonSet there a CPU request such as 100m, which the scheduler counts")
	for _, pod := range n.Pods {
		unpinned := func(c corev1.Container) bool { return !pinned[string(pod.UID)+"/"+c.Name] }
		if !pinned[string(pod.UID)+"/"] && slices.ContainsFunc(pod.Spec.Containers, unpinned) {
			addPod(f, pod)
		}
	}
}
