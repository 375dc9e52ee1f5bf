package webhook

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func TestWebhook(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Webhooks")
}

var _ = It("serves only a certificate that the API servers trust for each module, for a year of renewals and outages", func() {
	c, serials := &NewServer("nearside", 0, platform.TLSProfile{}).certificates, map[string]bool{}
	// Each module publishes on this many days of a week.
	workdays := map[string]int{"disks": 4, "tokens": 1}
	// These have what was published last, and what an API server that lags still has.
	published, lagging := map[string][]byte{}, map[string][]byte{}
	start := time.Now()
	for day := range 365 {
		now := start.Add(time.Duration(day) * 24 * time.Hour)
		for module := range workdays {
			lagging[module] = published[module]
			_ = c.renew(now, module, "*.nearside.svc", func(bundle []byte) error {
				if day%7 >= workdays[module] {
					return errors.New("the API server is down")
				}
				published[module] = bundle
				return nil
			})
		}
		serving := Must(c.serving(nil))
		serials[serving.Leaf.SerialNumber.String()] = true
		for module := range workdays {
			for _, bundle := range [][]byte{published[module], lagging[module]} {
				if roots := x509.NewCertPool(); roots.AppendCertsFromPEM(bundle) || day > 0 {
					Expect(serving.Leaf.Verify(x509.VerifyOptions{DNSName: "nearside-" + module + ".nearside.svc", Roots: roots, CurrentTime: now})).NotTo(BeEmpty())
				}
			}
		}
	}
	Expect(len(serials)).To(BeNumerically("~", 6, 1))
})

var _ = It("keeps one module's certificate valid while another cannot publish", func() {
	c, start := &NewServer("nearside", 0, platform.TLSProfile{}).certificates, time.Now()
	for day := range 200 {
		now, roots := start.Add(time.Duration(day)*24*time.Hour), x509.NewCertPool()
		Expect(c.renew(now, "tokens", "*.nearside.svc", func([]byte) error { return errors.New("forbidden") })).NotTo(Succeed())
		Expect(c.renew(now, "disks", "*.nearside.svc", func(bundle []byte) error {
			roots.AppendCertsFromPEM(bundle)
			return nil
		})).To(Succeed())
		Expect(Must(c.serving(nil)).Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now})).NotTo(BeEmpty())
	}
})

// serveAs runs a webhook that refuses everything in the module's name. It returns a function that calls it, and one that stops it.
func serveAs(ctx context.Context, server *Server, module string, whileAdmitting func()) (call func() (string, error), stop func()) {
	GinkgoHelper()
	endpoint := server.Endpoint(module, Pod{IP: netip.MustParseAddr("127.0.0.1")})
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		ended <- endpoint.Serve(ctx, map[string]admission.HandlerFunc{
			"/" + module: func(context.Context, admission.Request) admission.Response {
				whileAdmitting()
				return admission.Denied("by " + module)
			},
		})
	}()
	var caller *http.Client
	Expect(endpoint.Publish(func(bundle []byte) (err error) {
		caller, err = rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: bundle}})
		return err
	})).To(Succeed())
	call = func() (string, error) {
		response, err := caller.Post(*endpoint.ClientConfig("/"+module, nil).URL, "application/json", strings.NewReader(`{"request": {}}`))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}
	return call, func() {
		cancel()
		Expect(<-ended).To(Succeed())
	}
}

func onFreePort() *Server {
	free := Must(net.Listen("tcp", "127.0.0.1:0"))
	Expect(free.Close()).To(Succeed())
	return NewServer("nearside", free.Addr().(*net.TCPAddr).Port, platform.TLSProfile{})
}

var _ = It("answers a request that is under way when the last module stops", func(ctx SpecContext) {
	running, stopModule := context.WithCancel(ctx)
	call, stop := serveAs(running, onFreePort(), "red", func() {
		stopModule()
		time.Sleep(100 * time.Millisecond)
	})
	Eventually(call, "10s").Should(ContainSubstring("by red"))
	stop()
})

var _ = It("serves two modules on one port, each for as long as it runs", func(ctx SpecContext) {
	server := onFreePort()
	callRed, stopRed := serveAs(ctx, server, "red", func() {})
	callGreen, stopGreen := serveAs(ctx, server, "green", func() {})
	Eventually(callRed, time.Minute).Should(ContainSubstring("by red"))
	Eventually(callGreen, time.Minute).Should(ContainSubstring("by green"))

	stopRed()
	Expect(callRed()).To(ContainSubstring("not found"))
	Expect(callGreen()).To(ContainSubstring("by green"))
	stopGreen()
	Expect(callGreen()).Error().To(HaveOccurred())
})

var _ = It("answers the probe of enable --wait", func() {
	response := httptest.NewRecorder()
	onFreePort().dispatch(response, httptest.NewRequest(http.MethodGet, module.WebhookProbePath, nil))
	Expect(response).To(HaveHTTPStatus(http.StatusOK))
})
