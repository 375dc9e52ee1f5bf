package autoscaling

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/compact"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/numa"
)

// strip keeps of each object only what is read. Pods and reports become other types, which only their stores can return.
func strip(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		return autoscaling.Compact(o), nil
	case *numa.Topology:
		return compact.NewReport(o), nil
	case *corev1.Node:
		autoscaling.StripNode(o)
		return o, nil
	case *corev1.PersistentVolume:
		o.Labels, o.Spec = nil, corev1.PersistentVolumeSpec{ClaimRef: o.Spec.ClaimRef, NodeAffinity: o.Spec.NodeAffinity}
	case *autoscaling.NodeClaim:
		o.Labels = nil
	}
	if o, ok := object.(metav1.Object); ok {
		o.SetManagedFields(nil)
		o.SetAnnotations(nil)
	}
	return object, nil
}

// observer reads the cluster, and says when it has changed.
type observer struct {
	cache         cache.Cache
	server        client.Reader
	pods, reports toolscache.Store
	env           host.Env
	changed       chan struct{}
	// servesClaims is set once Karpenter's NodeClaims are watched.
	servesClaims bool
}

// newObserver registers every informer, so that all are filled before the first round.
func newObserver(ctx context.Context, mgr ctrl.Manager, env host.Env) (*observer, error) {
	reports, err := host.ReportInformer(ctx, mgr)
	if err != nil {
		return nil, err
	}
	pods, err := host.Informer(ctx, mgr, &corev1.Pod{})
	if err != nil {
		return nil, err
	}
	o := &observer{
		cache: mgr.GetCache(), server: mgr.GetAPIReader(), pods: pods.GetStore(), reports: reports.GetStore(), env: env, changed: make(chan struct{}, 1),
	}
	for _, kind := range []client.Object{&numa.Topology{}, &corev1.Pod{}, &corev1.Node{}, &corev1.Namespace{}, &corev1.PersistentVolume{}, &corev1.ConfigMap{}} {
		if err := o.watch(ctx, kind); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (o *observer) watch(ctx context.Context, kind client.Object) error {
	informer, err := o.cache.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: o.notify, DeleteFunc: o.notify,
		UpdateFunc: func(before, after any) {
			if !same(before, after) {
				o.notify(after)
			}
		},
	})
	return err
}

// watchClaims does nothing if the cluster has no Karpenter.
func (o *observer) watchClaims(ctx context.Context) error {
	if o.servesClaims {
		return nil
	}
	err := o.watch(ctx, &autoscaling.NodeClaim{})
	o.servesClaims = err == nil
	if meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

func (o *observer) notify(any) {
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

// same passes over the updates that keep coming at rest, such as those of a node's heartbeat.
func same(before, after any) bool {
	switch old := before.(type) {
	case *autoscaling.Pod:
		return old.Same(after.(*autoscaling.Pod))
	case *corev1.Node:
		node := *after.(*corev1.Node)
		node.ResourceVersion = old.ResourceVersion
		return equality.Semantic.DeepEqual(old, &node)
	}
	return false
}

func (o *observer) input(ctx context.Context, settings autoscaling.Settings) (in *autoscaling.Input, err error) {
	in = &autoscaling.Input{Now: time.Now(), Settings: settings, Namespace: o.env.Namespace, Image: o.env.Image}
	if in.Selection, err = o.env.Selection(ctx); err != nil {
		return nil, fmt.Errorf("reading the node groups: %w", err)
	}
	if in.SchedulerName, err = o.env.SchedulerName(ctx); err != nil {
		return nil, fmt.Errorf("reading the scheduler's name: %w", err)
	}
	if in.MakeRoomAfter, err = o.env.MakeRoomAfter(ctx); err != nil {
		return nil, fmt.Errorf("reading the scheduler's settings: %w", err)
	}
	var (
		nodes      corev1.NodeList
		namespaces corev1.NamespaceList
		volumes    corev1.PersistentVolumeList
		claims     autoscaling.NodeClaimList
	)
	lists := []client.ObjectList{&nodes, &namespaces, &volumes}
	if o.servesClaims && settings.Autoscaler == autoscaling.Karpenter {
		lists = append(lists, &claims)
	}
	for _, list := range lists {
		if err := o.cache.List(ctx, list); err != nil {
			return nil, err
		}
	}
	in.Nodes, in.Namespaces, in.Volumes, in.NodeClaims = nodes.Items, namespaces.Items, volumes.Items, claims.Items
	// Pods are read last. One that a report lists and that is not seen as bound would count twice.
	in.Reports = compact.ByNode(o.reports.List())
	for _, item := range o.pods.List() {
		in.Pods = append(in.Pods, item.(*autoscaling.Pod))
	}
	return in, nil
}

// shows reports whether the cache has moved past a write. Written is a pod that has been created, or a node as it was before.
func (o *observer) shows(ctx context.Context, written client.Object) bool {
	if _, isPod := written.(*corev1.Pod); isPod {
		_, exists, _ := o.pods.Get(written) // a pod has a key
		return exists
	}
	var node corev1.Node
	return o.cache.Get(ctx, client.ObjectKeyFromObject(written), &node) != nil || node.ResourceVersion != written.GetResourceVersion()
}
