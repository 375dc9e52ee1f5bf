package cloud

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Address returns a machine's IP address, from the range that is set aside for documentation.
func Address(namespace, name string) string {
	address := [16]byte{0x20, 0x01, 0x0d, 0xb8}
	binary.BigEndian.PutUint64(address[8:], Draw(namespace, name))
	return netip.AddrFrom16(address).String()
}

func (m *machine) newNode(namespace string) *corev1.Node {
	node := m.hardware.Node(strings.TrimRight(m.Name[:min(len(m.Name), content.LabelValueMaxLength)], ".-"))
	node.Name, node.Spec.ProviderID = m.Name, infrav1.ProviderIDPrefix+m.Name
	node.Status.Addresses = []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: Address(namespace, m.Name)}, {Type: corev1.NodeHostName, Address: m.Name},
	}
	if m.FailureDomain != "" && len(content.IsLabelValue(m.FailureDomain)) == 0 {
		node.Labels[corev1.LabelTopologyZone] = m.FailureDomain
	}
	if m.ControlPlane {
		node.Labels[wellknown.ControlPlaneRole] = ""
		addTaint(node, wellknown.ControlPlaneRole, corev1.TaintEffectNoSchedule)
	}
	return node
}

// health is what the kubelet, or in its absence the node controller, says of a node.
type health struct {
	ready, pressure corev1.ConditionStatus
	reason, message string
	taint           string
}

var healths = map[infrav1.NodeFault]health{
	"":                      {corev1.ConditionTrue, corev1.ConditionFalse, "KubeletReady", "", ""},
	infrav1.NodeNotReady:    {corev1.ConditionFalse, corev1.ConditionFalse, "KubeletNotReady", faultMessage, corev1.TaintNodeNotReady},
	infrav1.NodeUnreachable: {corev1.ConditionUnknown, corev1.ConditionUnknown, "NodeStatusUnknown", faultMessage, corev1.TaintNodeUnreachable},
}

const faultMessage = "the InMemoryMachine has spec.faults.node"

func (m *machine) reportHealth(node *corev1.Node) {
	h := healths[m.Faults.Node]
	node.Status.NodeInfo.KubeletVersion = m.Version
	node.Status.NodeInfo.ContainerRuntimeVersion = infrav1.ContainerRuntime
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		setNodeCondition(node, corev1.NodeCondition{Type: pressure, Status: h.pressure})
	}
	setNodeCondition(node, corev1.NodeCondition{Type: corev1.NodeReady, Status: h.ready, Reason: h.reason, Message: h.message})
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key != h.taint && (t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable)
	})
	if h.taint != "" {
		addTaint(node, h.taint, corev1.TaintEffectNoSchedule)
		addTaint(node, h.taint, corev1.TaintEffectNoExecute)
	}
}

func addTaint(node *corev1.Node, key string, effect corev1.TaintEffect) {
	taint := corev1.Taint{Key: key, Effect: effect}
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

func setNodeCondition(node *corev1.Node, next corev1.NodeCondition) {
	next.LastTransitionTime = metav1.Now().Rfc3339Copy()
	next.LastHeartbeatTime = next.LastTransitionTime
	conditions := node.Status.Conditions
	switch i := slices.IndexFunc(conditions, func(c corev1.NodeCondition) bool { return c.Type == next.Type }); {
	case i < 0:
		node.Status.Conditions = append(conditions, next)
	case conditions[i].Status != next.Status:
		conditions[i] = next
	}
}

// A kubelet's periods, for its Lease and for the conditions of its Node.
const (
	LeasePeriod  = 10 * time.Second
	StatusPeriod = 5 * time.Minute
)

// Heartbeat brings the kubelets' heartbeats up to date in one kind. Callers do so before they read
// it, so a cluster that nobody reads needs no timer.
func (c *Cluster) Heartbeat(kind *store.Kind, now time.Time) {
	if kind != store.Nodes && kind != store.Leases {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.beats[kind]) < LeasePeriod-time.Second { // a caller's ticks are not exact
		return
	}
	c.beats[kind] = now
	for _, m := range c.machines {
		obj, err := c.Store.Get(nodeKey(m.Name))
		switch node, _ := obj.(*corev1.Node); {
		case err != nil || m.Faults.Node == infrav1.NodeUnreachable:
		case kind == store.Leases:
			c.renewLease(node, now)
		default:
			c.renewStatus(node, now)
		}
	}
}

func (c *Cluster) renewLease(node *corev1.Node, now time.Time) {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: node.Name, OwnerReferences: ownedBy(node)},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(node.Name), LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NewMicroTime(now))},
	}
	_, err := change(c.Store, store.KeyOf(lease), store.Derived, func(l *coordinationv1.Lease) { l.Spec = lease.Spec })
	if apierrors.IsNotFound(err) {
		_, _ = c.Store.Create(lease, store.Derived) // a full store skips this heartbeat
	}
}

func (c *Cluster) renewStatus(node *corev1.Node, now time.Time) {
	due := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && now.Sub(c.LastHeartbeatTime.Time) >= StatusPeriod
	}
	if !slices.ContainsFunc(node.Status.Conditions, due) {
		return
	}
	_, _ = change(c.Store, nodeKey(node.Name), store.Derived, func(node *corev1.Node) { // fails only if it is gone
		for i := range node.Status.Conditions {
			node.Status.Conditions[i].LastHeartbeatTime = metav1.NewTime(now).Rfc3339Copy()
		}
	})
}
