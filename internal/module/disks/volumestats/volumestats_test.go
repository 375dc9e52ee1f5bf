package volumestats_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"

	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/disks/volumestats"
)

func TestVolumeStats(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Volume statistics")
}

const summary = `{"node": {}, "pods": [{"podRef": {"uid": "pod"}, "volume": [
	{"pvcRef": {"name": "whole"}, "capacityBytes": 100, "usedBytes": 60, "availableBytes": 35, "inodes": 10, "inodesUsed": 1, "inodesFree": 9},
	{"pvcRef": {"name": "block"}, "capacityBytes": 100},
	{"pvcRef": {"name": "absurd"}, "capacityBytes": 100, "usedBytes": 18446744073709551615, "availableBytes": 0},
	{"name": "scratch", "capacityBytes": 100, "usedBytes": 60, "availableBytes": 35}]}]}`

var _ = Describe("Asking a kubelet", Ordered, func() {
	var reply http.HandlerFunc
	var kubelet volumestats.Kubelet
	var chain [][]byte
	trusting := volumestats.Credentials{Token: "secret", Authorities: x509.NewCertPool()}
	wary := volumestats.Credentials{Authorities: x509.NewCertPool()}

	// Like a kubelet's own certificate, this one names the host and not its address.
	BeforeAll(func() {
		certificate, key, err := cert.GenerateSelfSignedCertKey("worker", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		pair, err := tls.X509KeyPair(certificate, key)
		Expect(err).NotTo(HaveOccurred())
		chain = pair.Certificate
		trusting.Authorities.AppendCertsFromPEM(certificate)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { reply(w, r) }))
		server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
		server.StartTLS()
		DeferCleanup(server.Close)
		kubelet = volumestats.Kubelet{Address: netip.MustParseAddrPort(server.Listener.Addr().String()), Hostname: "worker"}
	})
	BeforeEach(func() { reply = func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, summary) } })
	client := func(insecure bool, credentials volumestats.Credentials) *volumestats.Client {
		c := volumestats.NewClient(insecure)
		c.SetCredentials(credentials)
		DeferCleanup(c.Close)
		return c
	}

	It("gives the samples that are whole and of a claim", func(ctx SpecContext) {
		Expect(client(false, trusting).Read(ctx, kubelet)).To(Equal(map[volumestats.Volume]disks.Sample{
			{Pod: "pod", Claim: "whole"}: {Size: 100, Bytes: disks.Usage{Used: 60, Free: 35}, Inodes: disks.Usage{Used: 1, Free: 9}},
		}))
	})

	It("checks the certificate's authority and name, unless told not to", func(ctx SpecContext) {
		Expect(client(false, wary).Read(ctx, kubelet)).Error().To(MatchError(volumestats.ErrUntrusted))
		Expect(client(false, trusting).Read(ctx, volumestats.Kubelet{Address: kubelet.Address, Hostname: "another"})).Error().To(MatchError(volumestats.ErrUntrusted))
		Expect(client(true, wary).Read(ctx, kubelet)).To(HaveLen(1))
	})

	It("accepts the pinned certificate, and no other of its chain", func(ctx SpecContext) {
		pinned := volumestats.Kubelet{Address: kubelet.Address, Pinned: chain[0]}
		Expect(client(false, wary).Read(ctx, pinned)).To(HaveLen(1))
		pinned.Pinned = chain[1]
		Expect(client(false, wary).Read(ctx, pinned)).Error().To(MatchError(volumestats.ErrUntrusted))
	})

	DescribeTable("says why there are none", func(ctx SpecContext, status int, body, cause string) {
		reply = func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
		Expect(client(false, trusting).Read(ctx, kubelet)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("when it is refused", http.StatusForbidden, "", "nodes/stats"),
		Entry("and follows no redirect", http.StatusFound, "", "status 302"),
		Entry("when the answer is cut short", http.StatusOK, summary[:100], "cut short"),
	)
})
