package advisor

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

// maxExplained bounds the groups of waiting pods that a report explains.
const maxExplained = 50

// Report describes the whole fleet and its waiting pods. Progress, if not nil, is told how many groups are explained.
func (c *Cluster) Report(progress func(groups int)) *answer.FleetReport {
	report := &answer.FleetReport{Header: c.Header("FleetReport"), Taken: c.Snapshot.Taken, Pools: c.Usage(c.Nodes).Pools, Waiting: []answer.Waiting{}}
	for i, pods := range c.waitingGroups() {
		var waiting answer.Waiting
		for _, pod := range pods {
			waiting.Pods = append(waiting.Pods, refOf(pod).String())
		}
		if i < maxExplained {
			waiting.Explanation = c.Explain(subjectOf(pods[0]))
			waiting.Explanation.Notes = waiting.Explanation.Notes[len(report.Notes):]
			if progress != nil {
				progress(i + 1)
			}
		}
		report.Waiting = append(report.Waiting, waiting)
	}
	return report
}

func (c *Cluster) waitingGroups() [][]*corev1.Pod {
	type groupKey struct {
		owner types.UID
		shape string
	}
	groups := groupBy(c.Waiting, func(pod *corev1.Pod) groupKey {
		key := groupKey{pod.UID, numa.NewPod(pod).Signature()}
		// Each pod of a DaemonSet is tied to another node.
		if owner := metav1.GetControllerOf(pod); owner != nil && !placement.BelongsToNode(pod) {
			key.owner = owner.UID
		}
		return key
	})
	slices.SortStableFunc(groups, func(a, b []*corev1.Pod) int { return cmp.Compare(len(b), len(a)) })
	return groups
}
