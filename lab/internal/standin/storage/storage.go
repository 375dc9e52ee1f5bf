// Package storage gives the disks module something to act on. Kubernetes' own controllers bind and
// protect the claims. The provider and the kubelets are stand-ins: a volume is a few numbers, and a pod runs nothing.
package storage

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

// StartControllers runs the controllers of kube-controller-manager that bind and protect claims, which a lab leaves out.
func StartControllers(ctx context.Context, kubeconfig, log string) (*process.Process, error) {
	path, err := assets.Kubernetes(ctx, assets.ControllerManager, io.Discard)
	if err != nil {
		return nil, err
	}
	return process.Start(process.Spec{Path: path, Log: log, Args: []string{
		"--kubeconfig=" + kubeconfig, "--controllers=persistentvolume-binder,pvc-protection,pv-protection",
		"--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000", "--pvclaimbinder-sync-period=2s",
	}})
}

// StandIn is the provider and its nodes.
type StandIn struct {
	cluster *controlplane.ControlPlane
	claims  corelisters.PersistentVolumeClaimLister
	pods    cache.Indexer
	stop    context.CancelFunc

	mu      sync.Mutex
	volumes map[types.UID]*Volume
	nodes   map[string]*Node
	// allowed remembers the verdict on each token, as a kubelet does for a while.
	allowed map[string]string
}

const byNode = "node"

// Start returns a stand-in without nodes. The context bounds only the start.
func Start(ctx context.Context, cluster *controlplane.ControlPlane) (*StandIn, error) {
	factory := informers.NewSharedInformerFactory(cluster.Clientset, 0)
	claims, pods := factory.Core().V1().PersistentVolumeClaims(), factory.Core().V1().Pods().Informer()
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &StandIn{
		cluster: cluster, claims: claims.Lister(), pods: pods.GetIndexer(), stop: stop,
		volumes: map[types.UID]*Volume{}, nodes: map[string]*Node{}, allowed: map[string]string{},
	}
	err := errors.Join(follow(running, claims.Informer(), s.provide), follow(running, pods, s.run),
		pods.AddIndexers(cache.Indexers{byNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil }}))
	factory.Start(running.Done())
	factory.WaitForCacheSync(ctx.Done())
	return s, err
}

// Stop ends the provider and every node. Their API objects stay.
func (s *StandIn) Stop() {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.nodes {
		n.stopServer()
	}
}

// errLater asks for an object to be looked at again.
var errLater = errors.New("not yet")

// follow calls act with a copy of each object that changes, and again until it returns nil.
func follow[T interface{ DeepCopy() T }](ctx context.Context, informer cache.SharedIndexInformer, act func(context.Context, T) error) error {
	queue := workqueue.NewTypedDelayingQueue[string]()
	context.AfterFunc(ctx, queue.ShutDown)
	for range 4 {
		go func() {
			for key, done := queue.Get(); !done; key, done = queue.Get() {
				if object, found, _ := informer.GetStore().GetByKey(key); found && act(ctx, object.(T).DeepCopy()) != nil {
					queue.AddAfter(key, 100*time.Millisecond)
				}
				queue.Done(key)
			}
		}()
	}
	add := func(object any) {
		if key, err := cache.MetaNamespaceKeyFunc(object); err == nil {
			queue.Add(key)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: add, UpdateFunc: func(_, object any) { add(object) }})
	return err
}
