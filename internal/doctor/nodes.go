package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/advisor"
	"github.com/nearside-operator/nearside/internal/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/snapshot"
)

func checkKubelets(e *exam) {
	for _, n := range e.nodes {
		if n.Report == nil {
			continue
		}
		config := &n.Report.Config
		read := config.Source == "configz" || config.Source == "file"
		if !read && !n.Report.Foreign {
			severity := answer.Warning
			if config.TopologyPolicy == numa.PolicyUnknown {
				severity = answer.Failure
			}
			e.onNode(n.Name, severity, "config_unread", "the exporter cannot read the kubelet's own configuration",
				"see the exporter's log; for a kubelet with a self-signed certificate, set kubelet.insecureSkipTLSVerify on the node group")
		}
		if config.TopologyPolicy != numa.PolicyUnknown {
			e.checkPolicies(n.Name, config)
		}
		if read {
			e.checkReservations(n.Name, config)
		}
	}
}

// checkPolicies fails only what leaves CPUs unaligned: the other settings are choices that Nearside predicts.
func (e *exam) checkPolicies(node string, config *numa.Config) {
	const drain = "drain the node, delete the kubelet's %s file, and restart it with %s"
	switch policy := cmp.Or(config.TopologyPolicy, numa.PolicyNone); policy {
	case numa.PolicyNone:
		e.onNode(node, answer.Failure, "topology_policy", "topologyManagerPolicy is none, so nothing is aligned",
			"set it to single-numa-node in the kubelet's configuration")
	case numa.PolicySingleNUMANode:
	default:
		e.onNode(node, answer.Warning, "topology_policy", fmt.Sprintf("topologyManagerPolicy is %s, so a pod can span zones", policy),
			"set it to single-numa-node, unless pods are meant to be larger than a zone")
	}
	if config.CPUPolicy != numa.CPUPolicyStatic {
		e.onNode(node, answer.Failure, "cpu_policy", "cpuManagerPolicy is not static, so no pod gets CPUs of its own",
			fmt.Sprintf(drain, "cpu_manager_state", "cpuManagerPolicy: static"))
	}
	if config.MemoryPolicy != numa.MemoryPolicyStatic {
		e.onNode(node, answer.Warning, "memory_policy", "memoryManagerPolicy is not Static, so memory and huge pages are not aligned",
			fmt.Sprintf(drain, "memory_manager_state", "memoryManagerPolicy: Static and reservedMemory"))
	}
}

func (e *exam) checkReservations(node string, config *numa.Config) {
	const shortest, longest = time.Second, 10 * time.Second
	period, err := time.ParseDuration(cmp.Or(config.CPUReconcilePeriod, longest.String()))
	// The kubelet takes a period of zero for its default.
	if err != nil || period != 0 && (period < shortest || period > longest) {
		e.onNode(node, answer.Warning, "reconcile_period", "cpuManagerReconcilePeriod is "+config.CPUReconcilePeriod,
			"set it between 1s and 10s, so that other containers soon leave a new pod's CPUs")
	}
	if config.ReservedSystemCPUs == "" {
		e.onNode(node, answer.Warning, "reserved_cpus", "reservedSystemCPUs is not set, so the kubelet chooses the system's CPUs",
			"list them in reservedSystemCPUs, as whole cores")
	}
	if config.MemoryPolicy == numa.MemoryPolicyStatic && !config.HasReservedMemory {
		e.onNode(node, answer.Warning, "reserved_memory", "reservedMemory is not set",
			"share the sum of kubeReserved, systemReserved and the eviction threshold among the zones in reservedMemory")
	}
}

func checkReports(e *exam) {
	for _, n := range e.nodes {
		e.checkStanding(n)
		if n.Report == nil {
			continue
		}
		if n.Report.Inexact != "" {
			e.onNode(n.Name, answer.Warning, "inexact", "the report is inexact, so pods may wait that would fit: "+n.Report.Inexact, inexactRemedy(n.Report))
		}
		if n.Standing == advisor.Usable && !e.Lacks(snapshot.ResourcePods) && !inStep(n) {
			e.onNode(n.Name, answer.Warning, "out_of_step", "the report covers other pods than the API server has on the node",
				"check again in a minute; if it lasts, restart the node's exporter")
		}
	}
	for i := range e.Topologies {
		if name := e.Topologies[i].Name; e.cluster.Node(name) == nil {
			e.onNode(name, answer.Warning, "orphan", "there is a report but no such node", "run `kubectl delete noderesourcetopology NAME`")
		}
	}
}

func (e *exam) checkStanding(n *advisor.Node) {
	exporter := fmt.Sprintf("find its pod with `kubectl get pods -n %s -l name=resource-topology -o wide`, and read its events and log", e.namespace())
	severity, message, remedy := answer.Failure, n.Standing.Problem(), exporter
	switch n.Standing {
	case advisor.Usable:
		return
	case advisor.NoExporter:
		remedy = "put the node in a node group, and give that group tolerations for the node's taints"
	case advisor.Paused:
		severity, remedy = answer.Warning, "set config.infoRefreshPause to Disabled on the node group"
	case advisor.Unreadable:
		message, remedy = message+": "+n.Unreadable, "delete the NodeResourceTopology, which its exporter then writes anew"
	case advisor.Stale:
		remedy = "check that the kubelet runs; for the exporter, " + exporter
	}
	e.onNode(n.Name, severity, string(n.Standing), message, remedy)
}

func inexactRemedy(report *numa.Report) string {
	if report.Foreign {
		return "run this release's exporter on the node, by putting it in a node group"
	}
	return "see condition PredictionExact of the NUMAResourcesOperator, which names the setting to change"
}

// inStep compares our own reports by UID, and another exporter's by its fingerprint.
func inStep(n *advisor.Node) bool {
	report := n.Report
	if !report.Foreign {
		return !slices.ContainsFunc(report.Pods, func(h numa.Holding) bool {
			return !h.Ended && !slices.ContainsFunc(n.Pods, func(pod *corev1.Pod) bool { return pod.UID == h.UID })
		})
	}
	fingerprint := podfingerprint.NewFingerprint(len(n.Pods))
	for _, pod := range n.Pods {
		if report.FingerprintMethod != podfingerprint.MethodWithExclusiveResources || report.Holds(numa.NewPod(pod)) {
			_ = fingerprint.Add(pod.Namespace, pod.Name) // hashing in memory cannot fail
		}
	}
	return report.Fingerprint == "" || fingerprint.Check(report.Fingerprint) == nil
}
