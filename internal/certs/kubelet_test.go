package certs_test

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/nearside-operator/nearside/internal/certs"
)

func TestKubeletTLS(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Kubelet TLS")
}

// identity is what a kubelet makes for itself: a file with its certificate and then that one's authority, and a key.
type identity struct{ file, key []byte }

func selfSigned(maxAge time.Duration) func() identity {
	return sync.OnceValue(func() identity {
		file, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: "worker", MaxAge: maxAge})
		Expect(err).NotTo(HaveOccurred())
		return identity{file, key}
	})
}

// The certificates are valid from an hour ago.
var current, expired = selfSigned(24 * time.Hour), selfSigned(time.Minute)

func (id identity) leaf() []byte { return certs.Leaf(id.file) }

func (id identity) authority() []byte {
	_, remainder := pem.Decode(id.file)
	return remainder
}

// ask returns the credentials that a server with this identity receives. The server redirects each request.
func ask(ctx context.Context, id identity, authority []byte, trust certs.Trust) (received []string, err error) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received = append(received, r.Header.Get("Authorization"))
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	}))
	pair, err := tls.X509KeyPair(id.file, id.key)
	Expect(err).NotTo(HaveOccurred())
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	server.StartTLS()

	client, err := certs.NewKubeletClient(&rest.Config{BearerToken: "token", TLSClientConfig: rest.TLSClientConfig{CAData: authority}}, trust)
	Expect(err).NotTo(HaveOccurred())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	Expect(err).NotTo(HaveOccurred())
	response, err := client.Do(request)
	if err == nil {
		err = response.Body.Close()
	}
	server.Close()
	return received, err
}

var _ = Describe("A kubelet's client", func() {
	names := []string{"10.0.0.1", "worker"}

	It("sends its token once to a pinned certificate, whatever its name and expiry", func(ctx SpecContext) {
		trust := certs.Trust{Pinned: [][]byte{current().leaf(), expired().leaf()}}
		Expect(ask(ctx, expired(), current().authority(), trust)).To(ConsistOf("Bearer token"))
	})

	It("accepts a certificate that the authority has signed for any of the node's names", func(ctx SpecContext) {
		Expect(ask(ctx, current(), current().authority(), certs.Trust{Names: names})).To(HaveLen(1))
	})

	It("accepts any certificate when it is told to", func(ctx SpecContext) {
		Expect(ask(ctx, expired(), nil, certs.Trust{Insecure: true, CAFile: "/absent"})).To(HaveLen(1))
	})

	It("sends nothing to any other, and says what it presented", func(ctx SpecContext) {
		refuses := func(id identity, authority []byte, trust certs.Trust) {
			GinkgoHelper()
			received, err := ask(ctx, id, authority, trust)
			Expect(received).To(BeEmpty())
			untrusted, _ := errors.AsType[*certs.UntrustedError](err)
			Expect(untrusted).To(HaveField("Certificate", id.leaf()))
		}
		By("another certificate for the same name")
		refuses(current(), expired().authority(), certs.Trust{Names: names, Pinned: [][]byte{expired().leaf()}})
		By("a chain that only includes the pinned one")
		refuses(identity{slices.Concat(current().file, expired().file), current().key}, nil, certs.Trust{Names: names, Pinned: [][]byte{expired().leaf()}})
		By("another node's")
		refuses(current(), current().authority(), certs.Trust{Names: []string{"other"}})
		By("an expired one that is not pinned")
		refuses(expired(), expired().authority(), certs.Trust{Names: names})
	})
})

var _ = It("The leaf of a file is never its key", func() {
	block, _ := pem.Decode(current().file)
	Expect(certs.Leaf(slices.Concat(current().key, current().file))).To(Equal(block.Bytes))
	Expect(certs.Leaf(current().key)).To(BeNil())
})
