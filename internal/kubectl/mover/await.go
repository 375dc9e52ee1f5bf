package mover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	pollInterval = 250 * time.Millisecond
	// patience is how long a replacement that was sure of another node may find none. The cordon keeps it from its old one.
	patience = 30 * time.Second
)

// replacement is how to know the pod that comes for an evicted one.
type replacement struct {
	move answer.Move
	// owner is matched by kind and name, since a virtual machine that is restarted gets a new instance.
	owner *metav1.OwnerReference
	// known are the namespace's pods before the eviction.
	known sets.Set[types.UID]
	// seen is the replacement, once there is one.
	seen types.UID
	// position is among the run's evictions.
	position int
}

// expectReplacement returns nil if the pod has gone, or has lost its controller.
func (r *run) expectReplacement(ctx context.Context, move answer.Move) (*replacement, error) {
	pods, err := r.list(ctx, move.Pod.Namespace)
	if err != nil {
		return nil, err
	}
	next := &replacement{move: move, known: sets.New[types.UID]()}
	for i := range pods {
		next.known.Insert(pods[i].UID)
		if pods[i].UID == move.UID && pods[i].DeletionTimestamp == nil {
			next.owner = metav1.GetControllerOf(&pods[i])
		}
	}
	if next.owner == nil {
		return nil, nil
	}
	return next, nil
}

// among returns the replacement, if there is one yet, and whether the evicted pod has ended.
func (n *replacement) among(pods []corev1.Pod) (found *corev1.Pod, ended bool) {
	ended = true
	for i := range pods {
		pod := &pods[i]
		owner := metav1.GetControllerOfNoCopy(pod)
		switch {
		case pod.UID == n.move.UID:
			ended = podinfo.Ended(pod)
		case n.known.Has(pod.UID), pod.DeletionTimestamp != nil, owner == nil:
		case owner.Kind == n.owner.Kind && owner.Name == n.owner.Name && (found == nil || pod.UID == n.seen):
			found = pod
		}
	}
	return found, ended
}

// awaitReplacement waits until the evicted pod has ended and its replacement is ready. With mayWait,
// it is enough that the scheduler has found no node for the replacement, which is then returned.
func (r *run) awaitReplacement(ctx context.Context, next *replacement, mayWait bool) (waiting *corev1.Pod, err error) {
	record, stuckSince := &r.result.Evicted[next.position], time.Time{}
	err = r.poll(ctx, next.move.Pod.Namespace, func(pods []corev1.Pod) (string, error) {
		pod, ended := next.among(pods)
		if pod != nil {
			next.seen, record.Replacement = pod.UID, pod.Name
		}
		switch {
		case !ended:
			return fmt.Sprintf("pod %s has not ended", next.move.Pod), nil
		case pod == nil:
			return fmt.Sprintf("%s %s has made no replacement for %s", next.owner.Kind, next.owner.Name, next.move.Pod), nil
		case podinfo.Ended(pod):
			return "", stop("the replacement " + describe(pod))
		case podinfo.IsReady(pod):
			record.Node = pod.Spec.NodeName
			r.Say(fmt.Sprintf("Its replacement %s is ready on %s.", pod.Name, pod.Spec.NodeName))
			return "", nil
		case isUnschedulable(pod) && mayWait:
			waiting = pod
			r.Say(fmt.Sprintf("Its replacement %s waits for the cordon to end.", pod.Name))
			return "", nil
		case isUnschedulable(pod):
			stuckSince = cmp.Or(stuckSince, r.Now())
			if next.move.To != next.move.From && r.Now().Sub(stuckSince) > patience {
				return "", stop("the replacement " + describe(pod))
			}
		}
		return "the replacement " + describe(pod), nil
	})
	return waiting, err
}

// awaitWanted waits until the subjects' pods that were waiting have started.
func (r *run) awaitWanted(ctx context.Context) error {
	for len(r.wanted) > 0 {
		namespace := r.wanted[0].Namespace
		err := r.poll(ctx, namespace, func(pods []corev1.Pod) (string, error) {
			for len(r.wanted) > 0 && r.wanted[0].Namespace == namespace {
				wanted := r.wanted[0]
				i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.UID == wanted.UID })
				switch {
				case i < 0:
					r.Say(fmt.Sprintf("Pod %s/%s has been deleted.", namespace, wanted.Name))
				case pods[i].Status.Phase == corev1.PodFailed:
					return "", stop("pod " + describe(&pods[i]))
				case pods[i].Status.Phase == corev1.PodPending:
					return "pod " + describe(&pods[i]), nil
				default:
					r.Say(fmt.Sprintf("Pod %s/%s has started on %s.", namespace, wanted.Name, pods[i].Spec.NodeName))
				}
				r.wanted = r.wanted[1:]
			}
			return "", nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// poll shows look the namespace's pods until it says that nothing is lacking. It rests longer where they take long to read.
func (r *run) poll(ctx context.Context, namespace string, look func([]corev1.Pod) (lacking string, err error)) error {
	deadline := r.Now().Add(r.Timeout)
	for {
		start := r.Now()
		pods, err := r.list(ctx, namespace)
		if err != nil {
			return err
		}
		lacking, err := look(pods)
		if err != nil || lacking == "" {
			return err
		}
		if r.Now().After(deadline) {
			return stop(fmt.Sprintf("after %v, %s", r.Timeout, lacking))
		}
		if !guard.Sleep(ctx, max(pollInterval, 4*r.Now().Sub(start))) {
			return ctx.Err()
		}
	}
}

func (r *run) list(ctx context.Context, namespace string) ([]corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, max(r.Timeout, time.Minute))
	defer cancel()
	list, err := r.Core.Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of namespace %s: %w", namespace, err)
	}
	return list.Items, nil
}

func isUnschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && podinfo.Condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

// describe says what keeps a pod from being ready.
func describe(pod *corev1.Pod) string {
	name := pod.Namespace + "/" + pod.Name
	switch {
	case podinfo.Ended(pod):
		return fmt.Sprintf("%s has ended on %s (%s)", name, pod.Spec.NodeName, cmp.Or(pod.Status.Reason, string(pod.Status.Phase)))
	case pod.Spec.NodeName == "":
		return fmt.Sprintf("%s has no node; `kubectl numa explain %[1]s` says why", name)
	}
	return fmt.Sprintf("%s is not ready on %s", name, pod.Spec.NodeName)
}
