package spp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// chooseStack sets the stack that this sync follows, and returns why the spec is held back. An edit takes effect whole or not at all:
// a part of it, such as a patch to the ring of a process that has no room, would take traffic down too.
// The stack stays nil if the spec is held back and no earlier one is known.
func (s *switchSync) chooseStack(ctx context.Context) error {
	status, spec := &s.object.Status, &s.object.Spec
	// A release that recorded no applied spec has followed the one for which it last found the node.
	placed := meta.FindStatusCondition(status.Conditions, v1.ConditionPlaced)
	if status.Applied == nil && placed != nil && placed.Status == metav1.ConditionTrue && placed.ObservedGeneration == s.object.Generation {
		status.Applied = spec.DeepCopy()
	}
	status.CaptureRoot = cmp.Or(status.CaptureRoot, s.settings.CaptureRoot)
	if status.Applied != nil {
		applied := s.settings.Settings
		applied.CaptureRoot = status.CaptureRoot
		s.stack, _ = spp.NewStack(withSpec(s.object, status.Applied), applied) // an unreadable one counts as none
	}
	if s.stack != nil && equality.Semantic.DeepEqual(status.Applied, spec) && status.CaptureRoot == s.settings.CaptureRoot {
		return s.dropImageCheck(ctx)
	}
	before := s.stack
	declared, err := spp.NewStack(withSpec(s.object, spec), s.settings.Settings)
	if err == nil {
		err = s.tryEdit(ctx, declared)
	}
	if err != nil {
		return s.heldBack(err)
	}
	s.stack, s.replaced = declared, before
	recordApplied(status, declared)
	return s.dropImageCheck(ctx)
}

func recordApplied(status *v1.SppStatus, stack *spp.Stack) {
	status.Applied, status.CaptureRoot = stack.Spec.DeepCopy(), stack.CaptureRoot()
}

func withSpec(object *v1.Spp, spec *v1.SppSpec) *v1.Spp {
	return &v1.Spp{ObjectMeta: object.ObjectMeta, Spec: *spec.DeepCopy()}
}

func (s *switchSync) heldBack(cause error) error {
	const prefix = "the spec is not applied yet, and what runs stays as it is: "
	switch state, reason, message := condition.Summarize(cause); {
	case len(s.pods) == 0:
		return cause
	case len(condition.Faults(cause)) > 0:
		return fmt.Errorf(prefix+"%w", cause)
	case state == condition.Progressing:
		return condition.Waiting(reason, prefix+"%s", message)
	default:
		return condition.Blocked(reason, prefix+"%s", message)
	}
}

// storedFaults reports those that the switch had before their rules existed.
func (s *switchSync) storedFaults() error {
	if len(s.stack.Faults) == 0 {
		return nil
	}
	return condition.Blocked(v1.ReasonInvalidSpec, "the switch is kept running, but its spec needs a change: %s", s.stack.Faults)
}

// tryEdit returns nil if the declared stack may take effect.
func (s *switchSync) tryEdit(ctx context.Context, declared *spp.Stack) error {
	faults := declared.Faults
	if s.stack != nil {
		faults = faults.Beyond(s.stack.Faults)
	}
	if len(faults) > 0 {
		return condition.Blocked(v1.ReasonInvalidSpec, "%s", faults)
	}
	if len(s.pods) == 0 {
		return nil
	}
	const task = "edit"
	// News of the images ends the pause.
	circumstances := ""
	if s.imageCheck != nil {
		circumstances = s.imageCheck.ResourceVersion
	}
	if cause := s.history.backingOff(task, circumstances); cause != nil {
		return cause
	}
	err := s.checkEdit(ctx, declared)
	if state, _, _ := condition.Summarize(err); state == condition.Degraded {
		s.history.fail(task, circumstances, err, s.settings.shortInterval(), searchPauses*s.settings.interval)
	}
	return err
}

func (s *switchSync) checkEdit(ctx context.Context, declared *spp.Stack) error {
	if slices.ContainsFunc(s.pods, func(pod *corev1.Pod) bool { return declared.Omits(spp.IdentityOf(pod)) }) {
		return declared.Omitted
	}
	if _, err := s.findOwn(ctx, declared.Service("").Name, &corev1.Service{}); err != nil {
		return err
	}
	node, err := s.nodeByHostname(ctx, s.object.Status.Node)
	switch {
	case err != nil || node == nil: // nothing runs on a node that has gone
		return err
	case !declared.Selects(node) && (s.stack == nil || !maps.Equal(s.stack.Spec.NodeSelector, declared.Spec.NodeSelector)):
		return s.move(ctx, declared)
	}
	return s.checkInPlace(ctx, declared, node)
}

func (s *switchSync) checkInPlace(ctx context.Context, declared *spp.Stack, node *corev1.Node) error {
	var r spp.Replacement
	site := s.site()
	// A pod that was missing before does not hold back an edit that starts nothing.
	if s.stack == nil || declared.StartsBeyond(s.stack) {
		r = declared.Replacement(s.pods, site)
	}
	checked := r.Successors
	// These fields restart nothing, but any pod that is lost must be made again with them.
	if s.stack != nil && !equality.Semantic.DeepEqual(podFields(s.stack), podFields(declared)) {
		checked = declared.Processes
	}
	if len(checked) == 0 {
		return nil
	}
	if err := s.dryRun(ctx, declared.Pods(checked, site)); err != nil {
		return err
	}
	if err := s.checkReplacement(ctx, declared, node, r); err != nil {
		return err
	}
	return s.checkImages(ctx, declared.ImageCheckPod(declared.Pods(checked, site), site.Hostname))
}

func podFields(stack *spp.Stack) v1.SppSpec {
	return v1.SppSpec{Tolerations: stack.Spec.Tolerations, ImagePullSecrets: stack.Spec.ImagePullSecrets, PriorityClassName: stack.Spec.PriorityClassName}
}

// move takes another node for the declared stack, once that is known to start there.
func (s *switchSync) move(ctx context.Context, declared *spp.Stack) error {
	if err := s.dryRun(ctx, declared.Pods(declared.Processes, s.site())); err != nil {
		return err
	}
	fit, err := s.DetermineWorkerNode(ctx, declared)
	if err != nil {
		return err
	}
	pods := declared.Pods(declared.Processes, spp.Site{Hostname: fit.Hostname, CPUStep: fit.CPUStep})
	if err := s.checkQuotas(ctx, pods, s.pods); err != nil {
		return err
	}
	if err := s.checkImages(ctx, declared.ImageCheckPod(pods, fit.Hostname)); err != nil {
		return err
	}
	before := s.stack
	s.stack = declared
	err = s.search(ctx)
	s.stack = before
	return err
}
