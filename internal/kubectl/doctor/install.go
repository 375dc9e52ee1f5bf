package doctor

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

func checkInstall(e *exam) {
	if e.rehearsal() {
		return
	}
	if e.Lacks(snapshot.ResourceTopologies) {
		e.finding(answer.Failure, "no_topology_api", "the cluster does not serve NodeResourceTopologies",
			"create a NUMAResourcesOperator, for which the operator installs that API")
	}
	if len(e.Operators) == 0 && !e.Lacks(snapshot.ResourceOperators) {
		severity := answer.Failure
		if len(e.Topologies) > 0 {
			severity = answer.Warning // another exporter is at work
		}
		e.finding(severity, "no_operator", "there is no NUMAResourcesOperator, so Nearside's exporter runs nowhere",
			"create one named "+nropv1.OperatorObjectName+", with a node group for the NUMA nodes")
	}
	if len(e.Schedulers) == 0 && !e.Lacks(snapshot.ResourceSchedulers) {
		e.finding(answer.Failure, "no_scheduler", "there is no NUMAResourcesScheduler, so no pod is placed by zone",
			"create one named "+nropv1.SchedulerObjectName)
	}
	if len(e.Operators) > 0 && len(e.nodes) == 0 {
		e.finding(answer.Failure, "no_nodes", "the node groups select no node", "label the nodes, or correct spec.nodeGroups")
	}
	for i := range e.Operators {
		e.checkResource("NUMAResourcesOperator", &e.Operators[i], e.Operators[i].Status.Conditions)
	}
	for i := range e.Schedulers {
		e.checkResource("NUMAResourcesScheduler", &e.Schedulers[i], e.Schedulers[i].Status.Conditions)
	}
}

// warnsWhen has the conditions that need a look, with the status that is bad news.
var warnsWhen = map[string]metav1.ConditionStatus{
	nropv1.ConditionProgressing:             metav1.ConditionTrue,
	nropv1.ConditionMachineConfigPoolPaused: metav1.ConditionTrue,
	nropv1.ConditionKubeletAligned:          metav1.ConditionFalse,
	nropv1.ConditionPredictionExact:         metav1.ConditionFalse,
	nropv1.ConditionNodesCovered:            metav1.ConditionFalse,
	nropv1.ConditionSELinuxPolicyCurrent:    metav1.ConditionFalse,
}

// foundByNode are the reasons whose causes the checks of nodes find for themselves.
var foundByNode = []string{nropv1.ReasonAlignmentOff, nropv1.ReasonKubeletUnread, nropv1.ReasonInexactReports}

func (e *exam) checkResource(kind string, object metav1.Object, conditions []metav1.Condition) {
	if nropv1.PauseReconciliation.On(object.GetAnnotations()) {
		e.finding(answer.Warning, "reconciliation_paused", "the "+kind+" is paused, so its status may be out of date",
			"remove its annotation "+nropv1.PauseReconciliation.Key)
	} else if len(conditions) == 0 {
		e.finding(answer.Failure, "no_status", "the "+kind+" has no status, so the manager has not seen it",
			fmt.Sprintf("install the manager, or scale it up; if it runs, mend the error in `kubectl logs -n %s deployment/%s`", e.namespace(), wellknown.ManagerName))
	}
	for _, c := range conditions {
		message := fmt.Sprintf("the %s has %s=%s: %s", kind, c.Type, c.Status, c.Message)
		switch {
		case c.Type == nropv1.ConditionDegraded && c.Status == metav1.ConditionTrue:
			e.finding(answer.Failure, "degraded", message, e.conditionRemedy(c))
		case c.Status == warnsWhen[c.Type] && !slices.Contains(foundByNode, c.Reason), c.Reason == nropv1.ReasonCustomImage:
			e.finding(answer.Warning, "condition", message, e.conditionRemedy(c))
		}
	}
}

// maxKubeletLag is how many minor versions Kubernetes lets a kubelet be behind the API server.
const maxKubeletLag = 3

func checkVersions(e *exam) {
	var conditions []metav1.Condition
	for i := range e.Operators {
		conditions = append(conditions, e.Operators[i].Status.Conditions...)
	}
	for i := range e.Schedulers {
		conditions = append(conditions, e.Schedulers[i].Status.Conditions...)
	}
	if i := slices.IndexFunc(conditions, func(c metav1.Condition) bool { return c.Reason == nropv1.ReasonUntestedVersion }); i >= 0 {
		e.finding(answer.Warning, "untested_version", conditions[i].Message, "run a release of Nearside that is tested with this Kubernetes")
	}
	server := parseVersion(e.ServerVersion)
	for _, n := range e.nodes {
		kubelet := parseVersion(n.Object.Status.NodeInfo.KubeletVersion)
		if server != nil && kubelet != nil && (kubelet.Minor() > server.Minor() || kubelet.Minor()+maxKubeletLag < server.Minor()) {
			e.onNode(n.Name, answer.Warning, "kubelet_skew", fmt.Sprintf("kubelet %s is outside the skew that API server %s supports", kubelet, server),
				fmt.Sprintf("keep kubelets at the API server's minor version, or up to %d behind", maxKubeletLag))
		}
		if n.Report != nil && !n.Report.Foreign {
			e.checkRelease(n.Name, n.Report.Exporter)
		}
	}
}

// checkRelease allows one minor release between an exporter and its readers.
func (e *exam) checkRelease(node, release string) {
	exporter, plugin := parseVersion(release), parseVersion(e.Release)
	if exporter == nil || plugin == nil || exporter.Major() == plugin.Major() && exporter.Minor() == plugin.Minor() {
		return
	}
	severity := answer.Warning
	if exporter.Major() != plugin.Major() || max(exporter.Minor(), plugin.Minor())-min(exporter.Minor(), plugin.Minor()) > 1 {
		severity = answer.Failure
	}
	e.onNode(node, severity, "release_skew", fmt.Sprintf("the exporter is release %s and the plugin is %s", release, e.Release),
		"let the exporters' rollout finish, and use the plugin of the operator's release")
}

// parseVersion returns nil for what is no version, and for a development build.
func parseVersion(text string) *version.Version {
	v, err := version.ParseGeneric(text)
	if err != nil || v.Major() == 0 && v.Minor() == 0 {
		return nil
	}
	return v
}
