package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// Cloud stands in for the machines behind an autoscaler whose provider only creates and deletes Node objects.
type Cloud struct {
	// Types has a group for each value of the label node.kubernetes.io/instance-type, under that name.
	Types fleet.Fleet
	// Boot is how long a new Node stays without a kubelet, and so not Ready.
	Boot time.Duration

	lab     *Lab
	mu      sync.Mutex
	ordered []string
}

// Adopt gives each new Node that has a provider ID a kubelet of its type, and stops that when the Node is deleted.
// Call stop before the lab's own Stop. A failure shows in the lab's Failed.
func (l *Lab) Adopt(ctx context.Context, cloud *Cloud) (stop func()) {
	cloud.lab = l
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(l.Clientset.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
		ObjectType:    &corev1.Node{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { cloud.report(ctx, cloud.start(ctx, object.(*corev1.Node))) },
			DeleteFunc: func(object any) { cloud.report(ctx, cloud.remove(ctx, object)) },
		},
	})
	running.Go(func() { informer.RunWithContext(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// Ordered lists the type of every machine that has been asked for, oldest first, whether or not it still runs.
func (c *Cloud) Ordered() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.ordered)
}

func (c *Cloud) start(ctx context.Context, object *corev1.Node) error {
	// A real kubelet creates this, and the Cluster Autoscaler does nothing while any node lacks it.
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: object.Name, UID: object.UID}
	drivers := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: object.Name, OwnerReferences: []metav1.OwnerReference{owner}}}
	if err := createMissing(ctx, c.lab.Client, []client.Object{drivers}); err != nil {
		return err
	}
	if object.Spec.ProviderID == "" {
		return nil
	}
	kind := object.Labels[corev1.LabelInstanceTypeStable]
	i := slices.IndexFunc(c.Types, func(group fleet.Group) bool { return group.Name == kind })
	if i < 0 {
		return fmt.Errorf("node %s has the instance type %q; add a group of that name to the cloud's types", object.Name, kind)
	}
	c.mu.Lock()
	c.ordered = append(c.ordered, kind)
	c.mu.Unlock()
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(time.Until(object.CreationTimestamp.Add(c.Boot))):
	}
	_, err := c.lab.AddNode(ctx, object.Name, c.Types[i], func(n *node.Node) { n.Adopted = true })
	// The autoscaler may have changed its mind while the machine booted.
	return client.IgnoreNotFound(err)
}

func (c *Cloud) remove(ctx context.Context, object any) error {
	name, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object)
	if err != nil {
		return err
	}
	if n := c.lab.Node(name); n == nil || !n.Adopted {
		return nil
	}
	return c.lab.RemoveNode(ctx, name)
}

func (c *Cloud) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		c.lab.Fail(fmt.Errorf("adopting an autoscaler's nodes: %w", err))
	}
}
