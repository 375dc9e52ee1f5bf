package controllers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// reconcileDeadline ends work that hangs, early enough that the status can say so.
const reconcileDeadline = 2 * time.Minute

// settle is how long a controller lets the events of a busy kind pile up before it looks.
const settle = 100 * time.Millisecond

// apiServerEndpoints is the EndpointSlice of the kubernetes Service.
var apiServerEndpoints = client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}

// wakeFor reconciles the singleton called name, a delay after any event.
func wakeFor(name string, delay time.Duration) handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	wake := func(q queue) { q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKey{Name: name}}, delay) }
	return handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { wake(q) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { wake(q) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { wake(q) },
	}
}

// getLiving reads a cluster-scoped object. One that is being deleted counts as gone, so that we
// do not put back what the garbage collector removes.
func getLiving(ctx context.Context, cli client.Reader, name string, into client.Object) (found bool, err error) {
	err = cli.Get(ctx, client.ObjectKey{Name: name}, into)
	return err == nil && into.GetDeletionTimestamp() == nil, client.IgnoreNotFound(err)
}

// writeStatus patches the status if it changed, announces the news, and returns what deserves a retry.
func writeStatus(ctx context.Context, cli client.Client, recorder record.EventRecorder, before, after client.Object, conditions *condition.Set, outcome error) error {
	faults := condition.Faults(outcome)
	if equality.Semantic.DeepEqual(before, after) {
		return errors.Join(faults...)
	}
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	switch err := cli.Status().Patch(ctx, after, patch, client.FieldOwner(deployer.FieldOwner)); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err): // the newer state wakes us
	case err != nil:
		faults = append(faults, fmt.Errorf("writing status: %w", err))
	case recorder != nil:
		conditions.Announce(recorder, after)
	}
	return errors.Join(faults...)
}

// apiServerPorts are the ports that a network policy may see on traffic to the API server, before
// or after the Service's address is translated. It returns none if the endpoints are unknown.
func apiServerPorts(ctx context.Context, cli client.Reader, cluster platform.Cluster) ([]int32, error) {
	var slice discoveryv1.EndpointSlice
	if err := cli.Get(ctx, apiServerEndpoints, &slice); err != nil || len(slice.Ports) == 0 {
		return nil, client.IgnoreNotFound(err)
	}
	ports := []int32{443}
	if cluster.APIPort != 0 {
		ports = append(ports, cluster.APIPort)
	}
	for _, port := range slice.Ports {
		ports = append(ports, ptr.Deref(port.Port, 443))
	}
	return ports, nil
}

func reportVersion(conditions *condition.Set, minor uint) {
	tested := fmt.Sprintf("this release is tested with Kubernetes 1.%d to 1.%d", platform.OldestTestedMinor, platform.NewestTestedMinor)
	switch {
	case minor < platform.OldestTestedMinor:
		conditions.Warn(v1.ConditionVersionSupported, v1.ReasonUntestedVersion,
			fmt.Sprintf("%s; on 1.%d its scheduler runs without dynamic resource allocation", tested, minor))
	case minor > platform.NewestTestedMinor:
		conditions.Warn(v1.ConditionVersionSupported, v1.ReasonUntestedVersion,
			fmt.Sprintf("%s, and the cluster runs 1.%d; upgrade Nearside", tested, minor))
	default:
		conditions.Mark(v1.ConditionVersionSupported, true, "")
	}
}

func byName(a, b metav1.Object) int { return strings.Compare(a.GetName(), b.GetName()) }

func conditionsIf(found bool, conditions []metav1.Condition) []metav1.Condition {
	if !found {
		return nil
	}
	return conditions
}

// workloadKinds are what both the exporter and the scheduler are made of, or depend on.
func workloadKinds() []client.Object {
	return []client.Object{
		&corev1.ServiceAccount{}, &corev1.ConfigMap{}, &corev1.Service{}, &corev1.ResourceQuota{}, &networkingv1.NetworkPolicy{},
		&rbacv1.Role{}, &rbacv1.RoleBinding{}, &rbacv1.ClusterRole{}, &rbacv1.ClusterRoleBinding{},
		&discoveryv1.EndpointSlice{}, rivalKind(),
	}
}
