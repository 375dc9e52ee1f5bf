package server

import (
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

var scaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

// scaleFields returns nil for a kind that has no scale subresource.
func scaleFields(obj store.Object) (replicas **int32, current int32, selector *metav1.LabelSelector) {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return &obj.Spec.Replicas, obj.Status.Replicas, obj.Spec.Selector
	case *appsv1.ReplicaSet:
		return &obj.Spec.Replicas, obj.Status.Replicas, obj.Spec.Selector
	case *appsv1.StatefulSet:
		return &obj.Spec.Replicas, obj.Status.Replicas, obj.Spec.Selector
	}
	return nil, 0, nil
}

func scaleOf(obj store.Object) *autoscalingv1.Scale {
	replicas, current, selector := scaleFields(obj)
	scale := &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
			ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: ptr.Deref(*replicas, 1)},
		Status: autoscalingv1.ScaleStatus{Replicas: current},
	}
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil {
		scale.Status.Selector = parsed.String()
	}
	scale.SetGroupVersionKind(scaleKind)
	return scale
}

func (r *request) scale(verb string) error {
	obj, err := r.cluster.Store.Get(r.key)
	if err == nil && verb != "get" {
		obj, err = r.rescale(verb)
	}
	if err != nil {
		return err
	}
	return writeJSON(r.w, http.StatusOK, scaleOf(obj))
}

func (r *request) rescale(verb string) (store.Object, error) {
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	return r.cluster.Store.Update(r.key, r.mode(), func(live store.Object) (store.Object, error) {
		wanted := &autoscalingv1.Scale{}
		if verb == "patch" {
			err = r.patchInto(wanted, scaleOf(live), body)
		} else {
			err = r.decode(r.mediaType(), body, wanted)
		}
		if err != nil {
			return nil, err
		}
		if count := wanted.Spec.Replicas; count < 0 {
			fault := field.Invalid(field.NewPath("spec", "replicas"), count, "want 0 or more")
			return nil, apierrors.NewInvalid(scaleKind.GroupKind(), r.key.Name, field.ErrorList{fault})
		}
		next := live.DeepCopyObject().(store.Object)
		replicas, _, _ := scaleFields(next)
		*replicas = &wanted.Spec.Replicas
		next.SetResourceVersion(wanted.ResourceVersion)
		return r.track(live, next)
	})
}
