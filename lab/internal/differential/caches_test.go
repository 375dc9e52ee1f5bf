package differential

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// Random histories seldom reach this choice.
var _ = It("prefers a small whole cache to the rest of a large one from 1.38 on", func() {
	h := newRig(1, "none").sharedMemory().with(func(r *rig) {
		r.machine = managers.Shape{Zones: 1, CoresPerZone: 7, ThreadsPerCore: 2, CoresPerL3: 3, Memory: zoneMemory}.Machine()
		r.config.ReservedSystemCPUs = "0-1,7-8"
		r.config.CPUManagerPolicyOptions = map[string]string{"prefer-align-cpus-by-uncorecache": "true"}
	}).start(GinkgoT())
	views, err := h.views()
	Expect(err).NotTo(HaveOccurred())
	pod := guaranteed("app 2")
	Expect(h.kubelet.Admit(pod).Admit).To(BeTrue())
	Expect(h.kubelet.Placement(pod.UID)["app"].CPUs.String()).To(Equal(map[bool]string{false: "2,9", true: "6,13"}[since138]))
	Expect(h.compareCPUs(views[0], pod)).To(Succeed())
})
