package doctor

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// conditionRemedy says what to do about a condition, whose message names the objects.
func (e *exam) conditionRemedy(c metav1.Condition) string {
	pods := func(selector string) string {
		return fmt.Sprintf("`kubectl get pods -n %s -l %s -o wide`", e.namespace(), selector)
	}
	exporters, schedulers := pods(wellknown.ExporterLabel+"="+wellknown.Exporter), pods("app=secondary-scheduler")
	remedies := map[string]string{
		nropv1.ReasonInvalidReplicas:            "remove spec.replicas, or set it to a number that the message allows",
		nropv1.ReasonPoolUpdating:               "wait for the pool's nodes to reboot; if the count stands still, unpause the pool, or lift the disruption budget that holds up its drain",
		nropv1.ReasonDaemonSetUpdating:          "wait for the rollout; if it stands still, mend the exporter that is not ready in " + exporters,
		nropv1.ReasonWaitingForNRTAPI:           "wait a minute; if it lasts, delete a NodeResourceTopology CRD that is not established, and the manager makes it anew",
		nropv1.ConditionProgressing:             "wait for the rollout; if it stands still, make room for the scheduler that is not ready in " + schedulers,
		nropv1.ReasonWrongOperatorName:          "delete the resource, and create it with the name " + nropv1.OperatorObjectName,
		nropv1.ReasonWrongSchedulerName:         "delete the resource, and create it with the name " + nropv1.SchedulerObjectName,
		nropv1.ReasonInvalidNodeGroups:          "correct the entry of spec.nodeGroups that the message names; the other groups are served meanwhile",
		nropv1.ReasonCustomUserImage:            "remove spec.imageSpec, or allow it with EXPORTER_IMAGE_RESTRICTION=false on the manager",
		nropv1.ReasonInvalidSchedulerImage:      "remove spec.imageSpec, or name an image with one of the manager's SCHEDULER_IMAGE_DIGESTS",
		nropv1.ReasonCustomImage:                "remove spec.imageSpec, so that Nearside's own scheduler places the pods",
		nropv1.ReasonPoolDegraded:               "correct or delete the KubeletConfig or MachineConfig that the pool cannot apply; `kubectl get mcp -o yaml` names it under NodeDegraded or RenderDegraded",
		nropv1.ReasonPodSecurity:                fmt.Sprintf("run `kubectl label --overwrite namespace %s pod-security.kubernetes.io/enforce=privileged`", e.namespace()),
		nropv1.ReasonRolloutFailed:              "mend the image, quota or crash that the message names, after which the rollout goes on; the pods are in " + schedulers,
		nropv1.ReasonPolicyUnknown:              "let the exporter reach its kubelet, or set kubelet.configFile and kubelet.configDir on the node group",
		nropv1.ReasonAnotherOperator:            "uninstall the other operator, and keep its custom resources; Nearside takes over when its lease ends",
		nropv1.ReasonKubeletMismatch:            "unpause the pool and let it finish its update, or set the KubeletConfig back to what the nodes run",
		nropv1.ReasonNoMatchingNodes:            "label the nodes, or correct spec.nodeGroups",
		nropv1.ReasonUntoleratedTaint:           "add a toleration for that taint to config.tolerations of the node group",
		nropv1.ReasonExporterMissing:            "wait a minute; if it lasts, lift the quota or admission policy that the DaemonSet's events name",
		nropv1.ReasonPolicyKept:                 "when the pool may reboot, delete the MachineConfig that the message names; the manager makes it anew if it is needed",
		nropv1.ConditionMachineConfigPoolPaused: "when its nodes may reboot, set spec.paused of the pool to false",
	}
	for _, key := range []string{c.Reason, c.Type} {
		if remedy, known := remedies[key]; known {
			return remedy
		}
	}
	return fmt.Sprintf("mend what the message names, and the manager tries again by itself; `kubectl logs -n %s deployment/%s` has each attempt",
		e.namespace(), wellknown.ManagerName)
}
