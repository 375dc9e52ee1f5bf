package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// startGrace is how long a pod may be pending without remark.
	startGrace = time.Minute
	// A loop is loopLength refusals of one owner's pods, of which the last is within loopWindow.
	loopLength, loopWindow = 3, 30 * time.Minute
)

func nameOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func addPod(f *answer.Finding, pod *corev1.Pod) { f.Pods = append(f.Pods, nameOf(pod)) }

func (e *exam) age(pod *corev1.Pod) time.Duration { return e.Taken.Sub(pod.CreationTimestamp.Time) }

func checkPods(e *exam) {
	for _, n := range e.nodes {
		for _, pod := range slices.Concat(n.Pods, n.Ended) {
			switch phase := cmp.Or(pod.Status.Phase, corev1.PodPending); {
			case phase == corev1.PodRunning, phase == corev1.PodSucceeded, ledger.RefusalReason(pod) != "":
			case phase != corev1.PodPending || e.age(pod) > startGrace:
				detail, remedy := notRunning(pod, phase)
				addPod(e.onNode(n.Name, answer.Warning, "not_running", "pods on the nodes are "+string(phase)+detail, remedy), pod)
			}
		}
	}
	for _, pod := range e.cluster.Waiting {
		if pod.Spec.SchedulerName == e.SchedulerName() && e.age(pod) > startGrace {
			addPod(e.finding(answer.Warning, "waiting", "pods have waited for a node for over a minute",
				"run `kubectl numa explain NAMESPACE/POD`, and follow one of the remedies that it has checked"), pod)
		}
	}
}

// notRunning goes by the pod's phase and by the first of its containers that waits.
func notRunning(pod *corev1.Pod, phase corev1.PodPhase) (detail, remedy string) {
	switch phase {
	case corev1.PodFailed:
		return "", "delete them with `kubectl delete pods -n NAMESPACE --field-selector status.phase=Failed`, after `kubectl logs` has told why"
	case corev1.PodUnknown:
		return "", "bring the node's kubelet back, or delete the node so that its pods are replaced"
	}
	reason := ""
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.State.Waiting != nil {
			reason = cmp.Or(reason, status.State.Waiting.Reason)
		}
	}
	switch reason {
	case "":
		return ", and have no status from their kubelet", "check that the node's kubelet runs, or delete the pods so that they are placed anew"
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
		return ", as an image cannot be pulled", "correct the image's name, or the pod's imagePullSecrets"
	case "CreateContainerConfigError":
		return ", as a container cannot be configured", "create the ConfigMap or Secret that it names, or correct its securityContext"
	case "PodInitializing", "CrashLoopBackOff":
		return ", as their init containers have not finished", "mend what `kubectl logs POD --all-containers` shows them waiting for or failing at"
	}
	return ", as their containers are not created", "supply the volume, network or device that `kubectl events --for pod/POD` names"
}

func (e *exam) reroute() string {
	return fmt.Sprintf("set schedulerName: %s, or label the namespace %s=enabled", e.SchedulerName(), nropv1.RoutingLabel)
}

// checkRouting passes over static pods, which no scheduler places, and pods that hold only memory, which are rarely refused.
func checkRouting(e *exam) {
	if e.rehearsal() {
		return
	}
	for _, n := range e.nodes {
		if n.Report == nil || !e.groups.wantsAlignment(n.Object) && cmp.Or(n.Report.Config.TopologyPolicy, numa.PolicyNone) == numa.PolicyNone {
			continue
		}
		for _, pod := range n.Pods {
			if podinfo.IsMirror(pod) || pod.Spec.SchedulerName == e.SchedulerName() || pod.Namespace == e.Namespace {
				continue
			}
			if shape := numa.NewPod(pod); n.Report.Holds(shape) && (shape.WantsExclusiveCPUs() || len(shape.Extended()) > 0) {
				addPod(e.onNode(n.Name, answer.Warning, "other_scheduler",
					fmt.Sprintf("pinned pods were placed by %s, which does not see zones, so a kubelet may refuse their successors", pod.Spec.SchedulerName),
					e.reroute()), pod)
			}
		}
	}
}

func checkRefusals(e *exam) {
	// A bare pod has the empty owner.
	byOwner := map[string][]*corev1.Pod{}
	for _, n := range e.nodes {
		for _, pod := range n.Ended {
			owner := ""
			if ref := metav1.GetControllerOf(pod); ref != nil {
				owner = fmt.Sprintf("%s %s/%s", ref.Kind, pod.Namespace, ref.Name)
			}
			if ledger.RefusalReason(pod) != "" {
				byOwner[owner] = append(byOwner[owner], pod)
			}
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		pods := byOwner[owner]
		recent := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return e.age(pod) < loopWindow })
		for _, pod := range pods {
			severity, code, message := answer.Warning, "refused", "a kubelet refused pods with "+pod.Status.Reason
			if owner != "" && len(pods) >= loopLength && recent {
				severity, code, message = answer.Failure, "refusal_loop", owner+" keeps making pods that a kubelet refuses"
			}
			f := e.finding(severity, code, message, e.refusalRemedy(pod))
			addPod(f, pod)
			if !slices.Contains(f.Nodes, pod.Spec.NodeName) {
				f.Nodes = append(f.Nodes, pod.Spec.NodeName)
			}
		}
	}
}

func (e *exam) refusalRemedy(pod *corev1.Pod) string {
	if pod.Spec.SchedulerName != e.SchedulerName() {
		return e.reroute() + "; then delete the failed pods"
	}
	return "remove nodeName if the pod sets it, or else follow `kubectl numa explain NAMESPACE/POD`; then delete the failed pods"
}
