package gang

import (
	"errors"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Source is an API that has PodGroups.
type Source int

// The sources.
const (
	Native Source = iota
	Coscheduling
	Volcano
)

// Resource is the name under which every source serves its PodGroups.
const Resource = "podgroups"

// API is where a source's PodGroups are served.
type API struct {
	Group string
	// Versions are those that can be read, the newest first.
	Versions []string
}

// APIs is indexed by Source.
var APIs = [...]API{
	Native:       {"scheduling.k8s.io", []string{"v1beta1", "v1alpha3", "v1alpha2"}},
	Coscheduling: {"scheduling.x-k8s.io", []string{"v1alpha1"}},
	Volcano:      {"scheduling.volcano.sh", []string{"v1beta1"}},
}

// Reference names one PodGroup.
type Reference struct {
	Source Source
	Key
}

func (r Reference) String() string {
	return fmt.Sprintf("PodGroup %s of %s", r.Key, APIs[r.Source].Group)
}

// PodGroup is what is read of a PodGroup of any source.
type PodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              PodGroupSpec `json:"spec,omitzero"`
}

// PodGroupSpec has the fields of all sources, whose names do not collide.
type PodGroupSpec struct {
	// MinMember is the minimum for coscheduling and Volcano.
	MinMember int32 `json:"minMember,omitempty"`
	// MinTaskMember and NetworkTopology are Volcano's.
	MinTaskMember   map[string]int32 `json:"minTaskMember,omitempty"`
	NetworkTopology NetworkTopology  `json:"networkTopology,omitzero"`

	// The other fields are the native API's.
	SchedulingPolicy            SchedulingPolicy      `json:"schedulingPolicy,omitzero"`
	SchedulingConstraints       SchedulingConstraints `json:"schedulingConstraints,omitzero"`
	ParentCompositePodGroupName string                `json:"parentCompositePodGroupName,omitempty"`
}

// NetworkTopology keeps a Volcano gang within a part of the network.
type NetworkTopology struct {
	Mode string `json:"mode,omitempty"`
}

// SchedulingPolicy has no Gang if the pods are scheduled one by one.
type SchedulingPolicy struct {
	Gang *GangPolicy `json:"gang,omitempty"`
}

// GangPolicy has the minimum of a native PodGroup.
type GangPolicy struct {
	MinCount int32 `json:"minCount"`
}

// SchedulingConstraints keeps a native gang on nodes that share a label.
type SchedulingConstraints struct {
	Topology []TopologyConstraint `json:"topology,omitempty"`
}

// TopologyConstraint names that label.
type TopologyConstraint struct {
	Key string `json:"key"`
}

// need reads the minimum. A constraint that would be ignored is an error.
func (s *PodGroupSpec) need(source Source) (Need, error) {
	const remedy = ", which this scheduler cannot honour; remove it, or use "
	switch {
	case len(s.SchedulingConstraints.Topology) > 0:
		return Need{}, errors.New("has a topology constraint" + remedy + "pod affinity")
	case s.NetworkTopology.Mode == "hard":
		return Need{}, errors.New("has a hard network topology" + remedy + "pod affinity")
	case s.ParentCompositePodGroupName != "":
		return Need{}, errors.New("has a parent group" + remedy + "the default scheduler")
	}
	total := int(s.MinMember)
	switch {
	case source == Native && s.SchedulingPolicy.Gang != nil:
		total = int(s.SchedulingPolicy.Gang.MinCount)
	case source == Native, source == Volcano && total == 0:
		total = 1
	}
	if total < 1 || total > MaxMinimum {
		return Need{}, fmt.Errorf("has the minimum %d; give one from 1 to %d", total, MaxMinimum)
	}
	need := Need{Total: total, Tasks: map[string]int{}}
	for task, count := range s.MinTaskMember {
		need.Tasks[task] = int(count)
	}
	maps.DeleteFunc(need.Tasks, func(_ string, count int) bool { return count < 1 })
	if need.ofTasks() > total { // Volcano then goes by the total alone
		need.Tasks = nil
	}
	return need, nil
}
