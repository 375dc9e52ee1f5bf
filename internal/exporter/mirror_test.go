package exporter

import (
	"context"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

var _ = Describe("The mirror", func() {
	const cpuState = `{"policyName":"static","entries":{"A":{"app":"1"}}}`
	var o *MirrorOptions
	copied := func() mirrored {
		m, _ := readMirror(o.StateDir)
		return m
	}
	BeforeEach(func() {
		root := GinkgoT().TempDir()
		o = &MirrorOptions{KubeletRoot: root, ConfigDir: filepath.Join(root, "drop-ins"), StateDir: GinkgoT().TempDir()}
		Expect(o.Complete()).To(Succeed())
		put(root, kubelet.CPUStateFile, cpuState)
	})

	It("follows the files, also in a directory that comes late, and copies no secret", func(ctx SpecContext) {
		put(o.KubeletRoot, "config.yaml", "topologyManagerPolicy: restricted\nstaticPodURLHeader: {Authorization: [hunter2]}")
		put(o.ConfigDir, "10.conf", "topologyManagerScope: pod")
		put(o.ConfigDir, "20.conf.bak", "topologyManagerScope: container")
		running, stop := context.WithCancel(ctx)
		done := make(chan error)
		go func() { done <- RunMirror(running, o) }()
		Eventually(copied).Should(HaveField("Config.Values", Equal(&numa.Config{TopologyPolicy: "restricted", TopologyScope: "pod"})))

		put(o.DevicePluginsDir, kubelet.DeviceStateFile, `{"Data":{"PodDeviceEntries":[
			{"PodUID":"B","ContainerName":"app","ResourceName":"a/b","DeviceIDs":{"0":["x"]},"AllocResp":"hunter2"}]}}`)
		Eventually(copied).Should(HaveField("State.Pods", And(HaveKey(types.UID("A")), HaveKey(types.UID("B")))))
		Expect(os.ReadFile(filepath.Join(o.StateDir, mirrorFile))).NotTo(ContainSubstring("hunter2"))
		stop()
		Expect(<-done).To(Succeed())
	})

	It("keeps its last copy while a file is half written, and gives the cause if it stays so", func() {
		m := &mirror{MirrorOptions: o}
		Expect(m.copy()).To(Equal(mirrorPeriod))
		put(o.KubeletRoot, kubelet.CPUStateFile, cpuState[:20])
		Expect(m.copy()).To(Equal(mirrorRetry))
		Expect(copied().State.Pods).To(HaveLen(1))

		m.failingSince = time.Now().Add(-patience)
		Expect(m.copy()).To(Equal(mirrorPeriod))
		Expect(copied()).To(And(HaveField("State", BeNil()), HaveField("NoState", ContainSubstring("cpu_manager_state is damaged"))))
	})

	It("does not quote a configuration file that it cannot parse", func() {
		path := put(o.KubeletRoot, "config.yaml", "featureGates: *hunter2")
		Expect(readConfigFile(path, "").Problem).To(And(ContainSubstring(path), Not(ContainSubstring("hunter2"))))
	})
})

var _ = DescribeTable("A watched file raises its signal", func(ctx SpecContext, start func(context.Context, map[string]signal)) {
	// This is how a ConfigMap volume changes.
	dir, changed := GinkgoT().TempDir(), newSignal()
	swap := func(version string) {
		put(dir, version+"/config.yaml", version)
		Expect(os.Symlink(version, filepath.Join(dir, "..next"))).To(Succeed())
		Expect(os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data"))).To(Succeed())
	}
	swap("..1")
	path := filepath.Join(dir, "config.yaml")
	Expect(os.Symlink("..data/config.yaml", path)).To(Succeed())
	start(ctx, map[string]signal{path: changed})
	changed.clear()

	put(dir, "unrelated", "")
	Consistently(changed).ShouldNot(Receive())
	swap("..2")
	Eventually(changed).Should(Receive())
},
	Entry("through inotify", watchFiles),
	Entry("by polling, on a host that has no inotify instance left", func(ctx context.Context, signals map[string]signal) {
		w := &fileWatch{signals: signals, seen: map[string]os.FileInfo{}}
		go w.run(ctx, w.look())
	}),
)
