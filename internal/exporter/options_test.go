package exporter

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

func TestExporter(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	RunSpecs(t, "Exporter")
}

// put replaces a file by rename, as the kubelet does, and returns its path.
func put(dir, name, content string) string {
	GinkgoHelper()
	path := filepath.Join(dir, name)
	Expect(os.MkdirAll(filepath.Dir(path), 0o750)).To(Succeed())
	Expect(writeAtomically(path, []byte(content))).To(Succeed())
	return path
}

var _ = Describe("The options", func() {
	var env map[string]string
	parse := func(args ...string) (*Options, error) {
		o := &Options{}
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		o.Bind(flags)
		Expect(flags.Parse(args)).To(Succeed())
		if err := o.Complete(flags, func(name string) string { return env[name] }); err != nil {
			return nil, err
		}
		return o, nil
	}
	BeforeEach(func() { env = map[string]string{"NODE_NAME": "a.example"} })

	It("take a flag over the environment", func() {
		env["METRICS_PORT"] = "1"
		Expect(parse()).To(And(HaveField("Node", "a.example"), HaveField("Metrics.Port", 1)))
		Expect(parse("--metrics-port=4")).To(HaveField("Metrics.Port", 4))
	})

	It("name the fingerprint records after the node", func() {
		env["PFP_STATUS_DUMP"] = "/run/pfpstatus"
		Expect(parse()).To(HaveField("FingerprintFile", "/run/pfpstatus/a_example"))
	})

	DescribeTable("refuse a mistake and name the flag", func(want string, args ...string) {
		Expect(parse(args...)).Error().To(MatchError(ContainSubstring(want)))
	},
		Entry(nil, "pass --hostname", "--hostname="),
		Entry(nil, "--sleep-interval", "--sleep-interval=-1s"),
		Entry(nil, "--podresources-socket", "--podresources-socket=tcp://kubelet"),
		Entry(nil, "use one of all, with-exclusive-resources", "--pods-fingerprint-method=some"),
		Entry(nil, "--topology-manager-policy", "--topology-manager-policy=SingleNUMANode"),
		Entry(nil, "use --metrics-mode=httptls", "--metrics-mode=http", "--metrics-authorize"),
	)

	It("name the variable that has a bad value", func() {
		env["METRICS_PORT"] = "maybe"
		Expect(parse()).Error().To(MatchError(ContainSubstring(`$METRICS_PORT: "maybe"`)))
	})
})

var _ = Describe("The pool's settings", func() {
	read := func(content string) (*settings, error) {
		return readSettings(put(GinkgoT().TempDir(), "config.yaml", content))
	}

	It("exclude a pod only if both globs match", func() {
		s, err := read(`podExclude: [{namespacePattern: "kube-*", namePattern: "dns-?"}, {namespacePattern: all}]`)
		Expect(err).NotTo(HaveOccurred())
		Expect(s.excludesPod(types.NamespacedName{Namespace: "kube-system", Name: "dns-1"})).To(BeTrue())
		Expect(s.excludesPod(types.NamespacedName{Namespace: "kube-system", Name: "proxy"})).To(BeFalse())
		Expect(s.excludesPod(types.NamespacedName{Namespace: "all", Name: "a"})).To(BeFalse())
	})

	It("lay the kubelet section over kubelet.yaml", func() {
		dir := GinkgoT().TempDir()
		put(dir, "kubelet.yaml", "{topologyManagerPolicy: restricted, cpuManagerPolicy: static}")
		s, err := readSettings(put(dir, "config.yaml", "kubelet: {topologyManagerPolicy: best-effort}"))
		Expect(err).NotTo(HaveOccurred())
		Expect(s.kubelet).To(Equal(numa.Config{TopologyPolicy: numa.PolicyBestEffort, CPUPolicy: numa.CPUPolicyStatic}))
	})

	It("refuse a malformed glob, wherever the fault is", func() {
		Expect(read(`podExclude: [{namespacePattern: a, namePattern: "web-*["}]`)).Error().
			To(MatchError(ContainSubstring(`podExclude[0]: "web-*[" is not a glob`)))
	})
})
