package spp

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

func (s *switchSync) applyNetwork(ctx context.Context) error {
	policy := s.stack.NetworkPolicy()
	if _, err := s.findOwn(ctx, policy.Name, &networkingv1.NetworkPolicy{}); err != nil {
		return err
	}
	if err := s.history.helper.Apply(ctx, s.object, policy); err != nil {
		return err
	}
	return s.applyService(ctx)
}

func (s *switchSync) applyService(ctx context.Context) error {
	wanted, live := s.stack.Service(s.object.Status.ServiceVIP), &corev1.Service{}
	renamed := func(old client.Object) bool {
		return metav1.IsControlledBy(old, s.object) && old.GetName() != wanted.Name
	}
	if err := s.history.helper.Prune(ctx, &corev1.ServiceList{}, renamed, client.InNamespace(s.object.Namespace)); err != nil {
		return err
	}
	found, err := s.findOwn(ctx, wanted.Name, live)
	if err == nil && !found {
		live, err = s.createAtAddress(ctx, wanted)
	}
	if err != nil {
		return err
	}
	if err := s.history.helper.Apply(ctx, s.object, s.stack.Service(live.Spec.ClusterIP)); err != nil {
		return err
	}
	return s.takeAddress(ctx, live.Spec.ClusterIP)
}

// takeAddress checks the successors first, since another address replaces every process that has it on its command line.
func (s *switchSync) takeAddress(ctx context.Context, vip string) error {
	site := s.site()
	if site.VIP != vip && len(s.pods) > 0 {
		site.VIP = vip
		r := s.stack.Replacement(s.pods, site)
		if err := s.dryRun(ctx, s.stack.Pods(r.Successors, site)); err != nil {
			return err
		}
		if err := s.checkReplacement(ctx, s.stack, s.node, r); err != nil {
			return errors.Join(err, condition.Waiting(v1.ReasonStarting, "the processes stay as they are, though the Service now has address %s", vip))
		}
	}
	s.object.Status.ServiceVIP = vip
	return nil
}

// addressPauses is how long a switch waits for its address, in short intervals. The API server frees one a moment after its Service has gone.
const addressPauses = 10

// createAtAddress gives up the address only if it cannot be had, since the processes have it on their command lines.
func (s *switchSync) createAtAddress(ctx context.Context, service *corev1.Service) (*corev1.Service, error) {
	created, err := s.CreateService(ctx, s.object, service)
	if !apierrors.IsInvalid(err) || service.Spec.ClusterIP == "" {
		return created, err
	}
	if s.waitedFor("address") < addressPauses*s.settings.shortInterval() {
		return nil, condition.Waiting(v1.ReasonStarting, "Service %s waits for its address %s", service.Name, service.Spec.ClusterIP)
	}
	return s.CreateService(ctx, s.object, s.stack.Service(""))
}

// CreateService creates a Service that the Spp controls.
func (r *ReconcileSpp) CreateService(ctx context.Context, owner *v1.Spp, service *corev1.Service) (*corev1.Service, error) {
	if err := controllerutil.SetControllerReference(owner, service, r.client.Scheme()); err != nil {
		return nil, err
	}
	if err := r.client.Create(ctx, service); err != nil {
		return nil, fmt.Errorf("creating Service %s: %w", service.Name, err)
	}
	return service, nil
}

// findOwn reads an object that the Spp should control. The cache has only labelled ones, and may lag.
func (s *switchSync) findOwn(ctx context.Context, name string, into client.Object) (found bool, err error) {
	key := client.ObjectKey{Namespace: s.object.Namespace, Name: name}
	if err := s.client.Get(ctx, key, into); err == nil && metav1.IsControlledBy(into, s.object) {
		return true, nil
	}
	if err := s.server.Get(ctx, key, into); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return true, s.checkOwner(into)
}

func (s *switchSync) checkOwner(other client.Object) error {
	if metav1.IsControlledBy(other, s.object) {
		return nil
	}
	kind, err := s.client.GroupVersionKindFor(other)
	if err != nil {
		return err
	}
	if other.GetLabels()[spp.SwitchLabel] == s.object.Name && metav1.GetControllerOf(other) != nil {
		return condition.Waiting(v1.ReasonStarting, "%s %s of an earlier Spp of this name has yet to go", kind.Kind, other.GetName())
	}
	return condition.Blocked(v1.ReasonNameTaken, "%s %s exists and is not this Spp's; delete it, or choose another name", kind.Kind, other.GetName())
}
