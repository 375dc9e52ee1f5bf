package kueue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/compact"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/kueue"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// strip keeps of each object only what is read. Pods and reports become other types, which only their stores can return.
// It is one function for all kinds, as a cache's options can name only those that are served already.
func strip(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		return kueue.Compact(o), nil
	case *numa.Topology:
		return compact.NewReport(o), nil
	case *corev1.Node:
		o.Annotations, o.Spec = nil, corev1.NodeSpec{Unschedulable: o.Spec.Unschedulable, Taints: o.Spec.Taints}
		o.Status = corev1.NodeStatus{Capacity: o.Status.Capacity, Allocatable: o.Status.Allocatable}
	case *api.Workload:
		stripWorkload(o)
	case *resourcev1.ResourceClaim:
		o.Annotations = nil
		dra.StripClaim(o)
	case *resourcev1.ResourceClaimTemplate:
		o.Annotations = nil
		dra.StripTemplate(o)
	}
	if o, ok := object.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	return object, nil
}

// stripWorkload leaves little of the many Workloads that are queued or finished.
func stripWorkload(w *api.Workload) {
	if !kueue.HoldsQuota(w) {
		*w = api.Workload{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name, ResourceVersion: w.ResourceVersion}}
	}
	for i := range w.Spec.PodSets {
		template := &w.Spec.PodSets[i].Template
		template.ObjectMeta = metav1.ObjectMeta{Labels: template.Labels, Annotations: compact.KeptAnnotations(template.Annotations)}
		podinfo.StripSpec(&template.Spec)
	}
}

// holdsQuota is an index of Workloads.
const holdsQuota = "holdsQuota"

func indexByQuota(object client.Object) []string {
	return []string{strconv.FormatBool(kueue.HoldsQuota(object.(*api.Workload)))}
}

// observer reads the cluster.
type observer struct {
	cache, server client.Reader
	pods, reports toolscache.Store
	env           host.Env
	// servesDRA is false before Kubernetes 1.34, and servesTaintRules before 1.37.
	servesDRA, servesTaintRules bool
}

// newObserver registers every informer, so that all are filled before the module counts as running.
func newObserver(ctx context.Context, mgr ctrl.Manager, env host.Env) (*observer, error) {
	reports, err := host.ReportInformer(ctx, mgr)
	if err != nil {
		return nil, err
	}
	pods, err := host.Informer(ctx, mgr, &corev1.Pod{})
	if err != nil {
		return nil, err
	}
	for _, kind := range []client.Object{
		&corev1.Node{}, &corev1.Namespace{}, &corev1.LimitRange{}, &nodev1.RuntimeClass{}, &api.ResourceFlavor{}, &api.AdmissionCheck{},
	} {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return nil, err
		}
	}
	o := &observer{cache: mgr.GetCache(), server: mgr.GetAPIReader(), pods: pods.GetStore(), reports: reports.GetStore(), env: env}
	return o, o.watchDRA(ctx, mgr)
}

func (o *observer) batch(ctx context.Context) (*kueue.Batch, error) {
	var checks api.AdmissionCheckList
	var workloads api.WorkloadList
	err := errors.Join(o.cache.List(ctx, &checks), o.cache.List(ctx, &workloads, client.MatchingFields{holdsQuota: "true"}))
	ours := sets.New[string]()
	for i := range checks.Items {
		if checks.Items[i].Spec.ControllerName == kueue.ControllerName {
			ours.Insert(checks.Items[i].Name)
		}
	}
	return kueue.NewBatch(workloads.Items, ours), err
}

func (o *observer) cluster(ctx context.Context) (*kueue.Objects, error) {
	var (
		nodes      corev1.NodeList
		namespaces corev1.NamespaceList
		ranges     corev1.LimitRangeList
		classes    nodev1.RuntimeClassList
		flavors    api.ResourceFlavorList
		devices    resourcev1.DeviceClassList
	)
	lists := []client.ObjectList{&nodes, &namespaces, &ranges, &classes, &flavors}
	if o.servesDRA {
		lists = append(lists, &devices)
	}
	for _, list := range lists {
		if err := o.cache.List(ctx, list); err != nil {
			return nil, err
		}
	}
	selection, err := o.env.Selection(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the node groups: %w", err)
	}
	objects := &kueue.Objects{
		Now: time.Now(), Nodes: nodes.Items, Reports: compact.ByNode(o.reports.List()), Selection: selection, ExporterNamespace: o.env.Namespace,
		Namespaces: namespaces.Items, LimitRanges: ranges.Items, RuntimeClasses: classes.Items, DeviceClasses: devices.Items, Flavors: flavors.Items,
	}
	// Pods are read last. One that a report lists and that is not seen as bound would count twice.
	for _, item := range o.pods.List() {
		objects.Pods = append(objects.Pods, item.(*kueue.Pod))
	}
	return objects, nil
}

// volumes passes over claims that are missing or not bound, which an answer names as not judged.
func (o *observer) volumes(ctx context.Context, claims sets.Set[client.ObjectKey]) (kueue.Volumes, error) {
	var found kueue.Volumes
	for key := range claims {
		if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
			continue
		}
		var claim corev1.PersistentVolumeClaim
		var volume corev1.PersistentVolume
		err := o.server.Get(ctx, key, &claim)
		if err == nil && claim.Status.Phase == corev1.ClaimBound {
			err = o.server.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, &volume)
		}
		if client.IgnoreNotFound(err) != nil {
			return found, fmt.Errorf("reading the volume of claim %s: %w", key, err)
		}
		if volume.Name != "" {
			found.Claims, found.Volumes = append(found.Claims, claim), append(found.Volumes, volume)
		}
	}
	return found, nil
}
