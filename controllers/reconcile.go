package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// defaultDeadline ends work that hangs, early enough that the status can say so.
const defaultDeadline = 2 * time.Minute

// reconciliation is what the reconcilers of the two NUMA resources have in common.
type reconciliation struct {
	client    client.Client
	recorder  record.EventRecorder
	namespace string
	cluster   platform.Cluster
	deadline  time.Duration

	// resource has been read, and conditions points into its status.
	resource   client.Object
	conditions *[]metav1.Condition
	// informing are the types of its conditions beyond the four states.
	informing []string
	// refusal, if set, is the spec's own reason to leave the cluster as it is.
	refusal error
	// converge also returns when to look again, if its outcome can change with no event.
	converge func(context.Context, *condition.Set) (time.Duration, error)
}

// run brings the cluster in line with the resource, and writes its status once.
func (r reconciliation) run(ctx context.Context) (ctrl.Result, error) {
	previous := *r.conditions
	if v1.PauseReconciliation.On(r.resource.GetAnnotations()) {
		condition.Export(r.resource, previous)
		return ctrl.Result{}, nil
	}
	before, _ := r.resource.DeepCopyObject().(client.Object)
	conditions := condition.NewSet(previous, r.resource.GetGeneration(), r.informing...)
	reportVersion(conditions, r.cluster.Minor)
	retry, outcome := r.work(ctx, conditions)
	markTakeover(conditions, outcome)
	*r.conditions = conditions.Conclude(outcome)
	if alreadyYielded(previous, *r.conditions) {
		condition.Export(r.resource, *r.conditions)
		return ctrl.Result{RequeueAfter: retry}, nil
	}
	// If the resource has changed meanwhile, its watch wakes us.
	_, err := conditions.Write(ctx, r.client, r.recorder, before, r.resource)
	if faults := errors.Join(append(condition.Faults(outcome), err)...); faults != nil {
		return ctrl.Result{}, faults
	}
	return ctrl.Result{RequeueAfter: retry}, nil
}

func (r reconciliation) work(ctx context.Context, conditions *condition.Set) (time.Duration, error) {
	if r.refusal != nil {
		return 0, r.refusal
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.deadline, defaultDeadline))
	defer cancel()
	if left, err := yieldToRival(ctx, r.client, r.namespace); err != nil {
		return left, err
	}
	return r.converge(ctx, conditions)
}

// getResource reads one of our two resources, and takes one that is gone out of the metric.
func getResource(ctx context.Context, cli client.Reader, name string, into client.Object) (found bool, err error) {
	found, err = getLiving(ctx, cli, name, into)
	if !found && err == nil {
		condition.Unexport(into, client.ObjectKey{Name: name})
	}
	return found, err
}

// getLiving reads a cluster-scoped object. One that is being deleted counts as gone, so that we
// do not put back what the garbage collector removes.
func getLiving(ctx context.Context, cli client.Reader, name string, into client.Object) (found bool, err error) {
	err = cli.Get(ctx, client.ObjectKey{Name: name}, into)
	return err == nil && into.GetDeletionTimestamp() == nil, client.IgnoreNotFound(err)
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
