// Package workload reads the pods that users' manifests describe, as their controllers would make them.
//
// It imports no controller's module. Each kind is decoded into a type that has only the fields that bear on its pods.
package workload

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// Limits on the workloads of one command.
const (
	// MaxPods is the most that Kubernetes supports in a cluster.
	MaxPods      = 150_000
	MaxTemplates = 500
)

// Workload is an object that makes pods.
type Workload struct {
	// Where locates the object in its file.
	Where                 string
	Kind, Namespace, Name string
	// UID is set if the object came from a cluster, and Unedited if it came straight from there.
	UID      types.UID
	Unedited bool

	Templates []Template
	// Whole marks a job whose pods are of use only together.
	Whole bool
	// Ended marks a job that has run. Its templates are those of a new run.
	Ended bool
	// Scheduler is one that is installed wherever the kind is.
	Scheduler string
	// Notes say what was assumed in reading the object.
	Notes []string
	// Blockers say why some of its pods cannot be worked out.
	Blockers []string
}

// OfPod returns a workload of pods like this one.
func OfPod(pod *corev1.Pod, replicas int) Workload {
	template := Template{Replicas: replicas, Pod: &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}}
	return Workload{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, Templates: []Template{template}}
}

// Cluster is what a workload's pods depend on, apart from its own object. The zero value knows nothing.
type Cluster struct {
	// Namespace is that of the objects that name none.
	Namespace   string
	Nodes       []corev1.Node
	Definitions Definitions
	// Get, if not nil, fetches a definition that snapshots do not keep. It returns nil if it cannot.
	Get func(group, kind, namespace, name string) []byte
}

// Manifests are a set of objects, once they are read.
type Manifests struct {
	Workloads []Workload
	// Definitions are those among the objects, followed by the cluster's.
	Definitions Definitions
	DRA         DRA
	Admission   Admission
	// PassedOver names the objects of unknown kinds in which no pod was found.
	PassedOver []string
}

// Note says what was passed over. It is empty if nothing was.
func (m *Manifests) Note() string {
	if len(m.PassedOver) == 0 {
		return ""
	}
	return "no pod was found in " + text.Some(m.PassedOver, 10) + "; if an operator makes pods for such a kind, they are not counted"
}

// Find returns the workloads in the documents, for a cluster of which nothing is known.
func Find(documents []yamlfile.Document) ([]Workload, error) {
	objects, err := Objects(documents)
	if err != nil {
		return nil, err
	}
	manifests, err := Read(objects, Cluster{})
	if err != nil {
		return nil, err
	}
	return manifests.Workloads, nil
}

// Read works out the objects' pods. A definition among the objects outranks the cluster's.
func Read(objects []Object, cluster Cluster) (*Manifests, error) {
	cluster.Namespace = cmp.Or(cluster.Namespace, metav1.NamespaceDefault)
	r := &reader{Cluster: cluster, expansion: maxExpansion}
	if err := r.prepare(objects); err != nil {
		return nil, err
	}
	m := &Manifests{Definitions: r.Definitions}
	templates, pods := 0, 0
	for _, object := range r.objects {
		s := r.newSource(object)
		s.read()
		s.readDRA(&m.DRA)
		s.readAdmission(&m.Admission)
		templates, pods = templates+len(s.Templates), pods+s.mostPods()
		switch {
		case s.err != nil:
			return nil, s.err
		case templates > MaxTemplates:
			return nil, fmt.Errorf("%s: there are more than %d pod templates, which is the most for one command; give fewer", object.Where, MaxTemplates)
		case pods > MaxPods:
			return nil, fmt.Errorf("%s: the workloads want more than %d pods, which is the most for one command; give fewer", object.Where, MaxPods)
		case s.passedOver:
			m.PassedOver = append(m.PassedOver, s.title())
		case len(s.Templates)+len(s.Blockers)+len(s.Notes) > 0:
			m.Workloads = append(m.Workloads, s.Workload)
		}
	}
	return m, nil
}

// mostPods is the number of pods in the largest step.
func (w *Workload) mostPods() int {
	pods := []int{0}
	for _, t := range w.Templates {
		pods = append(pods, make([]int, max(t.Step+1-len(pods), 0))...)
		pods[t.Step] += t.Replicas
	}
	return slices.Max(pods)
}
