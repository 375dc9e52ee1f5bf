package differential

import (
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/lab/internal/managers"
)

func cpuTime(g Gomega) time.Duration {
	var usage syscall.Rusage
	g.Expect(syscall.Getrusage(syscall.RUSAGE_SELF, &usage)).To(Succeed())
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkAdmissionWork sets the managers' CPU time against the model's estimate, with cases for each of their costly loops.
func BenchmarkAdmissionWork(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	const oneZone = "single-numa-node"
	manyCores := func(r *rig) {
		r.machine = managers.Shape{Zones: 12, CoresPerZone: 32, ThreadsPerCore: 2, Memory: zoneMemory}.Machine()
	}
	for _, c := range []struct {
		name string
		rig  rig
		pod  *corev1.Pod
	}{
		{"merge/4 zones, 3 kinds", newRig(4, "restricted").kinds(3, 4), guaranteed("app 2" + oneOfEach(3))},
		{"merge/4 zones, 4 kinds", newRig(4, "restricted").kinds(4, 4), guaranteed("app 2" + oneOfEach(4))},
		{"merge/4 zones, 3 kinds, unaligned", newRig(4, "best-effort").kinds(3, 4), guaranteed("app 20" + oneOfEach(3))},
		{"merge/8 zones, 1 kind", newRig(8, "restricted").kinds(1, 8), guaranteed("app 2" + oneOfEach(1))},
		{"merge/4 zones, 8 kinds, one zone", newRig(4, oneZone).kinds(8, 4), guaranteed("app 2" + oneOfEach(8))},
		{"list/CPUs of 14 zones", newRig(14, oneZone).sharedMemory(), guaranteed("app 2")},
		{"list/768 CPUs of 12 zones", newRig(12, oneZone).sharedMemory().with(manyCores), guaranteed("app 2")},
		{"list/memory of 18 zones", newRig(18, oneZone).cpusOnTwoZones(), guaranteed("app 2")},
		{"list/memory and pages of 18 zones", newRig(18, oneZone).cpusOnTwoZones(), guaranteed("app 2 hugepages-1Gi=1Gi")},
		{"list/devices of 18 zones", newRig(18, oneZone).cpusOnTwoZones().sharedMemory().kinds(1, 18), guaranteed("app 2" + oneOfEach(1))},
	} {
		b.Run(c.name, func(b *testing.B) {
			g := NewWithT(b)
			h := c.rig.start(b)
			estimate := h.judge(b, c.pod).Work
			began := cpuTime(g)
			for b.Loop() {
				g.Expect(h.kubelet.Admit(c.pod).Admit).To(BeTrue())
				h.kubelet.Forget(c.pod.UID)
			}
			spent := (cpuTime(g) - began).Seconds() / float64(b.N)
			b.ReportMetric(spent, "cpu-s/op")
			b.ReportMetric(estimate.Seconds()/spent, "estimate/measured")
		})
	}
}
