package exporter_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/bench/exporterbench"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

func fingerprint(pods ...*corev1.Pod) string {
	sum := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range pods {
		Expect(sum.AddPod(pod)).To(Succeed())
	}
	return sum.Sign()
}

func (h *host) metrics() (string, error) {
	token, err := rig.ScraperToken(h.ctx)
	if err != nil {
		return "", err
	}
	_, body, err := cluster.Scrape(h.ctx, "https://"+h.exporter.Status.PodIP+":2112", token)
	return body, err
}

const sharedDir = "/run/shared"

// shared is the host's path of a file that the exporter sees in /shared.
func (h *host) shared(name string) string { return filepath.Join(h.Root, sharedDir, name) }

var _ = DescribeTable("A command that needs no cluster", func(ctx SpecContext, code int, output string, args ...string) {
	command := exec.CommandContext(ctx, Must(assets.Program(string(node.Exporter))), args...)
	command.Env = []string{"NODE_NAME=worker-0", "METRICS_PORT=9000"}
	printed, _ := command.CombinedOutput()
	Expect(string(printed)).To(MatchRegexp(output))
	Expect(command.ProcessState.ExitCode()).To(Equal(code))
},
	Entry("prints the version", 0, `^resource-topology-exporter v\d`, "--version"),
	Entry("refuses a switch whose value stands apart", 1, `unexpected argument "false"`, "--pods-fingerprint", "false"),
	Entry("refuses a mirror with nowhere to write", 1, "--state-dir", "mirror"),
)

var _ = Describe("An option", func() {
	It("--oneshot exits after one report", func(ctx SpecContext) {
		h := newHost(ctx).launch(exporterbench.Exporter{Group: withoutMirror, Args: []string{"--oneshot", "--add-nrt-owner=false", "--podreadiness=false"}})
		h.await(h.exporter, corev1.PodSucceeded)
		Expect(h.object()).To(And(HaveField("Zones", HaveLen(2)), HaveField("OwnerReferences", BeEmpty())))
		Eventually(h.writes).Should(ConsistOf(int32(http.StatusCreated)))
	})

	It("--no-publish is ready without a report", func(ctx SpecContext) {
		h := newHost(ctx).export(args("--no-publish"))
		Expect(h.object()).Error().To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})

	It("--hostname of another node is refused by the API server", func(ctx SpecContext) {
		other := newHost(ctx)
		h := newHost(ctx).launch(args("--hostname=" + other.Name))
		Eventually(h.writes).Should(ContainElement(int32(http.StatusForbidden)))
		Expect(other.object()).Error().To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})

	DescribeTable("chooses the pods of the fingerprint", func(ctx SpecContext, option string, withEnded, withOwn bool) {
		h := newHost(ctx)
		h.Kubelet.ListEndedPods(true)
		ended := h.bestEffort("ended")
		ended.Annotations = map[string]string{node.RunFor: "1ms"}
		h.await(h.create(ended), corev1.PodSucceeded)
		h.export(args("--pods-fingerprint-method=all", "--pods-fingerprint-status-file=/shared/records", option))
		pods := []*corev1.Pod{h.create(h.bestEffort("idle"))}
		if withEnded {
			pods = append(pods, ended)
		}
		if withOwn {
			pods = append(pods, h.exporter)
		}
		want := fingerprint(pods...)
		Eventually(h.object).Should(HaveField("Annotations", HaveKeyWithValue(podfingerprint.Annotation, want)))
		Expect(h.report()).To(And(HaveField("Fingerprint", want), HaveField("FingerprintMethod", "all")))
		Expect(os.ReadFile(h.shared("records"))).To(MatchRegexp(`"fingerprintComputed":"%s","pods":\[[^\]]*idle-.*"recordTime"`, want))
	},
		Entry("--exclude-terminal-pods", "--exclude-terminal-pods", false, true),
		Entry("--watch-namespace", "--watch-namespace=default", true, false),
	)

	It("--expose-timing annotates a write with its cause and the time before it", func(ctx SpecContext) {
		h := newHost(ctx).export(args("--expose-timing"))
		h.run(h.pod("a", "2"))
		Eventually(h.report).Should(HaveField("Pods", HaveLen(1)))
		Expect(Must(h.object()).Annotations).To(And(
			HaveKeyWithValue("k8stopoawareschedwg/rte-update", "reactive"),
			HaveKeyWithValue("k8stopoawareschedwg/update-interval", "0s"),
			HaveKeyWithValue("k8stopoawareschedwg/sleep-duration", WithTransform(time.ParseDuration, BeNumerically(">", 0)))))
	})

	It("--sleep-interval finds such a change too", func(ctx SpecContext) {
		h := newHost(ctx).export(args("--sleep-interval=100ms"))
		h.expectNoWrite(func() {})
		h.Kubelet.DisconnectPlugin(nic)
		Eventually(h.available(nic)).Should(BeEmpty())
		Expect(Must(h.object()).Annotations).To(HaveKeyWithValue("k8stopoawareschedwg/rte-update", "periodic"))
	})

	It("--patch-resync sends the whole object after so many patches, as the metrics show to those allowed", func(ctx SpecContext) {
		h := newHost(ctx).export(args("--patch-resync=2", "--pods-fingerprint=false"))
		var pods []*corev1.Pod
		for i := range 4 {
			pods = append(pods, h.create(h.pod(fmt.Sprint("p", i), "1")))
			Eventually(h.report).Should(listPods(pods...))
		}
		ours := fmt.Sprintf("node=%q", h.Name)
		Eventually(h.metrics).Should(And(
			ContainSubstring(`rte_noderesourcetopology_writes_total{%s,operation="create",trigger="reactive"} 1`, ours),
			ContainSubstring(`rte_noderesourcetopology_writes_total{%s,operation="update",trigger="reactive"} 4`, ours),
			ContainSubstring(`rte_noderesourcetopology_patch_size_ratio_count{%s} 3`, ours),
			ContainSubstring(`rte_noderesourcetopology_patch_failures_total{%s,trigger="reactive"} 0`, ours),
			ContainSubstring(`rte_operation_delay_milliseconds{%s,operation_name="node_resource_object_update",trigger="reactive"}`, ours),
			ContainSubstring(`rte_wakeup_delay_milliseconds{%s,trigger="reactive"}`, ours),
		))
		for token, want := range map[string]int{
			"": http.StatusUnauthorized, "expired": http.StatusUnauthorized, Must(cluster.Token(ctx, rig.Client, "nobody")): http.StatusForbidden,
		} {
			code, _, err := cluster.Scrape(ctx, "https://"+h.exporter.Status.PodIP+":2112", token)
			Expect(code, err).To(Equal(want))
		}
	})

	It("of TLS sets the certificate, the oldest version and the clients' authority", func(ctx SpecContext) {
		h := newHost(ctx)
		server, scraper := Must(rig.Authority.Issue(pkix.Name{CommonName: "exporter"}, "exporter")), Must(rig.Authority.Issue(pkix.Name{CommonName: "scraper"}))
		Expect(os.MkdirAll(h.shared(""), 0o750)).To(Succeed())
		Expect(os.WriteFile(h.shared("ca.crt"), rig.Authority.PEM, 0o600)).To(Succeed())
		h.export(args("--metrics-certs-dir=/shared", "--metrics-port=2113", "--metrics-authorize=false",
			"--metrics-want-cli-auth", "--metrics-tls-min-version=VersionTLS13"))

		good := &tls.Config{ServerName: "exporter", RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{Must(tls.X509KeyPair(scraper.Cert, scraper.Key))}}
		good.RootCAs.AppendCertsFromPEM(rig.Authority.PEM)
		scrape := func(edit func(*tls.Config)) error {
			config := good.Clone()
			edit(config)
			request := Must(http.NewRequestWithContext(ctx, http.MethodGet, "https://"+h.exporter.Status.PodIP+":2113/metrics", nil))
			response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
			if err != nil {
				return err
			}
			Expect(response).To(HaveHTTPStatus(http.StatusOK))
			return response.Body.Close()
		}
		Expect(scrape(func(*tls.Config) {})).To(MatchError(ContainSubstring("certificate")))

		By("picking up a certificate that comes late")
		Expect(os.WriteFile(h.shared("tls.crt"), server.Cert, 0o600)).To(Succeed())
		Expect(os.WriteFile(h.shared("tls.key"), server.Key, 0o600)).To(Succeed())
		Expect(scrape(func(*tls.Config) {})).To(Succeed())
		Expect(scrape(func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 })).To(MatchError(ContainSubstring("protocol version")))
		Expect(scrape(func(c *tls.Config) { c.Certificates = nil })).NotTo(Succeed())
	})
})
