package spp_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var _ = DescribeTable("a pod",
	func(entry, name, container string, hostPID bool, volumes, cpu, pages, command string) {
		pod := podOf(stack(), entry)
		c := pod.Spec.Containers[0]
		Expect([]string{pod.Name, c.Name, c.Resources.Requests.Cpu().String(), c.Resources.Limits.Name(spp.HugePages, "").String()}).
			To(Equal([]string{name, container, cpu, pages}))
		Expect(c.Command).To(Equal(strings.Fields(command)))
		Expect(pod.Spec.HostPID).To(Equal(hostPID))
		Expect(pod.Spec.NodeSelector).To(Equal(map[string]string{corev1.LabelHostname: "cnf-0"}))
		Expect(pod.Spec.AutomountServiceAccountToken).To(HaveValue(BeFalse()))
		Expect(c.SecurityContext.Privileged != nil).To(Equal(entry != "ctl"))
		Expect(numa.NewPod(pod).Indifferent()).To(BeTrue(), "it stays in the shared pool")
		var mounted []string
		for _, mount := range c.VolumeMounts {
			mounted = append(mounted, mount.MountPath)
		}
		Expect(strings.Join(mounted, " ")).To(Equal(volumes))
	},
	Entry("of ctl", "ctl", "edge-ctl-pod", "ctl", false, "", "50m", "0", "/root/start-spp-ctl.sh"),
	Entry("of the primary", "primary", "edge-primary-pod", "primary", false, "/dev/hugepages /var/run /sys/devices", "100m", "2Gi",
		"spp_primary -l 1 -n 4 --socket-mem 1536 --huge-dir /dev/hugepages --base-virtaddr 0x100000000 --proc-type primary "+
			"--vdev net_null0 --vdev net_null1,size=128 -- -p 0x03 -n 10 -s 192.0.2.7:5555"),
	Entry("of an nfv", "nfv:1", "edge-nfv-1-pod", "nfv", true, "/dev/hugepages /var/run /tmp /sys/devices", "1100m", "1Gi",
		"spp_nfv -l 1,2 -n 4 --socket-mem 1024 --proc-type secondary -- -n 1 -s 192.0.2.7:6666 --vhost-client"),
	Entry("of a vf", "vf:2", "edge-vf-2-pod", "vf", true, "/dev/hugepages /var/run /tmp /sys/devices /lib/sys/systemd-coredump", "2100m", "1Gi",
		"spp_vf -l 1,3-4 -n 4 --socket-mem 512 --proc-type secondary -- --client-id 2 -s 192.0.2.7:6666 --vhost-client"),
	Entry("of a mirror", "mirror:3", "edge-mirror-3-pod", "vf", true, "/dev/hugepages /var/run /tmp /sys/devices /lib/sys/systemd-coredump", "1100m", "1Gi",
		"spp_mirror -l 1,5 -n 4 --proc-type secondary -- --client-id 3 -s 192.0.2.7:6666 --vhost-client"),
	Entry("of a pcap", "pcap:4", "edge-pcap-4-pod", "pcap", true, "/dev/hugepages /var/run /tmp /sys/devices /var/log", "2100m", "1Gi",
		"spp_pcap -l 1,6,9 -n 4 --socket-mem 1024 --proc-type secondary -- --client-id 4 -s 192.0.2.7:6666 -c ring:3 --out-dir /var/log --fsize 300"),
	Entry("of a vhost app", "guest:1", "edge-guest-1--pod", "container", false, "/dev/hugepages /var/run /tmp", "1", "1Gi",
		"pipe_test --lcores 7 -n 4 --file-prefix=guest-1 --base-virtaddr 0x100000000 --single-file-segments --vdev virtio_user1,path=/tmp/sock1,server=1 -- --send virtio_user1"),
	Entry("of any other app", "peer:1", "edge-peer-1--pod", "container", true, "/dev/hugepages /var/run /tmp", "1", "1Gi",
		"pipe_test --lcores 8 -n 4 --proc-type secondary --"),
)

var _ = It("passes a longer list word for word, and keeps the kubelet from expanding it", func() {
	s := stack(func(s *v1.SppSpec) { s.Apps[1].Args = []string{"a b; c", "$(HOME)"} })
	command := podOf(s, "peer:1").Spec.Containers[0].Command
	Expect(command[len(command)-2:]).To(Equal([]string{"a b; c", "$$(HOME)"}))
})

var _ = It("makes an exclusive pod Guaranteed, in whole cores where the node wants that", func() {
	s := stack(exclusive)
	pod := s.Pod(s.Processes[3], spp.Site{CPUStep: 2})
	Expect(numa.NewPod(pod).WantsExclusiveCPUs()).To(BeTrue())
	Expect(pod.Spec.Containers[0].Resources.Limits.Cpu().String()).To(Equal("4"))
	Expect(strings.Join(pod.Spec.Containers[0].Command, " ")).To(HavePrefix("/nearside/nearside spp launch --cpus=4 -- spp_vf -l 1,3-4 "))
	Expect(pod.Spec.InitContainers).To(ConsistOf(And(HaveField("Image", "localhost/nearside:v1"), HaveField("Resources", pod.Spec.Containers[0].Resources))))
	Expect(podOf(s, "ctl").Spec.InitContainers).To(BeEmpty())
})

func digests(s *spp.Stack) map[string]string {
	all := map[string]string{}
	for _, p := range s.Processes {
		all[p.Name] = s.Digest(p, site)
	}
	return all
}

var _ = DescribeTable("a change restarts",
	func(edit change, want ...string) {
		before, changed := digests(stack()), []string{}
		for name, digest := range digests(stack(edit)) {
			if before[name] != digest {
				changed = append(changed, name)
			}
		}
		Expect(changed).To(ConsistOf(want))
	},
	Entry("nothing for patches, components, capturing or placement", func(s *v1.SppSpec) {
		s.Nfvs[0].Patches, s.Vfs[0].Components, s.Pcaps[0].Status = nil, nil, ""
		s.Tolerations, s.NodeSelector, s.Pinning = []corev1.Toleration{{Key: "k"}}, map[string]string{"k": "v"}, v1.PinningHost
		s.ImagePullSecrets, s.PriorityClassName = []corev1.LocalObjectReference{{Name: "registry"}}, "high"
		s.Primary.Queues = []v1.PortQueues{{Port: "phy:0", Rx: 1, Tx: 1}}
	}),
	Entry("the primary for its queues", func(s *v1.SppSpec) { s.Primary.Queues = []v1.PortQueues{{Port: "phy:0", Rx: 1, Tx: 2}} }, "primary"),
	Entry("one pod for its image", func(s *v1.SppSpec) { s.Ctl.Image += ":2" }, "ctl"),
	Entry("one pod for its mask", func(s *v1.SppSpec) { s.Primary.PortMask = "1" }, "primary"),
	Entry("one pod for its lcores", func(s *v1.SppSpec) { s.Vfs[0].EAL.Lcores = "1,3" }, "vf:2"),
	Entry("one pod for its directory on the node", func(s *v1.SppSpec) { s.Pcaps[0].OutDir = "/var/log:other" }, "pcap:4"),
	Entry("one app for its huge pages", func(s *v1.SppSpec) { s.Apps[0].EAL.SocketMem = "2048" }, "guest:1"),
	Entry("all but ctl for the pinning", exclusive, "primary", "nfv:1", "vf:2", "mirror:3", "pcap:4", "guest:1", "peer:1"),
)

var _ = It("keeps its digests from release to release, since a new one restarts every switch", func() {
	upgraded := settings
	upgraded.Image.Name = "localhost/nearside:v2"
	Expect(digests(Must(spp.NewStack(object(exclusive), upgraded)))).To(Equal(digests(stack(exclusive))))
	Expect(digests(Must(spp.NewStack(load("testdata/stored.yaml", exclusive), settings)))).To(Equal(map[string]string{
		"ctl": "8b46d9a76c888021541171bd", "primary": "eebee11df6bc0f6095180377", "nfv:1": "8077ad90c84cfcaf9e8640f7", "vf:2": "444bf45b3bd053881bbebf40",
		"mirror:3": "b6b4979515be1e892ebc2712", "pcap:4": "5b1c1249fd7ae0745043fa5f", "guest:1": "24fc47fe8e9ac596265d3322", "peer:1": "887a8decc5ef222f9a07d085",
	}))
})

var _ = DescribeTable("a capture directory",
	func(outDir, inside, below string) {
		s := stack(func(s *v1.SppSpec) { s.Pcaps[0].OutDir = outDir })
		if inside == "" {
			Expect(s.Omitted).To(MatchError(And(HavePrefix("pcap:4 does not run"), ContainSubstring("outside /srv/captures"))))
			Expect(digests(s)).To(And(HaveLen(7), Not(HaveKey("pcap:4"))))
			return
		}
		pod := podOf(s, "pcap:4")
		Expect(pod.Spec.Containers[0].VolumeMounts).To(ContainElement(corev1.VolumeMount{Name: "outdir", MountPath: inside, SubPath: below}))
		Expect(pod.Spec.Volumes).To(ContainElement(And(HaveField("Name", "outdir"), HaveField("HostPath.Path", "/srv/captures"))))
	},
	Entry("has a default within the root", "", "/captures", "default/edge"),
	Entry("may name the container's side alone", "/out:", "/out", "default/edge"),
	Entry("may be relative to the root", "/out:a/b/", "/out", "a/b"),
	Entry("may be absolute", "/out/:/srv/captures/a", "/out", "a"),
	Entry("may be the root", "/out:/srv/captures", "/out", ""),
	Entry("may not be elsewhere", "/out:/var/tmp", "", ""),
	Entry("may not merely begin like the root", "/out:/srv/captures2", "", ""),
	Entry("may not climb out", "/out:a/../../b", "", ""),
	Entry("may not climb out from the root", "/out:/srv/captures/..", "", ""),
)

var _ = DescribeTable("an object from before the CRD's rules is refused",
	func(edit change, want string) {
		Expect(spp.NewStack(object(edit), settings)).Error().To(MatchError(ContainSubstring(want)))
	},
	Entry("for a name without an id", func(s *v1.SppSpec) { s.Nfvs[0].Name = "nfv" }, `"nfv" is not a name such as nfv:1`),
	Entry("for a repeated id", func(s *v1.SppSpec) { s.Vfs[0].Name = "vf:1" }, `"vf:1" has the id or the pod name of "nfv:1"`),
	Entry("for a repeated pod name", func(s *v1.SppSpec) { s.Primary.Name = "nfv-1" }, `"nfv:1" has the id or the pod name of "nfv-1"`),
	Entry("for a range that falls", func(s *v1.SppSpec) { s.Vfs[0].EAL.Lcores = "4-1" }, `"vf:2" has lcores "4-1"`),
	Entry("for a unit in socket-mem", func(s *v1.SppSpec) { s.Primary.EAL.SocketMem = "1G" }, `"primary" has a bad socket-mem`),
	Entry("for an app without a command", func(s *v1.SppSpec) { s.Apps[0].Command = nil }, `"guest:1" needs a command`),
	Entry("for a component's name of two words", func(s *v1.SppSpec) { s.Vfs[0].Components[0].Name = "a b" }, `"vf:2" has a component "a b"`),
)

var _ = It("opens each port of spp-ctl only to the pods that it is for", func() {
	s := stack()
	pods := map[string]labels.Set{"stranger": {spp.SwitchLabel: "other", spp.RoleLabel: "primary"}}
	for _, p := range s.Processes {
		pods[p.Name] = s.Pod(p, site).Labels
	}
	for _, manager := range Must(testcluster.Render("config/manager")) {
		if manager.GetKind() == "Deployment" {
			pods["manager"] = manager.GetLabels()
		}
	}
	selected := func(selector *metav1.LabelSelector) (names []string) {
		for name, set := range pods {
			if Must(metav1.LabelSelectorAsSelector(selector)).Matches(set) {
				names = append(names, name)
			}
		}
		return names
	}
	policy := s.NetworkPolicy().Spec
	Expect(selected(&policy.PodSelector)).To(ConsistOf("ctl"))
	Expect(selected(&metav1.LabelSelector{MatchLabels: s.Service("").Spec.Selector})).To(ConsistOf("ctl"))
	allowed := map[int32][]string{}
	for _, rule := range policy.Ingress {
		allowed[rule.Ports[0].Port.IntVal] = selected(rule.From[0].PodSelector)
	}
	Expect(allowed).To(And(HaveLen(3), HaveKeyWithValue(int32(5555), ConsistOf("primary")),
		HaveKeyWithValue(int32(6666), ConsistOf("nfv:1", "vf:2", "mirror:3", "pcap:4")), HaveKeyWithValue(int32(7777), ConsistOf("manager"))))
	Expect(policy.Ingress[2].From[0].NamespaceSelector.MatchLabels).To(Equal(map[string]string{corev1.LabelMetadataName: "nearside"}))
})
