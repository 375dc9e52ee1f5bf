package spp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// FindPod reads a pod from the server. It returns nil if there is none.
func (r *ReconcileSpp) FindPod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := r.server.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, pod); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

// CreatePod creates a pod that the Spp controls.
func (r *ReconcileSpp) CreatePod(ctx context.Context, owner *v1.Spp, pod *corev1.Pod) (*corev1.Pod, error) {
	if err := controllerutil.SetControllerReference(owner, pod, r.client.Scheme()); err != nil {
		return nil, err
	}
	if err := r.client.Create(ctx, pod); err != nil {
		return nil, explainRefusal(pod, err)
	}
	return pod, nil
}

// DeletePod deletes a pod, but never a later one of the same name, and returns a terminating copy.
func (r *ReconcileSpp) DeletePod(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	if err := r.client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return nil, fmt.Errorf("deleting pod %s: %w", pod.Name, err)
	}
	terminating := pod.DeepCopy()
	terminating.DeletionTimestamp = new(metav1.Now())
	return terminating, nil
}

func explainRefusal(pod *corev1.Pod, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "violates PodSecurity"):
		return condition.Blocked(v1.ReasonPodSecurity, "a switch needs privileged pods, which the Pod Security level of namespace %s refuses; "+
			"use a namespace that an administrator has labelled pod-security.kubernetes.io/enforce=privileged (%.600v)", pod.Namespace, err)
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return condition.Blocked(v1.ReasonPodRefused, "the API server refuses pod %s: %.1000v", pod.Name, err)
	}
	return fmt.Errorf("creating pod %s: %w", pod.Name, err)
}

// findPods reads the pods that the Spp controls.
func (s *switchSync) findPods(ctx context.Context) error {
	// A node without our condition was chosen by networking-spp, whose pods have no label.
	if status := &s.object.Status; status.Node != "" && !meta.IsStatusConditionTrue(status.Conditions, v1.ConditionPlaced) {
		return s.adoptPods(ctx)
	}
	return s.listPods(ctx, s.client)
}

func (s *switchSync) listPods(ctx context.Context, from client.Reader) error {
	var list corev1.PodList
	if err := from.List(ctx, &list, client.InNamespace(s.object.Namespace)); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	deleted := sets.New[types.UID]()
	s.pods, s.imageCheck = nil, nil
	for i := range list.Items {
		if pod := &list.Items[i]; metav1.IsControlledBy(pod, s.object) {
			if pod.DeletionTimestamp == nil && s.history.deleted.Has(pod.UID) {
				pod.DeletionTimestamp = new(metav1.Now())
				deleted.Insert(pod.UID)
			}
			if spp.IdentityOf(pod).Role == spp.ImageCheck {
				s.imageCheck = pod
			} else {
				s.pods = append(s.pods, pod)
			}
		}
	}
	s.history.deleted = deleted
	return nil
}

// adoptPods labels the Spp's pods that the cache cannot see.
func (s *switchSync) adoptPods(ctx context.Context) error {
	err := s.listPods(ctx, s.server)
	for _, pod := range s.pods {
		err = errors.Join(err, s.label(ctx, pod))
	}
	return err
}

func (s *switchSync) label(ctx context.Context, pod *corev1.Pod) error {
	if pod.Labels[spp.SwitchLabel] == s.object.Name {
		return nil
	}
	labelled := pod.DeepCopy()
	metav1.SetMetaDataLabel(&labelled.ObjectMeta, spp.SwitchLabel, s.object.Name)
	return client.IgnoreNotFound(s.client.Patch(ctx, labelled, client.MergeFrom(pod)))
}
