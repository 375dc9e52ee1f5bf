package schedulersetup_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/manifests"
)

// withoutImagePlugins takes out the two plugins that a scheduler-plugins image adds to kube-scheduler.
func withoutImagePlugins(text string) string {
	GinkgoHelper()
	var config configv1.KubeSchedulerConfiguration
	Expect(yaml.UnmarshalStrict([]byte(text), &config)).To(Succeed())
	plugins := config.Profiles[0].Plugins
	for _, set := range []*configv1.PluginSet{&plugins.MultiPoint, &plugins.Filter} {
		set.Enabled = slices.DeleteFunc(set.Enabled, func(p configv1.Plugin) bool {
			return p.Name == "KNIDebug" || p.Name == "NodeResourceTopologyMatch"
		})
	}
	edited, err := manifests.EncodeSchedulerConfig(&config)
	Expect(err).NotTo(HaveOccurred())
	return string(edited)
}

// load has a scheduler build its profiles from a configuration, and exit. It sends the stand-in for the API server nothing.
func load(ctx context.Context, program, config string) (string, error) {
	GinkgoHelper()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	dir := GinkgoT().TempDir()
	path := filepath.Join(dir, "config.yaml")
	Expect(os.WriteFile(path, []byte(config), 0o600)).To(Succeed())
	command := exec.CommandContext(ctx, program,
		"--config="+path, "--master="+server.URL, "--secure-port=0", "--write-config-to="+filepath.Join(dir, "loaded.yaml"))
	command.Env = []string{}
	output, err := command.CombinedOutput()
	return string(output), err
}

func rendered(o manifests.SchedulerOptions) string {
	o.Namespace = "nearside"
	for _, obj := range manifests.LoadScheduler().Shared(o) {
		if configMap, ok := obj.(*corev1.ConfigMap); ok {
			return configMap.Data["config.yaml"]
		}
	}
	return ""
}

// programs has an entry for the pinned kube-scheduler, and for each path in KUBE_SCHEDULERS.
func programs() []TableEntry {
	entries := []TableEntry{Entry("the pinned kube-scheduler", "")}
	for _, path := range filepath.SplitList(os.Getenv("KUBE_SCHEDULERS")) {
		entries = append(entries, Entry(path, path))
	}
	return entries
}

var _ = DescribeTable("The configuration loads in",
	func(ctx SpecContext, program string) {
		if program == "" {
			var err error
			program, err = assets.Kubernetes(ctx, assets.Scheduler, GinkgoWriter)
			Expect(err).NotTo(HaveOccurred())
		}
		config := rendered(manifests.SchedulerOptions{SingleNode: true, Spec: v1.NUMAResourcesSchedulerSpec{SchedulerImage: "plugins"}})

		By("getting, unedited, as far as the plugins that only the image has")
		output, err := load(ctx, program, config)
		Expect(err).To(HaveOccurred())
		Expect(output).To(MatchRegexp(`(KNIDebug|NodeResourceTopologyMatch)\\?" does not exist`))

		By("building the profile without those")
		output, err = load(ctx, program, withoutImagePlugins(config))
		Expect(err).NotTo(HaveOccurred(), output)

		By("taking a typed configuration as the benchmark writes it for a peer")
		typed, err := manifests.EncodeSchedulerConfig(&configv1.KubeSchedulerConfiguration{
			Profiles: []configv1.KubeSchedulerProfile{{Plugins: &configv1.Plugins{}}},
		})
		Expect(err).NotTo(HaveOccurred())
		output, err = load(ctx, program, string(typed))
		Expect(err).NotTo(HaveOccurred(), output)
	},
	programs(),
)
