package nodes

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// ipam copies an instance's ranges to its Node. The field can be written only once, so a range
// is checked first, and nothing is written while a check fails.
type ipam struct {
	base
	identifier Identifier
	// choose is the cloud's rule for the index of the pods' interface.
	choose func([]Interface, []corev1.IPFamily) int
	// remedy says how an interface gets a range in this cloud.
	remedy string

	mu sync.Mutex
	// claims has each Node's ranges: those seen, and those that we may have written.
	claims map[string]claim
}

type claim struct {
	uid    types.UID
	ranges []netip.Prefix
	// seen is set once the Node itself has shown the ranges.
	seen bool
}

func newIPAM(mgr ctrl.Manager, identifier Identifier, options Options, remedy string, choose func([]Interface, []corev1.IPFamily) int) (*ipam, error) {
	if identifier == nil {
		return nil, errNoIdentifier
	}
	if len(options.PodFamilies) == 0 {
		options.PodFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
	}
	return &ipam{base: newBase(mgr, options, "pod CIDRs"), identifier: identifier, choose: choose, remedy: remedy, claims: map[string]claim{}}, nil
}

// watch keeps the claims up to date. A controller's handlers see every Node before its first reconcile.
func (p *ipam) watch(mgr ctrl.Manager, name string) *builder.Builder {
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	return watchNodes(mgr, name, func(_, _ *corev1.Node) bool { return false }).
		WatchesRawSource(source.Kind(mgr.GetCache(), &corev1.Node{}, handler.TypedFuncs[*corev1.Node, ctrl.Request]{
			CreateFunc: func(_ context.Context, e event.TypedCreateEvent[*corev1.Node], _ queue) { p.observe(e.Object) },
			UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*corev1.Node], _ queue) { p.observe(e.ObjectNew) },
			DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*corev1.Node], _ queue) { p.release(e.Object) },
		}))
}

func (p *ipam) converge(ctx context.Context, node *corev1.Node) (ctrl.Result, error) {
	if len(node.Spec.PodCIDRs) > 0 {
		return ctrl.Result{}, nil
	}
	if node.Spec.ProviderID == "" {
		return ctrl.Result{}, errNoProviderID
	}
	identity, err := p.identifier.Identify(ctx, node)
	if err != nil {
		return ctrl.Result{}, err
	}
	ranges, err := p.podRanges(identity.Interfaces)
	if err != nil {
		return ctrl.Result{}, err
	}
	if err := p.claim(node, ranges); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, p.assign(ctx, node, ranges)
}

func (p *ipam) podRanges(interfaces []Interface) ([]netip.Prefix, error) {
	index := p.choose(interfaces, p.PodFamilies)
	if p.PodInterface != nil {
		index = *p.PodInterface
	}
	var nic Interface
	if i := slices.IndexFunc(interfaces, func(nic Interface) bool { return nic.Index == index }); i >= 0 {
		nic = interfaces[i]
	}
	ranges := make([]netip.Prefix, len(p.PodFamilies))
	for i, family := range p.PodFamilies {
		offered := rangesOf(nic, family)
		if len(offered) == 0 {
			return nil, condition.Waiting(ReasonPodCIDRPending,
				"interface %d of the instance has no %s range yet; if that lasts, %s, or set podInterface in settings.yaml", index, family, p.remedy)
		}
		prefix, valid := parseRange(offered[0], family)
		if !valid {
			return nil, condition.Blocked(ReasonPodCIDRRefused,
				"interface %d of the instance has %.100q, which is not a unicast %s range; replace it in the cloud", index, offered[0], family)
		}
		ranges[i] = prefix
	}
	return ranges, nil
}

func rangesOf(nic Interface, family corev1.IPFamily) []string {
	if family == corev1.IPv4Protocol {
		return nic.IPv4
	}
	return nic.IPv6
}

func parseRange(text string, family corev1.IPFamily) (prefix netip.Prefix, valid bool) {
	prefix, err := netip.ParsePrefix(text)
	address := prefix.Addr()
	return prefix, err == nil && prefix == prefix.Masked() && address.IsGlobalUnicast() && !address.Is4In6() && address.Is4() == (family == corev1.IPv4Protocol)
}

// claim reserves ranges before they are written, since the cache would show them too late.
func (p *ipam) claim(node *corev1.Node, ranges []netip.Prefix) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, other := range p.claims {
		for _, taken := range other.ranges {
			if i := slices.IndexFunc(ranges, taken.Overlaps); i >= 0 && name != node.Name {
				return condition.Blocked(ReasonPodCIDRRefused,
					"the instance's range %s overlaps %s of node %s; delete that Node if its instance is gone, or give this instance another range", ranges[i], taken, name)
			}
		}
	}
	// A write that seemed to fail may have landed, so an earlier claim stands until the Node is seen with its ranges.
	own := p.claims[node.Name]
	if own.uid != node.UID {
		own = claim{uid: node.UID}
	}
	for _, prefix := range ranges {
		if !slices.Contains(own.ranges, prefix) {
			own.ranges = append(own.ranges, prefix)
		}
	}
	p.claims[node.Name] = own
	return nil
}

func (p *ipam) observe(node *corev1.Node) {
	shown := claim{uid: node.UID, seen: true}
	for _, text := range node.Spec.PodCIDRs {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			shown.ranges = append(shown.ranges, prefix)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := p.claims[node.Name]; len(shown.ranges) > 0 {
		p.claims[node.Name] = shown
	} else if old.seen && old.uid != node.UID { // replaced while the watch was down
		delete(p.claims, node.Name)
	}
}

// release frees the ranges of a deleted Node, unless its successor has made a claim already.
func (p *ipam) release(node *corev1.Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.claims[node.Name].uid == node.UID {
		delete(p.claims, node.Name)
	}
}

// forget drops a claim that was made while its Node was being deleted.
func (p *ipam) forget(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.claims[name].seen {
		delete(p.claims, name)
	}
}

func (p *ipam) assign(ctx context.Context, node *corev1.Node, ranges []netip.Prefix) error {
	// With the UID, the write cannot reach another Node of this name.
	blank := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	patched := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID}, Spec: corev1.NodeSpec{PodCIDR: ranges[0].String()}}
	for _, prefix := range ranges {
		patched.Spec.PodCIDRs = append(patched.Spec.PodCIDRs, prefix.String())
	}
	if err := p.write(ctx, "the pod CIDRs", func(ctx context.Context) error { return p.client.Patch(ctx, patched, client.MergeFrom(blank)) }); err != nil {
		return err
	}
	p.announce(ctx, node, ReasonPodCIDRAssigned, "pod CIDRs "+strings.Join(patched.Spec.PodCIDRs, " "))
	return nil
}
