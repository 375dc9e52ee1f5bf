package server

import (
	"cmp"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
	"github.com/nearside-operator/nearside/internal/numa"
)

func (r *request) evict() error {
	var eviction policyv1.Eviction
	if err := r.decodeBody(&eviction); err != nil {
		return err
	}
	options := *cmp.Or(eviction.DeleteOptions, &metav1.DeleteOptions{})
	options.DryRun = append(options.DryRun, r.URL.Query()["dryRun"]...)
	if err := r.cluster.Evict(r.key, options); err != nil {
		return err
	}
	return writeJSON(r.w, http.StatusCreated, success(http.StatusCreated))
}

func (r *request) bind() error {
	var binding corev1.Binding
	if err := r.decodeBody(&binding); err != nil {
		return err
	}
	if binding.Target.Name == "" {
		return apierrors.NewBadRequest("a binding needs the name of a node in target.name")
	}
	_, err := r.cluster.Store.Update(r.key, r.mode(), func(obj store.Object) (store.Object, error) {
		pod := obj.(*corev1.Pod)
		if pod.Spec.NodeName != "" {
			return nil, apierrors.NewConflict(r.key.Kind.GroupResource(), pod.Name, fmt.Errorf("it is bound to node %s", pod.Spec.NodeName))
		}
		pod.UID, pod.Spec.NodeName = cmp.Or(binding.UID, pod.UID), binding.Target.Name // the store refuses another UID
		return pod, nil
	})
	if err != nil {
		return err
	}
	return writeJSON(r.w, http.StatusCreated, success(http.StatusCreated))
}

// checkPodUpdate refuses, as a real API server does, the changes that would make a node's report wrong.
func checkPodUpdate(next, live store.Object) error {
	was, isPod := live.(*corev1.Pod)
	if !isPod || was.Spec.NodeName == "" {
		return nil
	}
	is := next.(*corev1.Pod)
	if is.Spec.NodeName == was.Spec.NodeName && numa.NewPod(is).Unconstrained().Signature() == numa.NewPod(was).Unconstrained().Signature() {
		return nil
	}
	return apierrors.NewInvalid(store.Pods.GroupKind(), was.Name, field.ErrorList{
		field.Forbidden(field.NewPath("spec"), "a bound pod keeps its node and its resources; delete it, and create it again"),
	})
}
