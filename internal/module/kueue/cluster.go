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
	"github.com/nearside-operator/nearside/internal/module/compact"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/placement"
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
		case p.Node == "":
			r.unbound[p.UID] = p
		case p.job != "" && p.HoldsPlace():
			job := types.NamespacedName{Namespace: p.Namespace, Name: p.job}
			r.bound[job] = append(r.bound[job], p)
		}
	}
	r.nodeLabels = make(map[string]map[string]string, len(r.objects.Nodes))
	for i := range r.objects.Nodes {
		r.nodeLabels[r.objects.Nodes[i].Name] = r.objects.Nodes[i].Labels
	}
}

func (r *Round) pods(yield func(*compact.Pod) bool) {
	for _, p := range r.objects.Pods {
		if !yield(&p.Pod) {
			return
		}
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
	compact.NewDecoder().AddPods(&in, r.pods, compact.PeerTest(r.templates))
	if o.Steer != nil {
		return o.Steer(placement.New(in))
	}
	return placement.New(in)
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
