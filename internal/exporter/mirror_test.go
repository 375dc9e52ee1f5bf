package exporter

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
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
		o = &MirrorOptions{KubeletRoot: root, files: configFiles{Dir: filepath.Join(root, "drop-ins")}, StateDir: GinkgoT().TempDir()}
		Expect(o.Complete()).To(Succeed())
		put(root, kubelet.CPUStateFile, cpuState)
	})

	It("follows the files, also in a directory that comes late, and copies no secret", func(ctx SpecContext) {
		put(o.KubeletRoot, "config.yaml", "topologyManagerPolicy: restricted\nstaticPodURLHeader: {Authorization: [hunter2]}")
		put(o.files.Dir, "10.conf", "topologyManagerScope: pod")
		put(o.files.Dir, "20.conf.bak", "topologyManagerScope: container")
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
		m := &mirror{MirrorOptions: o, readFile: readOptional}
		Expect(m.copy()).To(Equal(mirrorPeriod))
		put(o.KubeletRoot, kubelet.CPUStateFile, cpuState[:20])
		Expect(m.copy()).To(Equal(mirrorRetry))
		Expect(copied().State.Pods).To(HaveLen(1))

		m.failingSince = time.Now().Add(-settleTime)
		Expect(m.copy()).To(Equal(mirrorPeriod))
		Expect(copied()).To(And(HaveField("State", BeNil()), HaveField("NoState", ContainSubstring("cpu_manager_state is damaged"))))
	})

	It("tries a denied read less and less often, and recovers", func() {
		attempts := 0
		m := &mirror{MirrorOptions: o, readFile: func(string) ([]byte, error) {
			attempts++
			return nil, syscall.EACCES
		}}
		var waits []time.Duration
		for range 11 {
			m.stateDenied.until = time.Time{}
			for range 5 {
				Expect(m.copy()).To(Equal(mirrorPeriod))
			}
			waits = append(waits, m.stateDenied.wait)
		}
		Expect(attempts).To(Equal(11))
		Expect(waits[:3]).To(HaveExactElements(10*time.Second, 20*time.Second, 40*time.Second))
		Expect(waits[9:]).To(HaveEach(time.Hour))
		Expect(copied().NoState).To(ContainSubstring("spc_t"))

		m.stateDenied.until, m.readFile = time.Time{}, readOptional
		Expect(m.copy()).To(Equal(mirrorPeriod))
		Expect(copied().State.Pods).To(HaveLen(1))
	})

	It("exits when a mask comes off, but not so often that the kubelet would delay its restart", func() {
		put(o.KubeletRoot, "config.json", "")
		mounts := newMounts(GinkgoLogr, o)
		Expect(mounts.check()).To(Succeed())
		put(o.KubeletRoot, "config.json", "hunter2")
		Expect(mounts.check()).To(MatchError(ContainSubstring("config.json")))
		Expect(mounts.check()).To(Succeed())
		Expect(os.Chtimes(filepath.Join(o.StateDir, remountFile), time.Time{}, time.Now().Add(-remountGap))).To(Succeed())
		Expect(mounts.check()).NotTo(Succeed())

		By("carrying on where a new container has no mask either")
		Expect(os.Remove(filepath.Join(o.StateDir, remountFile))).To(Succeed())
		Expect(newMounts(GinkgoLogr, o).check()).To(Succeed())
	})
})

var _ = It("A denied watch is not renewed at once, and other paths still are", func() {
	all, attempts := denials{}, 0
	for range 5 {
		for path, outcome := range map[string]error{"denied": syscall.EACCES, "absent": syscall.ENOENT} {
			Expect(all.try(path, func() error {
				attempts++
				return outcome
			})).NotTo(Succeed())
		}
	}
	Expect(attempts).To(Equal(1 + 5))
})

var _ = DescribeTable("A watched file raises its signal", func(ctx SpecContext, start func(context.Context, signal, []string)) {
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
	start(ctx, changed, []string{path})
	changed.clear()

	put(dir, "unrelated", "")
	Consistently(changed).ShouldNot(Receive())
	swap("..2")
	Eventually(changed).Should(Receive())
},
	Entry("through inotify", watchFiles),
	Entry("by polling, on a host that has no inotify instance left", func(ctx context.Context, changed signal, paths []string) {
		w := &fileWatch{changed: changed, seen: map[string]os.FileInfo{paths[0]: nil}, denied: denials{}}
		go w.run(ctx, w.look())
	}),
)
