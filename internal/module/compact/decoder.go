package compact

import (
	"iter"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Decoder expands pods. Those that it returns share their common parts, and must not be changed.
type Decoder struct {
	labels map[unique.Handle[string]]map[string]string
	rest   map[unique.Handle[string]]replica
}

// replica is what like pods have in common.
type replica struct {
	pod *corev1.Pod
	// background is nil unless they take only totals.
	background placement.Amounts
}

// NewDecoder returns one that keeps all that it decodes.
func NewDecoder() Decoder {
	return Decoder{map[unique.Handle[string]]map[string]string{}, map[unique.Handle[string]]replica{}}
}

func (d Decoder) replicaOf(p *Pod) replica {
	r, known := d.rest[p.rest]
	if !known {
		r.pod = decode(p.rest, &corev1.Pod{})
		if placement.TakesOnlyTotals(r.pod) {
			r.background = placement.RequestsOf(r.pod)
		}
		d.rest[p.rest] = r
	}
	return r
}

// TakesOnlyTotals is [placement.TakesOnlyTotals].
func (d Decoder) TakesOnlyTotals(p *Pod) bool { return d.replicaOf(p).background != nil }

// Expand returns all that matters of a pod once it is bound.
func (d Decoder) Expand(p *Pod) corev1.Pod {
	if _, known := d.labels[p.labels]; !known {
		d.labels[p.labels] = decode(p.labels, &metav1.ObjectMeta{}).Labels
	}
	pod := *d.replicaOf(p).pod
	pod.Namespace, pod.Name, pod.UID, pod.Labels = p.Namespace, p.Name, p.UID, d.labels[p.labels]
	pod.CreationTimestamp, pod.DeletionTimestamp, pod.Status.StartTime, pod.Spec.NodeName = p.created, p.Deleted, p.started, p.Node
	scheduled := corev1.PodCondition{Type: corev1.PodScheduled, LastTransitionTime: p.scheduled}
	pod.Status.Conditions = slices.Concat(pod.Status.Conditions, []corev1.PodCondition{scheduled})
	return pod
}

// Successor returns a new pod like this one, which has no node yet.
func (d Decoder) Successor(p *Pod) *corev1.Pod {
	pod, reach := d.Expand(p), decode(p.reach, &corev1.PodSpec{})
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	affinity.NodeAffinity = reach.Affinity.NodeAffinity
	pod.UID, pod.DeletionTimestamp, pod.Status = "", nil, corev1.PodStatus{}
	pod.Spec.NodeName, pod.Spec.NodeSelector, pod.Spec.Affinity, pod.Spec.Volumes = "", reach.NodeSelector, &affinity, reach.Volumes
	return &pod
}

func decode[M message](data unique.Handle[string], into M) M {
	utilruntime.Must(into.Unmarshal([]byte(data.Value()))) // encode wrote it
	return into
}

// AddPods gives the input its bound pods. It lists the wanted ones and as few others as it can, and counts the rest as background.
// Nodes that are not among the keys of the input's reports get only the pods that affect other nodes.
func (d Decoder) AddPods(in *placement.Input, pods iter.Seq[*Pod], wanted func(*Pod) bool) {
	var listed []*Pod
	for p := range pods {
		switch report, open := in.Reports[p.Node]; {
		case p.Node == "":
		case p.Ended:
			// The room of a pod that has ended is free before the report says so.
			if report != nil && slices.Contains(report.Pods, p.UID) {
				listed = append(listed, p)
			}
		case p.repels, wanted(p):
			listed = append(listed, p)
		case !open:
		case p.Deleted != nil, p.Namespace == in.ExporterNamespace, report != nil && report.Foreign, !d.TakesOnlyTotals(p):
			listed = append(listed, p)
		default:
			in.Background.Add(p.Node, d.replicaOf(p).background)
		}
	}
	in.Pods = make([]corev1.Pod, len(listed))
	for i, p := range listed {
		in.Pods[i] = d.Expand(p)
	}
}

// PeerTest tells by its namespace whether a pod may count for the affinity or the spread of one of the templates.
func PeerTest(templates iter.Seq[*corev1.Pod]) func(*Pod) bool {
	namespaces := sets.New[string]()
	for pod := range templates {
		terms := slices.Concat(podinfo.RequiredTerms(pod.Spec.Affinity))
		if len(terms)+len(pod.Spec.TopologySpreadConstraints) > 0 {
			namespaces.Insert(pod.Namespace)
		}
		for _, term := range terms {
			if term.NamespaceSelector != nil {
				return func(*Pod) bool { return true }
			}
			namespaces.Insert(term.Namespaces...)
		}
	}
	return func(p *Pod) bool { return namespaces.Has(p.Namespace) }
}
