package kueue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nearside-operator/nearside/internal/ledger"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Objects is the cluster at one moment. A round does not change them.
type Objects struct {
	Now   time.Time
	Nodes []corev1.Node
	Pods  []*Pod
	// Reports are by node name.
	Reports           map[string]*ledger.Report
	Selection         ledger.Selection
	ExporterNamespace string

	Namespaces     []corev1.Namespace
	LimitRanges    []corev1.LimitRange
	RuntimeClasses []nodev1.RuntimeClass
	DeviceClasses  []resourcev1.DeviceClass
	Flavors        []api.ResourceFlavor

	// DRA may be set until the round is judged: see [Round.NeedsDRA]. Steer, if not nil, gives the pods their tokens.
	DRA   *placement.DRA
	Steer func(*placement.Cluster) *placement.Cluster
}

// Volumes are those of [Round.Claims] that exist, and their volumes.
type Volumes struct {
	Claims  []corev1.PersistentVolumeClaim
	Volumes []corev1.PersistentVolume
}

// Round judges a batch on one view of the cluster.
type Round struct {
	batch   *Batch
	objects *Objects
	// promised is what the Workloads that have passed still need.
	promised, due []*demand

	// bound has the pods that hold a place, by [jobOf].
	bound      map[types.NamespacedName][]*Pod
	unbound    map[types.UID]*Pod
	nodeLabels map[string]map[string]string
}

// NewRound works out which pods need room.
func NewRound(batch *Batch, objects *Objects) *Round {
	r := &Round{batch: batch, objects: objects}
	r.index()
	jobs := sets.New[types.NamespacedName]()
	for _, w := range batch.Due {
		r.due = append(r.due, r.demandOf(w))
		jobs.Insert(jobOf(w))
	}
	for _, w := range batch.Passed {
		// The Workload that enlarges an elastic job asks for all of the job's pods.
		if d := r.demandOf(w); len(d.sets) > 0 && !jobs.Has(jobOf(w)) {
			r.promised = append(r.promised, d)
		}
	}
	return r
}

func (r *Round) index() {
	r.bound, r.unbound = map[types.NamespacedName][]*Pod{}, map[types.UID]*Pod{}
	for _, p := range r.objects.Pods {
		switch {
		case p.node == "":
			r.unbound[p.uid] = p
		case p.job != "" && p.holdsPlace():
			job := types.NamespacedName{Namespace: p.namespace, Name: p.job}
			r.bound[job] = append(r.bound[job], p)
		}
	}
	r.nodeLabels = make(map[string]map[string]string, len(r.objects.Nodes))
	for i := range r.objects.Nodes {
		r.nodeLabels[r.objects.Nodes[i].Name] = r.objects.Nodes[i].Labels
	}
}

// templates yields a pod of each set that needs room.
func (r *Round) templates(yield func(*corev1.Pod) bool) {
	for _, d := range slices.Concat(r.due, r.promised) {
		for _, set := range d.sets {
			if !yield(set.pod) {
				return
			}
		}
	}
}

// Claims names the PersistentVolumeClaims of the pods that need room. A cluster can have too many to keep them all.
func (r *Round) Claims() sets.Set[types.NamespacedName] {
	claims := sets.New[types.NamespacedName]()
	for pod := range r.templates {
		for _, volume := range pod.Spec.Volumes {
			if claim := volume.PersistentVolumeClaim; claim != nil {
				claims.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName})
			}
		}
	}
	return claims
}

// cluster arranges the objects. Nodes that no pod can go to get no report, and only the pods that affect other nodes.
func (r *Round) cluster(volumes Volumes) *placement.Cluster {
	o := r.objects
	in := placement.Input{
		Now: o.Now, Nodes: o.Nodes, Reports: map[string]*ledger.Report{}, Selection: o.Selection, ExporterNamespace: o.ExporterNamespace,
		Namespaces: o.Namespaces, Claims: volumes.Claims, Volumes: volumes.Volumes, Background: placement.Background{}, DRA: o.DRA,
	}
	for name := range r.openNodes() {
		in.Reports[name] = o.Reports[name]
	}
	r.addPods(&in)
	if o.Steer != nil {
		return o.Steer(placement.New(in))
	}
	return placement.New(in)
}

// addPods expands as few pods as it can. The open nodes are the keys of the input's reports.
func (r *Round) addPods(in *placement.Input) {
	pods, isPeer := newDecoder(), r.peerTest()
	var listed []*Pod
	for _, p := range r.objects.Pods {
		switch report, open := in.Reports[p.node]; {
		case p.node == "":
		case p.ended:
			// The room of a pod that has ended is free before the report says so.
			if report != nil && slices.Contains(report.Pods, p.uid) {
				listed = append(listed, p)
			}
		case p.repels, isPeer(p):
			listed = append(listed, p)
		case !open:
		case p.deleted != nil, p.namespace == in.ExporterNamespace, report != nil && report.Foreign, pods.replicaOf(p).background == nil:
			listed = append(listed, p)
		default:
			in.Background.Add(p.node, pods.replicaOf(p).background)
		}
	}
	in.Pods = make([]corev1.Pod, len(listed))
	for i, p := range listed {
		in.Pods[i] = pods.expand(p)
	}
}

// openNodes names the nodes that some pod selects.
func (r *Round) openNodes() sets.Set[string] {
	open := sets.New[string]()
	for pod := range r.templates {
		selector := nodeaffinity.GetRequiredNodeAffinity(pod)
		for i := range r.objects.Nodes {
			node := &r.objects.Nodes[i]
			if open.Has(node.Name) {
				continue
			}
			if matches, _ := selector.Match(node); matches { // a malformed term matches nothing
				open.Insert(node.Name)
			}
		}
	}
	return open
}

// peerTest tells by its namespace whether a pod may count for the affinity or the spread of one that needs room.
func (r *Round) peerTest() func(*Pod) bool {
	namespaces := sets.New[string]()
	for pod := range r.templates {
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
	return func(p *Pod) bool { return namespaces.Has(p.namespace) }
}
