package snapshot

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/version"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// fleetNamespace is where a fleet's cluster has Nearside installed.
const fleetNamespace = "nearside"

// exporterSpec asks for what the containers of a real exporter pod do together.
var exporterSpec = corev1.PodSpec{Containers: []corev1.Container{{
	Name: "exporter", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("48Mi")}},
}}}

// OfFleet returns a cluster of a valid fleet's machines, on which Nearside is installed and nothing else runs.
// The objects of a group share their parts, so copy one deeply before changing it.
func OfFleet(fleet machine.Fleet, now time.Time) (*Snapshot, error) {
	s := &Snapshot{
		TypeMeta: metav1.TypeMeta{APIVersion: APIVersion, Kind: Kind},
		Taken:    metav1.NewTime(now), Release: version.Version, Namespace: fleetNamespace,
		HasDRA: true, DeviceClasses: fleet.DeviceClasses(),
	}
	s.install(fleet.Pools())
	for i := range fleet {
		if err := s.addGroup(&fleet[i]); err != nil {
			return nil, fmt.Errorf("%s: kubelet: %w", machine.Locate(i, fleet[i].Name), err)
		}
	}
	return s, nil
}

// install adds the two custom resources, with a node group for each pool.
func (s *Snapshot) install(pools []string) {
	available := []metav1.Condition{{Type: nropv1.ConditionAvailable, Status: metav1.ConditionTrue}}
	linux := corev1.NodeSelectorRequirement{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{string(corev1.Linux)}}
	operator := nropv1.NUMAResourcesOperator{
		ObjectMeta: metav1.ObjectMeta{Name: nropv1.OperatorObjectName},
		Status: nropv1.NUMAResourcesOperatorStatus{
			Conditions:    available,
			SelectedNodes: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{linux}}}},
		},
	}
	for _, pool := range pools {
		operator.Spec.NodeGroups = append(operator.Spec.NodeGroups, nropv1.NodeGroup{
			Name: pool, NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{machine.RoleLabelPrefix + pool: ""}},
		})
	}
	s.Operators = []nropv1.NUMAResourcesOperator{operator}
	s.Schedulers = []nropv1.NUMAResourcesScheduler{{
		ObjectMeta: metav1.ObjectMeta{Name: nropv1.SchedulerObjectName},
		Spec:       nropv1.NUMAResourcesSchedulerSpec{SchedulerName: nropv1.DefaultSchedulerName},
		Status:     nropv1.NUMAResourcesSchedulerStatus{Conditions: slices.Clone(available)},
	}}
}

// addGroup works out one machine, whatever the count.
func (s *Snapshot) addGroup(group *machine.Group) error {
	idle, err := group.Machine().Idle()
	if err != nil {
		return err
	}
	topology, err := numa.Encode(idle.Report)
	if err != nil {
		return err
	}
	topology.Labels = map[string]string{wellknown.ManagedByLabel: wellknown.ManagedBy}
	devices := group.DRA()
	for _, name := range group.NodeNames() {
		s.Nodes = append(s.Nodes, group.Node(name, idle))
		s.ResourceSlices = append(s.ResourceSlices, machine.Slices(name, 1, devices)...)
		if group.Host.OS != corev1.Windows {
			topology.Name = name
			s.Topologies, s.Pods = append(s.Topologies, *topology), append(s.Pods, exporterOn(name, group.PoolName()))
		}
	}
	return nil
}

func exporterOn(node, pool string) corev1.Pod {
	name := "exporter-" + node
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: fleetNamespace, Name: name, UID: types.UID(name),
			Labels:          map[string]string{wellknown.ExporterLabel: wellknown.Exporter, wellknown.PoolLabel: pool},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "exporter-" + pool, Controller: new(true)}},
		},
		Spec: exporterSpec,
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, QOSClass: corev1.PodQOSBurstable,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
	pod.Spec.NodeName = node
	return pod
}
