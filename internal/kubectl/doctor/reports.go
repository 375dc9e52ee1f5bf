package doctor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/k8stopologyawareschedwg/podfingerprint"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

func checkReports(e *exam) {
	for _, n := range e.nodes {
		e.checkStanding(n)
		if n.Report == nil {
			continue
		}
		if n.Report.Inexact != "" {
			e.onNode(n.Name, answer.Warning, "inexact", "the report is inexact, so verdicts may differ from the kubelet's: "+n.Report.Inexact, inexactRemedy(n.Report))
		}
		if n.Standing == ledger.Usable && !e.Lacks(snapshot.ResourcePods) && !inStep(n) {
			e.onNode(n.Name, answer.Warning, "out_of_step", "the report covers other pods than the API server has on the node",
				"check again in a minute; if it lasts, restart the node's exporter")
		}
	}
	reported := slices.Sorted(maps.Keys(e.Malformed))
	for i := range e.Topologies {
		reported = append(reported, e.Topologies[i].Name)
	}
	for _, name := range reported {
		if e.cluster.Node(name) == nil {
			e.onNode(name, answer.Warning, "orphan", "there is a report but no such node", "run `kubectl delete noderesourcetopology NAME`")
		}
	}
}

func (e *exam) checkStanding(n *placement.Node) {
	exporter := fmt.Sprintf("`kubectl get pods -n %s -l name=resource-topology -o wide` lists the exporters", e.namespace())
	severity, message, remedy := answer.Failure, n.Standing.Problem(), ""
	switch n.Standing {
	case ledger.Usable:
		return
	case ledger.NoExporter:
		remedy = e.noExporterRemedy(n)
	case ledger.Paused:
		severity, remedy = answer.Warning, "set config.infoRefreshPause to Disabled on the node group"
	case ledger.Unreadable:
		message = fmt.Sprintf("NodeResourceTopology %s cannot be read: %s", n.Name, n.View.Err)
		remedy = "Nearside's exporter replaces it by itself; otherwise find its writer in its managedFields, and run `kubectl delete noderesourcetopology NAME`"
	case ledger.Pending:
		remedy = "wait a minute; if it lasts, let the node pull the exporter's image, or set kubelet.rootDir on the node group to the kubelet's directory; " + exporter
	case ledger.ExporterDown:
		remedy = "start the kubelet if the exporter's pod lacks condition PodresourcesFetched, or let it reach the API server if it lacks NodeTopologyUpdated; " + exporter
	case ledger.Stale:
		remedy = "start the kubelet if it is down, or else delete the node's exporter pod, which is made anew; " + exporter
	}
	e.onNode(n.Name, severity, n.Standing.String(), message, remedy)
}

func (e *exam) noExporterRemedy(n *placement.Node) string {
	if e.groups.selects(n.Object) {
		return "give the node's group tolerations for the node's taints, and see condition NodesCovered of the NUMAResourcesOperator"
	}
	if pool := string(e.settingsOf(n)); pool != "" {
		return "to align pods there, add a node group for " + pool
	}
	return "to align pods there, put the node in a node group"
}

func inexactRemedy(report *numa.Report) string {
	if report.Foreign {
		return "run this release's exporter on the node, by putting it in a node group"
	}
	return "make the change that the message names; the log of the node's exporter has more"
}

// inStep compares our own reports by UID, and another exporter's by its fingerprint.
func inStep(n *placement.Node) bool {
	report := n.Report
	if !report.Foreign {
		return !slices.ContainsFunc(report.Pods, func(h numa.Holding) bool {
			return !h.Ended && placement.FindPod(n.Pods, h.UID) == nil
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
