package disks_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
)

var _ = DescribeTable("A mount path", func(pattern string, index int, want string) {
	config := newConfig()
	config.Spec.MountPointPattern = pattern
	Expect(disks.MountPath(config, index)).To(Equal(want))
},
	Entry(nil, "/media/discoblocks/<name>-%d", 0, "/media/discoblocks/data-0"),
	Entry(nil, "/disks/%d/files/", 12, "/disks/12/files"),
	Entry(nil, "/data", 0, "/data"),
	Entry(nil, "/data", 2, "/data-2"),
)

var _ = Describe("Injection", func() {
	var config *v1.DiskConfig
	var pod *corev1.Pod
	BeforeEach(func() {
		config, pod = newConfig(), &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "db"}}}}
		config.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"disks": "fast"}}
	})
	inject := func(unique string) {
		first, err := disks.FamilyFor(config, pod, unique)
		Expect(err).NotTo(HaveOccurred())
		Expect(disks.Inject(pod, config, first, nil)).To(Succeed())
	}

	It("changes nothing the second time, so a restored pod keeps its disk", func() {
		config.Spec.AvailabilityMode, config.Spec.Policy.HotAdd = v1.ReadWriteOnce, true
		inject("first request")
		once := pod.DeepCopy()
		inject("second request")
		Expect(pod).To(Equal(once))
	})

	It("narrows each of the pod's own choices of node, and widens none", func() {
		zone := corev1.NodeSelectorRequirement{Key: "zone", Operator: corev1.NodeSelectorOpExists}
		required := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{zone}}, {}}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
		inject("")
		Expect(required.NodeSelectorTerms).To(HaveExactElements(HaveField("MatchExpressions", HaveExactElements(zone, HaveField("Key", "disks"))), BeZero()))
	})

	It("gives an index that Discoblocks added twice to the older claim, and skips one that is being deleted", func() {
		first := disks.FirstClaim(config, "first")
		newer, older, deleted := disks.AddedClaim(config, first, 1, ""), disks.AddedClaim(config, first, 1, ""), disks.AddedClaim(config, first, 2, "")
		newer.Name, newer.CreationTimestamp, deleted.DeletionTimestamp = "a", metav1.NewTime(noon), new(metav1.NewTime(noon))
		added, surplus := disks.Added([]corev1.PersistentVolumeClaim{*deleted, *newer, *first, *older})
		Expect(added).To(ConsistOf(older))
		Expect(surplus).To(ConsistOf(newer))
	})
})
