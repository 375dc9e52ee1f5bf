package server_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"net"
	"net/netip"
	"runtime/pprof"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/inmemorytest"
	"github.com/nearside-operator/nearside/internal/module/inmemory/server"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var _ = Describe("The mux", func() {
	port := func(n uint16) netip.AddrPort { return netip.AddrPortFrom(host, uint16(ports.Base)+n) }

	It("passes over ports that are busy or reserved, and uses a port again once it is free", func(ctx SpecContext) {
		busy := Must(new(net.ListenConfig).Listen(ctx, "tcp", port(0).String()))
		defer busy.Close()
		old, first, second := newCluster("old"), newCluster("first"), newCluster("second")
		mux.Reserve(old.Key, int(port(1).Port()))
		Expect(mux.Serve(ctx, first)).To(Equal(port(2)))
		Expect(mux.Serve(ctx, second)).Error().To(MatchError(server.ErrNoPort))
		Expect(mux.Serve(ctx, old)).To(Equal(port(1)))
		mux.Drop(first.Key)
		Expect(mux.Serve(ctx, second)).To(Equal(port(2)))
	})

	It("moves a cluster whose old port is busy", func(ctx SpecContext) {
		busy := Must(new(net.ListenConfig).Listen(ctx, "tcp", port(2).String()))
		defer busy.Close()
		old := newCluster("old")
		mux.Reserve(old.Key, int(port(2).Port()))
		Expect(mux.Serve(ctx, old)).To(Equal(port(0)))
	})

	It("answers only once an API server runs", func(ctx SpecContext) {
		w := serve(ctx, "a", nil)
		Expect((&tls.Dialer{Config: Must(rest.TLSConfigFor(w.config))}).DialContext(ctx, "tcp", w.address.String())).Error().To(HaveOccurred())
		w.runControlPlane("one", infrav1.Faults{})
		Expect(w.listNodes(ctx)).To(Succeed())
	})

	It("lets in only the cluster's own clients, whether its authority is RSA or ECDSA", func(ctx SpecContext) {
		a, b := serve(ctx, "a", Must(rsa.GenerateKey(rand.Reader, 2048)), "a-one"), serve(ctx, "b", nil, "b-one")
		as := func(w *workload, credentials *inmemorytest.Authority) error {
			config := rest.CopyConfig(w.config)
			config.CertData, config.KeyData = credentials.ClientCert, credentials.ClientKey
			return Must(kubernetes.NewForConfig(config)).RESTClient().Get().AbsPath("/").MaxRetries(0).Do(ctx).Error()
		}
		for w, other := range map[*workload]*workload{a: b, b: a} {
			Expect(as(w, w.ca)).To(Succeed())
			Expect(as(w, other.ca)).NotTo(Succeed())
			Expect(as(w, w.etcdCA)).NotTo(Succeed())
			Expect(as(w, &inmemorytest.Authority{})).To(Satisfy(apierrors.IsUnauthorized))
		}
	})

	It("does not serve the API to a client of etcd", func(ctx SpecContext) {
		w := serve(ctx, "a", nil, "one")
		config := w.etcdCA.Config(w.address.String())
		config.ServerName = "etcd-one"
		Expect(Must(kubernetes.NewForConfig(config)).RESTClient().Get().AbsPath("/api/v1/nodes").Do(ctx).Error()).To(Satisfy(apierrors.IsMethodNotSupported))
	})

	It("shows the API server's certificate through a port-forward", func(ctx SpecContext) {
		w := serve(ctx, "a", nil, "one")
		conn := tls.Client(Must(w.forward("kube-apiserver-one", "6443")), &tls.Config{ServerName: "localhost", RootCAs: Must(rest.TLSConfigFor(w.config)).RootCAs})
		Expect(conn.HandshakeContext(ctx)).To(Succeed())
		Expect(conn.ConnectionState().PeerCertificates[0].Subject.CommonName).To(Equal("kube-apiserver"))
		Expect(w.forward("kube-scheduler-one", "10259")).Error().To(MatchError(ContainSubstring("nothing listens")))
	})

	It("leaves no listener or goroutine of a cluster that had watches and port-forwards open", func(ctx SpecContext) {
		w := serve(ctx, "a", nil, "one")
		watcher := Must(w.Watch(ctx, &corev1.SecretList{}))
		w.etcd("one").status(ctx)
		serving := func() string {
			var stacks strings.Builder
			Expect(pprof.Lookup("goroutine").WriteTo(&stacks, 2)).To(Succeed())
			return stacks.String()
		}
		ours := Or(ContainSubstring("inmemory/server."), ContainSubstring("net/http.(*Server)"), ContainSubstring("spdystream"))
		Expect(serving()).To(ours)
		mux.Drop(w.Key)
		Eventually(watcher.ResultChan()).Should(BeClosed())
		Eventually(serving).ShouldNot(ours)
		Expect(new(net.Dialer).DialContext(ctx, "tcp", w.address.String())).Error().To(MatchError(syscall.ECONNREFUSED))
	})
})
