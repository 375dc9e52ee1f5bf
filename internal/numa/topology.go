package numa

import (
	"encoding/json"
	"fmt"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// Topology is a NodeResourceTopology whose content cannot fail or stall the list or watch that carries it.
// Every reader decodes this type: the CRD admits quantities, such as 1e1.5 and 1e-999999999,
// that the standard type refuses or takes hours to parse.
type Topology struct {
	v1alpha2.NodeResourceTopology `json:",inline"`

	// Malformed says why the object could not be parsed. If it is set, only the metadata is filled in.
	Malformed string `json:"-"`
}

// UnmarshalJSON fails only for what has no readable metadata, which an API server never sends.
func (t *Topology) UnmarshalJSON(data []byte) error {
	*t = Topology{}
	fault := limits.CheckDecoding(data, &t.NodeResourceTopology)
	if fault == nil {
		fault = json.Unmarshal(data, &t.NodeResourceTopology)
	}
	if fault == nil {
		return nil
	}
	var named metav1.PartialObjectMetadata
	if err := json.Unmarshal(data, &named); err != nil {
		return err
	}
	t.NodeResourceTopology = v1alpha2.NodeResourceTopology{TypeMeta: named.TypeMeta, ObjectMeta: named.ObjectMeta}
	t.Malformed = fmt.Sprintf("%.500s", fault.Error())
	return nil
}

// Report is [Decode], but for a malformed object, whose fault it returns.
func (t *Topology) Report() (*Report, error) {
	if t.Malformed != "" {
		return nil, fmt.Errorf("report of node %q: %s", t.Name, t.Malformed)
	}
	return Decode(&t.NodeResourceTopology)
}

// DeepCopy returns a copy that shares nothing.
func (t *Topology) DeepCopy() *Topology {
	return &Topology{NodeResourceTopology: *t.NodeResourceTopology.DeepCopy(), Malformed: t.Malformed}
}

// DeepCopyObject implements [runtime.Object].
func (t *Topology) DeepCopyObject() runtime.Object { return t.DeepCopy() }

// TopologyList is a list of [Topology].
type TopologyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Topology `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (l *TopologyList) DeepCopyObject() runtime.Object {
	clone := &TopologyList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		clone.Items = append(clone.Items, *l.Items[i].DeepCopy())
	}
	return clone
}

// AddToScheme registers [Topology] as the kind NodeResourceTopology, in place of the standard type.
func AddToScheme(scheme *runtime.Scheme) error {
	version := v1alpha2.SchemeGroupVersion
	scheme.AddKnownTypeWithName(version.WithKind("NodeResourceTopology"), &Topology{})
	scheme.AddKnownTypeWithName(version.WithKind("NodeResourceTopologyList"), &TopologyList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}
