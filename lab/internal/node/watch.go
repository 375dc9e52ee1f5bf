package node

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// startKubelet starts what runs for as long as the kubelet does. The caller holds n.lifecycle.
func (n *Node) startKubelet(ctx context.Context) error {
	stopServing, err := n.Kubelet.Serve()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	servePlugins, err := n.servePlugins(ctx)
	if err != nil {
		cancel()
		stopServing()
		return err
	}
	var loops sync.WaitGroup
	loops.Go(servePlugins)
	n.stopKubelet = func() {
		cancel()
		stopServing()
		loops.Wait()
	}
	n.markUp()

	bound := cache.NewListWatchFromClient(n.client.CoreV1().RESTClient(), "pods", corev1.NamespaceAll, fields.OneTermEqualSelector("spec.nodeName", n.Name))
	source := &podSource{node: n, admit: func(pod *corev1.Pod) { n.admit(ctx, pod, pod) }}
	loops.Go(func() { cache.NewNamedReflector(n.Name, bound, &corev1.Pod{}, source, 0).RunWithContext(ctx) })
	loops.Go(func() {
		for period := max(n.Kubelet.Config().CPUManagerReconcilePeriod.Duration, time.Second); guard.Sleep(ctx, period); {
			n.Kubelet.Sweep()
		}
	})
	return nil
}

// podSource hands the node its pods in the order of the watch, which is the order of admission.
type podSource struct {
	node  *Node
	admit func(*corev1.Pod)
}

func (s *podSource) Add(object any) error { return s.Update(object) }

func (s *podSource) Update(object any) error {
	if pod, ok := object.(*corev1.Pod); ok {
		if w := s.node.worker(kubeletUID(pod)); w != nil {
			w.observe(pod)
		} else if !kubelettypes.IsMirrorPod(pod) {
			s.admit(pod)
		}
	}
	return nil
}

func (s *podSource) Delete(object any) error {
	// A static pod outlives its mirror.
	if pod, ok := object.(*corev1.Pod); ok && !kubelettypes.IsMirrorPod(pod) {
		s.node.forget(pod.UID)
	}
	return nil
}

// Replace takes a whole list. Like the kubelet, it handles removals first and then admits by age.
func (s *podSource) Replace(objects []any, _ string) error {
	var pods []*corev1.Pod
	listed := sets.New[types.UID]()
	for _, object := range objects {
		if pod, ok := object.(*corev1.Pod); ok {
			pods = append(pods, pod)
			listed.Insert(pod.UID)
		}
	}
	for _, w := range s.node.allWorkers() {
		if !listed.Has(w.pod.UID) && !w.static {
			s.node.forget(w.pod.UID)
		}
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, pod := range pods {
		if err := s.Update(pod); err != nil {
			return err
		}
	}
	return nil
}

func (*podSource) Resync() error { return nil }

// admit judges a new pod and gives it a worker. Its status goes to object, which
// is the pod itself or a static pod's mirror.
func (n *Node) admit(ctx context.Context, pod, object *corev1.Pod) {
	w := newWorker(n, pod, object)
	if !podutil.IsPodTerminal(pod) {
		verdict := n.Kubelet.AdmitOn(n.objectFor(ctx, pod), pod)
		if failure := n.Kubelet.Failure(); failure != nil {
			n.running.Go(func() { n.crash(ctx, pod, failure) })
			return
		}
		if verdict.Admit {
			w.admitted = true
		} else {
			w.finish(refusal(verdict))
		}
	}
	// Workers carry on through a restart of the kubelet, as containers do.
	ctx, w.abandon = context.WithCancel(context.WithoutCancel(ctx))
	n.mu.Lock()
	defer n.mu.Unlock()
	n.workers[pod.UID] = w
	n.running.Go(func() { w.run(ctx) })
}

func refusal(verdict managers.Verdict) outcome {
	return outcome{phase: corev1.PodFailed, reason: verdict.Reason, message: "Pod was rejected: " + verdict.Message}
}

func (n *Node) fail(refused map[types.UID]managers.Verdict) {
	for uid, verdict := range refused {
		if w := n.worker(uid); w != nil {
			w.finish(refusal(verdict))
		}
	}
}

// forget frees a deleted pod's resources at once, even if its containers still run.
func (n *Node) forget(uid types.UID) {
	n.Kubelet.Forget(uid)
	n.mu.Lock()
	defer n.mu.Unlock()
	if w := n.workers[uid]; w != nil {
		w.abandon()
		delete(n.workers, uid)
	}
}

func (n *Node) worker(uid types.UID) *worker {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.workers[uid]
}

func (n *Node) allWorkers() []*worker {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.workers))
}
