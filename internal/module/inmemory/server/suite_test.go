package server_test

import (
	"context"
	"crypto"
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/inmemorytest"
	"github.com/nearside-operator/nearside/internal/module/inmemory/server"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func TestServer(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	logf.SetLogger(GinkgoLogr)
	klog.SetLogger(GinkgoLogr)
	RunSpecs(t, "In-memory server")
}

var (
	host    netip.Addr
	ports   = utilnet.PortRange{Base: 20000, Size: 3}
	mux     *server.WorkloadClustersMux
	manager cloud.Manager
)

var _ = BeforeEach(func() {
	host = inmemorytest.Loopback()
	mux, manager = server.NewWorkloadClustersMux(host, ports), cloud.NewManager()
	DeferCleanup(mux.Close)
})

// workload is a cluster that is served, with a client of its API that sends protobuf.
type workload struct {
	*cloud.Cluster
	client.WithWatch
	address    netip.AddrPort
	ca, etcdCA *inmemorytest.Authority
	config     *rest.Config
}

func newCluster(name string) *cloud.Cluster {
	return cloud.NewCluster(types.NamespacedName{Namespace: "team", Name: name}, types.UID(name))
}

// serve starts a cluster with the control-plane machines of these names. The key is that of its API's authority; nil means ECDSA.
func serve(ctx context.Context, name string, key crypto.Signer, controlPlane ...string) *workload {
	GinkgoHelper()
	w := &workload{Cluster: newCluster(name), ca: inmemorytest.NewAuthority(key), etcdCA: inmemorytest.NewAuthority(nil)}
	w.address = Must(mux.Serve(ctx, w.Cluster))
	Expect(mux.Trust(w.Key, &server.Authorities{
		Cluster: Must(server.ParseAuthority(w.ca.Cert, w.ca.Key)), Etcd: Must(server.ParseAuthority(w.etcdCA.Cert, w.etcdCA.Key)),
	})).To(Succeed())
	for _, machine := range controlPlane {
		w.runControlPlane(machine, infrav1.Faults{})
	}
	w.config = w.ca.Config(w.address.String())
	w.WithWatch = Must(client.NewWithWatch(w.config, client.Options{}))
	return w
}

func (w *workload) run(m cloud.Machine) {
	GinkgoHelper()
	m.Version = inmemorytest.Version
	Expect(manager.RunMachine(w.Cluster, m)).To(Succeed())
}

func (w *workload) runControlPlane(name string, faults infrav1.Faults) {
	GinkgoHelper()
	w.run(cloud.Machine{Name: name, ControlPlane: true, Node: true, Etcd: true, APIServer: true, Faults: faults})
}

func (w *workload) listNodes(ctx context.Context) error { return w.List(ctx, &corev1.NodeList{}) }

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}
