// Package eviction evicts a pod through the Eviction API, for the scheduler and for the kubectl plugin.
package eviction

import (
	"context"
	"errors"
	"fmt"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// ErrRefused is in the error of an eviction that a disruption budget forbids.
var ErrRefused = errors.New("the API server refuses to evict")

// migrating is in KubeVirt's refusal of an eviction that it has turned into a live migration.
const migrating = "Eviction triggered evacuation"

// Of returns the request that evicts a pod, and no later one of that name.
func Of(name string, uid types.UID) *policyv1.Eviction {
	return &policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Name: name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(uid))},
	}
}

// Post takes a client of the core API. It returns false if the pod has gone or changed.
func Post(ctx context.Context, core rest.Interface, pod metav1.Object, dryRun bool) (bool, error) {
	body := Of(pod.GetName(), pod.GetUID())
	// The client would repeat a refused eviction by itself, long after the check that allowed it.
	request := core.Post().Namespace(pod.GetNamespace()).Resource("pods").Name(pod.GetName()).SubResource("eviction").MaxRetries(0)
	if dryRun {
		// Admission webhooks see only the parameter.
		body.DeleteOptions.DryRun = []string{metav1.DryRunAll}
		request.Param("dryRun", metav1.DryRunAll)
	}
	err := request.Body(body).Do(ctx).Error()
	var status *apierrors.StatusError
	switch {
	case err == nil, apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), migrating):
		return true, nil
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return false, nil
	case errors.As(err, &status) && (apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err)):
		return false, fmt.Errorf("%w %s/%s: %s", ErrRefused, pod.GetNamespace(), pod.GetName(), reasonOf(&status.ErrStatus))
	}
	return false, fmt.Errorf("evicting %s/%s: %w", pod.GetNamespace(), pod.GetName(), err)
}

// reasonOf prefers the cause that names the budget.
func reasonOf(status *metav1.Status) string {
	message := status.Message
	if status.Details != nil && len(status.Details.Causes) > 0 {
		message = status.Details.Causes[0].Message
	}
	return strings.TrimSuffix(message, ".")
}
