package allocator

import (
	"context"
	"errors"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"

	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
)

var errMoved = errors.New("this build's DynamicResources plugin keeps no field named allocator in its state; " +
	"adapt allocator.Intercept to this version of Kubernetes")

// Intercept has the stock plugin's Filter allocate through the [zoned.Attempt] in its context, if there is one. Call it after that plugin's PreFilter.
//
// The plugin offers no hook here, so this replaces a private field of its state. Its listers would not do: they are asked once for
// all nodes and requests, but zones differ by container, and by the victims that preemption tries.
func Intercept(state fwk.CycleState) error {
	data, err := state.Read(dynamicresources.Name)
	if err != nil {
		return errMoved
	}
	fields := reflect.Indirect(reflect.ValueOf(data))
	if fields.Kind() != reflect.Struct || !fields.CanAddr() {
		return errMoved
	}
	field := fields.FieldByName("allocator")
	if !field.IsValid() || field.Type() != reflect.TypeFor[structured.Allocator]() {
		return errMoved
	}
	// There is none if all claims are allocated already.
	if stock := (*structured.Allocator)(field.Addr().UnsafePointer()); *stock != nil {
		*stock = interceptor{*stock}
	}
	return nil
}

// Check fails if [Intercept] would fail for every pod. The plugin writes its state even for a pod without claims.
func Check(ctx context.Context, stock fwk.PreFilterPlugin) error {
	state := framework.NewCycleState()
	stock.PreFilter(ctx, state, &corev1.Pod{}, nil)
	return Intercept(state)
}

type attemptKey struct{}

// Context returns the context for the stock plugin's Filter.
func Context(ctx context.Context, a *zoned.Attempt) context.Context {
	return context.WithValue(ctx, attemptKey{}, a)
}

type interceptor struct{ stock structured.Allocator }

// Allocate implements structured.Allocator.
func (i interceptor) Allocate(ctx context.Context, node *corev1.Node, claims []*resourcev1.ResourceClaim) ([]resourcev1.AllocationResult, error) {
	attempt, found := ctx.Value(attemptKey{}).(*zoned.Attempt)
	if !found {
		return i.stock.Allocate(ctx, node, claims)
	}
	return attempt.Allocate(ctx, i.stock, node, claims)
}
