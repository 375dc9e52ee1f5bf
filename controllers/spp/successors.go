package spp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// generationAnnotation is on the pod that checks images, and names the edit that it is for.
const generationAnnotation = "nearside.dev/spp-generation"

// dryRun sends pods through admission, and stores nothing.
func (s *switchSync) dryRun(ctx context.Context, pods []*corev1.Pod) error {
	for _, pod := range pods {
		err := s.client.Create(ctx, pod, client.DryRunAll)
		// Quotas come last in admission, and would count a pod together with the one that it replaces.
		if len(s.pods) > 0 && apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota") {
			continue
		}
		if err := explainRefusal(pod, client.IgnoreAlreadyExists(err)); err != nil {
			return err
		}
	}
	return nil
}

// checkReplacement returns nil if the successors have their names, room on the node and quota, once the old pods have gone.
func (s *switchSync) checkReplacement(ctx context.Context, declared *spp.Stack, node *corev1.Node, r spp.Replacement) error {
	if len(r.Successors) == 0 {
		return nil
	}
	for _, p := range r.Successors {
		namesake, err := s.FindPod(ctx, s.object.Namespace, p.PodName)
		if namesake != nil {
			err = s.checkOwner(namesake)
		}
		if err != nil {
			return err
		}
	}
	fit, err := s.judge(ctx, declared, node, r.Successors, s.withImageCheck(r.Gone)...)
	if err != nil {
		return err
	}
	if fit.Refusal != "" {
		return condition.Blocked(v1.ReasonNoRoom,
			"node %s would not take the new pods, even without those that they replace: %s; make room there, or change the spec", fit.Hostname, fit.Refusal)
	}
	return s.checkQuotas(ctx, declared.Pods(r.Successors, spp.Site{CPUStep: fit.CPUStep}), r.Gone)
}

func (s *switchSync) withImageCheck(pods []*corev1.Pod) []*corev1.Pod {
	if s.imageCheck == nil {
		return pods
	}
	return append(slices.Clip(pods), s.imageCheck)
}

func (s *switchSync) checkQuotas(ctx context.Context, successors, gone []*corev1.Pod) error {
	var quotas corev1.ResourceQuotaList
	if err := s.server.List(ctx, &quotas, client.InNamespace(s.object.Namespace)); err != nil {
		return fmt.Errorf("listing ResourceQuotas: %w", err)
	}
	for i := range quotas.Items {
		if excess := spp.OverQuota(&quotas.Items[i], successors, s.withImageCheck(gone)); excess != "" {
			return condition.Blocked(v1.ReasonPodRefused, "%s; raise it, or ask for less", excess)
		}
	}
	return nil
}

// checkImages returns nil once the wanted pod's node has pulled all its images. That also keeps the pull out of the outage.
func (s *switchSync) checkImages(ctx context.Context, wanted *corev1.Pod) error {
	generation := fmt.Sprint(s.object.Generation)
	wanted.Annotations = map[string]string{generationAnnotation: generation}
	var err error
	switch pod := s.imageCheck; {
	case pod == nil:
		err = s.createImageCheck(ctx, wanted)
	case pod.DeletionTimestamp != nil:
	case pod.Annotations[generationAnnotation] != generation || spp.HostnameOf(pod) != spp.HostnameOf(wanted):
		err = s.dropImageCheck(ctx)
	case hasAllContainers(pod):
		return nil
	case podinfo.Ended(pod):
		s.pauseAfter(pod)
		err = s.dropImageCheck(ctx)
	default:
		err = podProblem(pod)
	}
	return cmp.Or(err, condition.Waiting(v1.ReasonStarting, "pod %s pulls the images on node %s", wanted.Name, spp.HostnameOf(wanted)))
}

func (s *switchSync) createImageCheck(ctx context.Context, pod *corev1.Pod) error {
	if cause := s.history.backingOff(pod.Name, ""); cause != nil {
		return cause
	}
	existing, err := s.FindPod(ctx, pod.Namespace, pod.Name)
	if existing != nil { // the cache lags
		return s.checkOwner(existing)
	} else if err != nil {
		return err
	}
	_, err = s.CreatePod(ctx, s.object, pod)
	return err
}

// hasAllContainers goes by their ids, since a pod that is evicted before a pull also shows its containers as terminated.
func hasAllContainers(pod *corev1.Pod) bool {
	statuses := pod.Status.ContainerStatuses
	return len(statuses) == len(pod.Spec.Containers) && !slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return c.ContainerID == "" })
}

func (s *switchSync) dropImageCheck(ctx context.Context) error {
	if s.imageCheck == nil || s.imageCheck.DeletionTimestamp != nil {
		return nil
	}
	_, err := s.DeletePod(ctx, s.imageCheck)
	return err
}
