package inmemory

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
)

// stage is the state of one part of a machine.
type stage struct {
	part            infrav1.Part
	due             time.Time
	started         bool
	reason, message string
}

func (s stage) condition() string { return string(s.part) + "Provisioned" }

// progress is how far a machine has come.
type progress struct {
	stages  []stage
	machine cloud.Machine
	// wait is the time to the end of the next timer, or zero if none runs.
	wait time.Duration
	// unfit is what is wrong with the shape of a machine that started under an earlier release's rules.
	unfit error
}

// progressOf works out how far a machine has come. All timers count from status.startedAt, so a restart or a late reconcile does not move them.
func progressOf(obj *infrav1.InMemoryMachine, owner *clusterv1.Machine, now time.Time) progress {
	var p progress
	step := func(part infrav1.Part, timer infrav1.PartBehaviour, after stage, afterReason string) stage {
		s := stage{part: part, due: after.due.Add(startupTime(obj, part, timer.Provisioning))}
		switch {
		case hasStarted(obj, owner, s):
			s.started, s.reason = true, infrav1.ReasonProvisioned
		case !after.started:
			s.reason, s.message = afterReason, after.message
		case now.Before(s.due):
			s.reason, s.message = infrav1.ReasonWaitingForStartupTimeout, fmt.Sprintf("%s starts at %s", part, s.due.UTC().Format(time.RFC3339))
			if left := s.due.Sub(now); p.wait == 0 || left < p.wait {
				p.wait = left
			}
		case obj.Spec.Faults.Provisioning == part:
			s.reason, s.message = infrav1.ReasonProvisioningFailed, fmt.Sprintf("%s has failed, as spec.faults.provisioning asks; remove that to go on", part)
		default:
			s.started, s.reason = true, infrav1.ReasonProvisioned
		}
		p.stages = append(p.stages, s)
		return s
	}
	var begun stage
	if obj.Status.StartedAt != nil {
		begun = stage{started: true, due: obj.Status.StartedAt.Time}
	}
	timers := obj.Spec.Behaviour
	vm := step(infrav1.PartVM, timers.VM, begun, infrav1.ReasonWaitingForBootstrapData)
	node := step(infrav1.PartNode, timers.Node, vm, infrav1.ReasonWaitingForVMProvisioned)
	p.machine = cloud.Machine{
		Name: obj.Name, Version: owner.Spec.Version, Shape: obj.Spec.Shape, Faults: obj.Spec.Faults, Node: node.started,
		FailureDomain: owner.Spec.FailureDomain, ControlPlane: metav1.HasLabel(owner.ObjectMeta, clusterv1.MachineControlPlaneLabel),
	}
	if p.machine.ControlPlane {
		p.machine.Etcd = step(infrav1.PartEtcd, timers.Etcd, node, infrav1.ReasonWaitingForNodeProvisioned).started
		p.machine.APIServer = step(infrav1.PartAPIServer, timers.APIServer, node, infrav1.ReasonWaitingForNodeProvisioned).started
	}
	return p
}

// hasStarted takes other proof beside the condition, since a move keeps no status, and a crash may have kept it from being written.
func hasStarted(obj *infrav1.InMemoryMachine, owner *clusterv1.Machine, s stage) bool {
	return meta.IsStatusConditionTrue(obj.Status.Conditions, s.condition()) ||
		hasVM(obj) && (s.part == infrav1.PartVM || slices.Contains(strings.Split(obj.Annotations[infrav1.StartedAnnotation], ","), string(s.part))) ||
		owner.Status.NodeRef.IsDefined() && (s.part == infrav1.PartVM || s.part == infrav1.PartNode)
}

func hasVM(obj *infrav1.InMemoryMachine) bool {
	return obj.Spec.ProviderID == infrav1.ProviderIDPrefix+obj.Name
}

func startupTime(obj *infrav1.InMemoryMachine, part infrav1.Part, timer infrav1.Provisioning) time.Duration {
	jitter, _ := strconv.ParseFloat(timer.StartupJitter, 64) // the schema admits only a number, or nothing
	draw := float64(cloud.Draw(obj.Namespace, obj.Name, string(part))) / math.MaxUint64
	least := timer.StartupDuration.Value()
	return least + time.Duration(draw*jitter*float64(least))
}
