package node

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

// Annotations that script a lab pod. Each holds a duration, such as 5s.
const (
	// RunFor makes the pod succeed after that long.
	RunFor = "lab.nearside.dev/run-for"
	// StopIn makes a deleted pod take that long to stop, within its grace period.
	StopIn = "lab.nearside.dev/stop-in"
)

// MissingTag ends the name of an image that a lab node cannot pull.
const MissingTag = ":missing"

const retryPeriod = time.Second

// outcome is how a pod ends.
type outcome struct {
	phase           corev1.PodPhase
	reason, message string
}

// worker takes one pod from admission to deletion.
type worker struct {
	node *Node
	// pod is what the kubelet admitted.
	pod        *corev1.Pod
	static     bool
	admitted   bool
	address    string
	dir        string
	containers []*container
	volumes    volumes
	// abandon ends the worker without a word to the API server.
	abandon func()
	wake    chan struct{}

	// mu guards what follows, and the containers' state.
	mu sync.Mutex
	// object is the latest API object, and nil until a static pod has a mirror.
	object *corev1.Pod
	// ending is the outcome that was asked for first. It shows once stopped is set.
	ending     *outcome
	stopped    bool
	startTime  metav1.Time
	conditions map[corev1.PodConditionType]corev1.PodCondition
}

func newWorker(n *Node, pod, object *corev1.Pod) *worker {
	w := &worker{
		node: n, pod: pod, static: object == nil, object: object, address: n.cluster.NewAddress(),
		dir:  filepath.Join(n.Kubelet.Dir(), "pods", string(pod.UID)),
		wake: make(chan struct{}, 1), startTime: now(), conditions: map[corev1.PodConditionType]corev1.PodCondition{},
	}
	w.volumes.worker, w.volumes.tokens = w, map[corev1.ServiceAccountTokenProjection]token{}
	w.volumes.annotated = make(chan struct{}, 1)
	for i := range pod.Spec.InitContainers {
		w.containers = append(w.containers, newContainer(w, &pod.Spec.InitContainers[i], true))
	}
	for i := range pod.Spec.Containers {
		w.containers = append(w.containers, newContainer(w, &pod.Spec.Containers[i], false))
	}
	return w
}

// now has the API's resolution, so that a status compares equal to its stored copy.
func now() metav1.Time { return metav1.Now().Rfc3339Copy() }

// change alters the worker's state and has the status written.
func (w *worker) change(apply func()) {
	w.mu.Lock()
	apply()
	w.mu.Unlock()
	signal(w.wake)
}

func (w *worker) observe(object *corev1.Pod) {
	before := w.latest()
	w.change(func() { w.object = object })
	if !maps.Equal(before.Annotations, object.Annotations) {
		signal(w.volumes.annotated)
	}
}

// latest returns the pod as the kubelet last saw it.
func (w *worker) latest() *corev1.Pod {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.static {
		return w.pod
	}
	return w.object
}

// finish asks the pod to end.
func (w *worker) finish(o outcome) {
	w.change(func() {
		if w.ending == nil {
			w.ending = &o
		}
	})
}

// grace returns how long a pod that is being deleted may take to stop.
func (w *worker) grace() (period time.Duration, deleting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.static || w.object.DeletionTimestamp == nil {
		return 0, false
	}
	return time.Duration(ptr.Deref(w.object.DeletionGracePeriodSeconds, 0)) * time.Second, true
}

func (w *worker) deleting() bool {
	_, deleting := w.grace()
	return deleting
}

func (w *worker) mustStop() bool {
	w.mu.Lock()
	ending := w.ending != nil
	w.mu.Unlock()
	return ending || w.deleting()
}

func (w *worker) run(ctx context.Context) {
	if w.admitted {
		w.live(ctx)
	}
	// The terminal phase is withheld until the resources are free.
	if w.node.up.wait(ctx) != nil {
		return
	}
	w.node.Kubelet.End(w.pod.UID)
	w.change(func() { w.stopped = true })
	w.recordFailure(ctx)
	w.publishUntil(ctx, w.deleting)
	for w.remove(ctx) != nil && guard.Sleep(ctx, retryPeriod) {
	}
}

// live runs the containers until the pod has to end, and then stops them.
func (w *worker) live(ctx context.Context) {
	defer os.RemoveAll(w.dir) // what stays goes with the node
	runFor, stopIn := w.duration(RunFor), w.duration(StopIn)
	if w.mustStop() {
		w.finish(outcome{phase: corev1.PodFailed})
		return
	}
	if _, timed := w.pod.Annotations[RunFor]; timed {
		defer time.AfterFunc(runFor, func() { w.finish(outcome{phase: corev1.PodSucceeded}) }).Stop()
	}
	running, stop := context.WithCancel(ctx)
	var supervisors sync.WaitGroup
	w.startContainers(running, &supervisors)
	w.publishUntil(ctx, w.mustStop)
	if grace, deleting := w.grace(); deleting {
		guard.Sleep(ctx, min(stopIn, grace))
	}
	stop()
	supervisors.Wait()
	w.finish(outcome{phase: corev1.PodSucceeded})
}

// duration reads an annotation. A bad one fails the pod, which says why.
func (w *worker) duration(annotation string) time.Duration {
	text, set := w.pod.Annotations[annotation]
	d, err := time.ParseDuration(text)
	if set && (err != nil || d < 0) {
		w.finish(outcome{corev1.PodFailed, "InvalidAnnotation", fmt.Sprintf("%s: want a duration such as 5s, found %.60q", annotation, text)})
	}
	return d
}

func (w *worker) startContainers(ctx context.Context, supervisors *sync.WaitGroup) {
	if slices.ContainsFunc(w.containers, func(c *container) bool { return c.program != "" }) {
		supervisors.Go(func() { w.volumes.keepFresh(ctx) })
	}
	w.startInOrder(ctx, supervisors, w.containers)
}

func (w *worker) startInOrder(ctx context.Context, supervisors *sync.WaitGroup, containers []*container) {
	for i, c := range containers {
		if strings.HasSuffix(c.spec.Image, MissingTag) {
			c.setWaiting("ErrImagePull", fmt.Sprintf("failed to pull image %q: not found", c.spec.Image))
			return
		}
		if err := w.node.Kubelet.StartContainer(w.pod.UID, c.spec.Name); err != nil {
			c.setWaiting("CreateContainerError", err.Error())
			return
		}
		switch {
		case c.runsOnce() && slices.Contains(Programs, c.program):
			supervisors.Go(func() {
				if c.supervise(ctx) {
					w.startInOrder(ctx, supervisors, containers[i+1:])
				}
			})
			return
		case c.runsOnce():
			c.setRunning(true)
			c.setTerminated(0, "")
		case c.program == "":
			c.setRunning(true)
		default:
			supervisors.Go(func() { c.supervise(ctx) })
		}
	}
}

// publishUntil keeps the pod's status up to date until done holds or the context ends.
func (w *worker) publishUntil(ctx context.Context, done func() bool) {
	for w.node.up.wait(ctx) == nil {
		var retry <-chan time.Time
		if err := w.publish(ctx); err != nil {
			retry = time.After(retryPeriod)
		}
		if done() {
			return
		}
		select {
		case <-w.wake:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// remove completes a graceful deletion.
func (w *worker) remove(ctx context.Context) error {
	// Whatever keeps the pod, such as a Job's finalizer, must get to see its last phase.
	if err := w.publish(ctx); err != nil {
		return err
	}
	options := metav1.NewDeleteOptions(0)
	options.Preconditions = metav1.NewUIDPreconditions(string(w.pod.UID))
	err := w.node.client.CoreV1().Pods(w.pod.Namespace).Delete(ctx, w.pod.Name, *options)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// recordFailure adds the event with which a kubelet announces a refusal.
func (w *worker) recordFailure(ctx context.Context) {
	w.mu.Lock()
	ending := w.ending
	w.mu.Unlock()
	if ending == nil || ending.reason == "" {
		return
	}
	// Events are best effort, and the status says the same.
	_, _ = w.node.client.CoreV1().Events(w.pod.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: w.pod.Name + "."},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: w.pod.Namespace, Name: w.pod.Name, UID: w.pod.UID},
		Type:           corev1.EventTypeWarning, Reason: ending.reason, Message: ending.message,
		Source: corev1.EventSource{Component: "kubelet", Host: w.node.Name}, Count: 1, FirstTimestamp: now(), LastTimestamp: now(),
	}, metav1.CreateOptions{})
}
