package disks

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The reconcilers are specified in lab/suites/disks, against a real control plane.
func TestModule(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Module disks")
}

var _ = It("gives an address to the newer of two nodes, and hands out a copy of the table", func() {
	node := func(name string, created int64, kind corev1.NodeAddressType, address string) corev1.Node {
		return corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)},
			Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: kind, Address: address}, {Type: corev1.NodeHostName, Address: name + ".example"}}},
		}
	}
	r := &NodeReconciler{Client: nodeLister{nodes: []corev1.Node{
		node("old", 1, corev1.NodeInternalIP, "192.0.2.1"), node("new", 2, corev1.NodeInternalIP, "192.0.2.1"),
		node("edge", 1, corev1.NodeExternalIP, "2001:db8::1"),
	}}}
	clear(r.GetNodesByIP())
	Expect(r.GetNodesByIP()).To(Equal(map[string]string{"192.0.2.1": "new.example", "2001:db8::1": "edge.example"}))
})

var _ = DescribeTable("a bad setting is named with its remedy", func(name, value, remedy string) {
	env := map[string]string{"POD_IP": "192.0.2.1", "PODNAME": "manager", name: value}
	_, err := readSettings(func(name string) string { return env[name] })
	Expect(err).To(MatchError(And(ContainSubstring(name), ContainSubstring(remedy))))
},
	Entry(nil, "POD_IP", "", "the pod's address"),
	Entry(nil, "DISKS_INTERVAL", "30", "a duration"),
	Entry(nil, "DISKS_KUBELET_INSECURE_TLS", "yes", "true or false"),
	Entry(nil, "DISKS_KUBELET_CERT_FILE", "kubelet.crt", "an absolute path"),
	Entry(nil, "DISKS_KUBELET_ROOT", "kubelet", "an absolute path"),
)

// nodeLister is a stand-in for the cache, which can only list Nodes.
type nodeLister struct {
	client.Client
	nodes []corev1.Node
}

func (l nodeLister) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*corev1.NodeList).Items = l.nodes
	return nil
}

var _ = It("keeps a pinned certificate until its Node is replaced or deleted", func() {
	p := newPinner(nil, nil)
	p.pins["worker"] = pin{node: "first", certificate: []byte("DER")}
	p.track("worker", "first")
	Expect(p.pins["worker"].certificate).NotTo(BeEmpty())
	p.track("worker", "second")
	Expect(p.pins).To(Equal(map[string]pin{"worker": {node: "second"}}))
	p.track("worker", "")
	Expect(p.pins).To(BeEmpty())
})
