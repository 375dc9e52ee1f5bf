package autoscaling

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/host"
)

const (
	// maxNodeWrites keeps a round short while thousands of nodes get their first marks.
	maxNodeWrites = 200
	// cachePause and cacheTimeout are for the wait until the cache shows a round's writes.
	cachePause, cacheTimeout = 20 * time.Millisecond, 5 * time.Second
)

// writer carries out one plan. One object's failure holds up no other.
type writer struct {
	*reconciler
	// incomplete is set once a node's change has been left to the next round.
	incomplete bool
	nodeWrites int
	// lastNode and lastPod are the last that were written. Each watch is in order, so they stand for all.
	lastNode, lastPod client.Object
	firstErr          error
}

func (w *writer) write(ctx context.Context, plan *autoscaling.Plan) error {
	for _, pod := range plan.Delete {
		err := w.client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			w.fail(fmt.Errorf("deleting placeholder pod %s: %w", pod.Name, err))
		}
	}
	// A placeholder beside the one that it replaces would bring a second node.
	if w.firstErr == nil && len(plan.Create) > 0 {
		w.create(ctx, plan.Create)
	}
	w.changeNodes(ctx, plan.Mark)
	if !w.incomplete {
		w.changeNodes(ctx, plan.Release)
	}
	// The timeout is for an object that has gone meanwhile.
	_ = wait.PollUntilContextTimeout(ctx, cachePause, cacheTimeout, true, func(ctx context.Context) (bool, error) {
		return (w.lastNode == nil || w.objects.shows(ctx, w.lastNode)) && (w.lastPod == nil || w.objects.shows(ctx, w.lastPod)), nil
	})
	return w.firstErr
}

func (w *writer) fail(err error) { w.firstErr = cmp.Or(w.firstErr, err) }

func (w *writer) create(ctx context.Context, pods []*corev1.Pod) {
	objects := make([]client.Object, len(pods))
	for i, pod := range pods {
		objects[i] = pod
	}
	if err := host.Own(ctx, w.objects.server, thisModule, objects...); err != nil {
		w.fail(fmt.Errorf("reading the module's binding: %w", err))
		return
	}
	for _, pod := range pods {
		if err := w.client.Create(ctx, pod); client.IgnoreAlreadyExists(err) != nil {
			w.fail(fmt.Errorf("creating a placeholder for pod %s: %w", pod.Annotations[autoscaling.ForAnnotation], err))
			continue
		}
		w.lastPod = pod
	}
}

func (w *writer) changeNodes(ctx context.Context, changes []autoscaling.NodeChange) {
	for _, change := range changes {
		if w.nodeWrites == maxNodeWrites {
			w.incomplete = true
			return
		}
		w.nodeWrites++
		err := changeNode(ctx, w.client, change)
		switch {
		case err == nil:
			w.lastNode = change.Before
		case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
			w.fail(fmt.Errorf("marking node %s: %w", change.Before.Name, err))
		}
		w.incomplete = w.incomplete || err != nil
		if err == nil && change.Reason != "" {
			w.recorder.Event(change.Before, corev1.EventTypeNormal, change.Reason, change.Message)
		}
	}
}

func changeNode(ctx context.Context, c client.Client, change autoscaling.NodeChange) error {
	patch, err := change.Patch()
	if err != nil {
		return err
	}
	return c.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: change.Before.Name}}, client.RawPatch(types.MergePatchType, patch))
}
