package exporter

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/numa"
)

var _ = Describe("The kubelet's files", func() {
	var files configFiles
	BeforeEach(func() {
		files = configFiles{Dir: GinkgoT().TempDir(), File: put(GinkgoT().TempDir(), "config.yaml", `
topologyManagerPolicy: restricted
topologyManagerScope: pod
CPUManagerPolicy: static
cpuManagerPolicyOptions: {full-pcpus-only: "true", align-by-socket: "true"}
reservedMemory: [{numaNode: 0}]`)}
	})

	It("are merged as the kubelet merges them", func() {
		put(files.Dir, ".hidden/05.conf", "memoryManagerPolicy: Static")
		put(files.Dir, "10.conf", "topologyManagerPolicy: best-effort\ncpuManagerPolicyOptions: {align-by-socket: null, strict-cpu-reservation: 'true'}")
		put(files.Dir, "20/nested.conf", `{"topologyManagerPolicy": "single-numa-node", "topologyManagerScope": null, "reservedMemory": []}`)
		put(files.Dir, "30.yaml", "topologyManagerPolicy: none")
		Expect(files.read()).To(And(HaveField("Doubt", ""), HaveField("Values", Equal(&numa.Config{
			TopologyPolicy: numa.PolicySingleNUMANode, MemoryPolicy: numa.MemoryPolicyStatic,
			CPUOptions: map[string]string{"full-pcpus-only": "true", "strict-cpu-reservation": "true"},
		}))))
	})

	It("are in doubt when a directory that was named holds no drop-in", func() {
		Expect(files.read()).To(HaveField("Doubt", ContainSubstring("kubelet.configDir")))
		files.DirOptional = true
		Expect(files.read()).To(HaveField("Doubt", ""))
	})

	It("can be drop-ins alone, unless a file was named", func() {
		put(files.Dir, "10.conf", "topologyManagerPolicy: best-effort")
		Expect(os.Remove(files.File)).To(Succeed())
		Expect(os.Mkdir(files.File, 0o750)).To(Succeed())
		file, _ := files.read()
		Expect(file.Problem).To(ContainSubstring("kubelet.configFile"))
		files.FileOptional = true
		Expect(files.read()).To(HaveField("Values.TopologyPolicy", numa.PolicyBestEffort))
	})

	It("are not quoted when they cannot be parsed", func() {
		put(filepath.Dir(files.File), "config.yaml", "featureGates: *hunter2")
		file, _ := files.read()
		Expect(file.Problem).To(And(ContainSubstring("not a KubeletConfiguration"), Not(ContainSubstring("hunter2"))))
	})
})
