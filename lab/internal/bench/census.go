package bench

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// stage is how far a workload pod has come, by the API server.
type stage int

const (
	absent  stage = iota
	untried       // no scheduler has tried it
	waiting
	bound
	running
	leaving
	stages
)

func stageOf(pod *corev1.Pod) stage {
	switch {
	case pod == nil:
		return absent
	case pod.DeletionTimestamp != nil, podinfo.Ended(pod):
		return leaving
	case pod.Status.Phase == corev1.PodRunning:
		return running
	case pod.Spec.NodeName != "":
		return bound
	case len(pod.Status.Conditions) > 0:
		return waiting
	}
	return untried
}

// census follows the workload's pods.
type census struct {
	mu    sync.Mutex
	pods  map[string]*corev1.Pod
	total tally
}

// watchPods is the one watch that stands in for those of all the kubelets.
func (b *bed) watchPods(ctx context.Context) error {
	b.census.pods = map[string]*corev1.Pod{}
	changed := func(old, pod *corev1.Pod) {
		// The node gets its work first, so that whoever reads the census finds the node busy.
		switch {
		case pod == nil && old.Spec.NodeName != "":
			b.byName[old.Spec.NodeName].receive(podEvent{pod: old, removed: true})
		case pod != nil && pod.Spec.NodeName != "" && (old == nil || old.Spec.NodeName == "" || !old.DeletionTimestamp.Equal(pod.DeletionTimestamp)):
			b.byName[pod.Spec.NodeName].receive(podEvent{pod: pod})
		}
		b.census.record(old, pod)
	}
	informer := coreinformers.NewPodInformer(b.Clientset, workloadNamespace, 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { changed(nil, pod.(*corev1.Pod)) },
		UpdateFunc: func(old, pod any) { changed(old.(*corev1.Pod), pod.(*corev1.Pod)) },
		DeleteFunc: func(old any) {
			if tombstone, ok := old.(cache.DeletedFinalStateUnknown); ok {
				old = tombstone.Obj
			}
			changed(old.(*corev1.Pod), nil)
		},
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return err
}

func (c *census) record(old, pod *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pod == nil {
		c.total.in[stageOf(c.pods[old.Name])]--
		delete(c.pods, old.Name)
		return
	}
	if old == nil {
		c.total.created++
	}
	if (old == nil || old.Spec.NodeName == "") && pod.Spec.NodeName != "" && !isForeign(pod) {
		c.total.bindings, c.total.lastBinding = c.total.bindings+1, time.Now()
	}
	if stageOf(old) != running && stageOf(pod) == running {
		c.total.lastStart = time.Now()
	}
	c.total.in[stageOf(old)]--
	c.total.in[stageOf(pod)]++
	c.pods[pod.Name] = pod
}

// tally is the census's counts at one moment.
type tally struct {
	in [stages]int
	// created and bindings count since the start. Pods created with a node are no binding.
	created, bindings      int
	lastBinding, lastStart time.Time
}

func (c *census) tally() tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

func (c *census) size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pods)
}

func (c *census) names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.pods))
}

// get returns nil for a pod that is not there.
func (c *census) get(name string) *corev1.Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pods[name]
}

// at lists the pods at a stage, in no order.
func (c *census) at(s stage) (pods []*corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range c.pods {
		if stageOf(pod) == s {
			pods = append(pods, pod)
		}
	}
	return pods
}
