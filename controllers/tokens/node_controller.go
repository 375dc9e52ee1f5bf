package tokens

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// An offer stands for a while, and until the report shows it. If one were undone at once, the scheduler
// would take the report for current while the kubelet still passed through that offer.
const shortestOffer, unlistedOffer = time.Second, 30 * time.Second

// nodeReconciler keeps a node's tokens equal to its free devices.
type nodeReconciler struct {
	*installation
	inventory *inventory
	woken     chan event.GenericEvent
	// writes has the time of each agent's last offer, by its UID.
	writes *utilcache.Expiring
}

func newNodeReconciler(own *installation, known *inventory) *nodeReconciler {
	return &nodeReconciler{installation: own, inventory: known, woken: make(chan event.GenericEvent), writes: utilcache.NewExpiring()}
}

// SetupWithManager registers the controller.
func (r *nodeReconciler) SetupWithManager(mgr ctrl.Manager) error {
	own := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request { return requestsFor(nodeOf(object)) })
	return ctrl.NewControllerManagedBy(mgr).Named("tokens-node").For(&corev1.Node{}).
		Watches(&numa.Topology{}, own).Watches(&corev1.Pod{}, own).Watches(&resourcev1.ResourceSlice{}, own).
		Watches(&resourcev1.ResourceClaim{}, handler.EnqueueRequestsFromMapFunc(r.nodesOfClaim)).
		Watches(&resourcev1.DeviceClass{}, handler.EnqueueRequestsFromMapFunc(r.allNodes)).
		WatchesRawSource(source.Channel(r.woken, own)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).Complete(r)
}

// wake has a node reconciled.
func (r *nodeReconciler) wake(ctx context.Context, node string) {
	select {
	case r.woken <- event.GenericEvent{Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}}:
	case <-ctx.Done():
	}
}

func requestsFor(nodes []string) []ctrl.Request {
	var requests []ctrl.Request
	for _, name := range nodes {
		if name != "" {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Name: name}})
		}
	}
	return requests
}

func (r *nodeReconciler) nodesOfClaim(ctx context.Context, claim client.Object) []ctrl.Request {
	var nodes []string
	for _, pool := range poolsOf(claim) {
		published, _ := r.slices(ctx, byPool, pool) // the cache fails only while it stops
		for _, slice := range published {
			nodes = append(nodes, nodeOf(slice)...)
		}
	}
	return requestsFor(nodes)
}

func (r *nodeReconciler) allNodes(ctx context.Context, _ client.Object) []ctrl.Request {
	var nodes corev1.NodeList
	_ = r.cached.List(ctx, &nodes) // the cache fails only while it stops
	var names []string
	for i := range nodes.Items {
		names = append(names, nodes.Items[i].Name)
	}
	return requestsFor(names)
}

// Reconcile reads one node, and writes its offer on its agent's pod.
func (r *nodeReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	in := tokens.NodeInput{Object: &corev1.Node{}}
	if err := r.cached.Get(ctx, request.NamespacedName, in.Object); apierrors.IsNotFound(err) {
		r.inventory.setNode(request.Name, nil)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	for _, read := range []func(context.Context, *tokens.NodeInput) error{r.readReport, r.readDevices, r.readPods} {
		if err := read(ctx, &in); err != nil {
			return ctrl.Result{}, err
		}
	}
	node := tokens.NewNode(ctx, in)
	r.inventory.setNode(request.Name, node)
	if in.Agent == nil {
		return ctrl.Result{}, nil
	}
	return r.writeOffer(ctx, node, in.Agent)
}

func (r *nodeReconciler) writeOffer(ctx context.Context, node *tokens.Node, agent *corev1.Pod) (ctrl.Result, error) {
	written, offer := agent.Annotations[tokens.OfferAnnotation], node.Offer(r.inventory.relief(node.Name())).String()
	if written == offer || written != "" && !node.Settled() {
		return ctrl.Result{}, nil
	}
	life := shortestOffer
	if !node.Listed() {
		life = unlistedOffer
	}
	if since, known := r.writes.Get(agent.UID); known && time.Since(since.(time.Time)) < life {
		return ctrl.Result{RequeueAfter: shortestOffer}, nil
	}
	changed := agent.DeepCopy()
	metav1.SetMetaDataAnnotation(&changed.ObjectMeta, tokens.OfferAnnotation, offer)
	ctrl.LoggerFrom(ctx).V(4).Info("Changing the node's tokens", "offer", offer)
	if err := r.live.Patch(ctx, changed, client.MergeFrom(agent)); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, fmt.Errorf("writing the offer on pod %s: %w", agent.Name, err)
	}
	r.writes.Set(agent.UID, time.Now(), unlistedOffer)
	return ctrl.Result{}, nil
}

// readReport passes over one that cannot be read, or that does not say which pod holds what.
func (r *nodeReconciler) readReport(ctx context.Context, in *tokens.NodeInput) error {
	var topology numa.Topology
	if err := r.cached.Get(ctx, client.ObjectKeyFromObject(in.Object), &topology); err != nil {
		return client.IgnoreNotFound(err)
	}
	if report, err := topology.Report(); err == nil && !report.Foreign && report.Validate() == nil {
		in.Report = report
	}
	return nil
}

func (r *nodeReconciler) readDevices(ctx context.Context, in *tokens.NodeInput) (err error) {
	if in.Classes, err = r.classes(ctx); err != nil {
		return err
	}
	if in.Slices, err = r.slices(ctx, byNode, in.Object.Name); err != nil {
		return err
	}
	pools := sets.New[string]()
	for _, slice := range in.Slices {
		pools.Insert(poolsOf(slice)...)
	}
	for pool := range pools {
		var claims resourcev1.ResourceClaimList
		if err := r.cached.List(ctx, &claims, client.MatchingFields{byPool: pool}); err != nil {
			return err
		}
		in.Claims = append(in.Claims, pointersTo(claims.Items)...)
	}
	return nil
}

func (r *nodeReconciler) readPods(ctx context.Context, in *tokens.NodeInput) error {
	var bound corev1.PodList
	if err := r.cached.List(ctx, &bound, client.MatchingFields{byNode: in.Object.Name}); err != nil {
		return err
	}
	isAgent := func(pod corev1.Pod) bool {
		return tokens.IsAgent(&pod, r.Namespace) && pod.DeletionTimestamp == nil && !podinfo.Ended(&pod)
	}
	if i := slices.IndexFunc(bound.Items, isAgent); i >= 0 {
		in.Agent = bound.Items[i].DeepCopy()
	}
	in.Pods = bound.Items
	for _, claim := range in.Claims {
		for _, consumer := range claim.Status.ReservedFor {
			var pod corev1.Pod
			if err := r.cached.Get(ctx, client.ObjectKey{Namespace: claim.Namespace, Name: consumer.Name}, &pod); client.IgnoreNotFound(err) != nil {
				return err
			}
			if pod.UID == consumer.UID && !slices.ContainsFunc(in.Pods, func(known corev1.Pod) bool { return known.UID == pod.UID }) {
				in.Pods = append(in.Pods, pod)
			}
		}
	}
	return nil
}
