package manifests_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

func reaching(access v1.KubeletAccess) v1.NodeGroup { return v1.NodeGroup{Kubelet: &access} }

func container(pod corev1.PodSpec, name string) corev1.Container {
	GinkgoHelper()
	var found corev1.Container
	Expect(slices.Concat(pod.InitContainers, pod.Containers)).To(ContainElement(HaveField("Name", name), &found))
	return found
}

// hostPaths lists what a container has mounted of its node.
func hostPaths(pod corev1.PodSpec, name string) []string {
	GinkgoHelper()
	var paths []string
	for _, mount := range container(pod, name).VolumeMounts {
		var volume corev1.Volume
		Expect(pod.Volumes).To(ContainElement(HaveField("Name", mount.Name), &volume))
		if volume.HostPath != nil {
			paths = append(paths, volume.HostPath.Path)
		}
	}
	return paths
}

var _ = Describe("the exporter's way to the kubelet", func() {
	const exporter, mirror, prepare = manifests.ExporterContainer, manifests.MirrorContainer, manifests.PrepareContainer

	It("keeps the token apart from the kubelet's directory, and the mirror from the pin", func() {
		pod := exporterPod(v1.NodeGroup{})
		Expect(pod.AutomountServiceAccountToken).To(HaveValue(BeFalse()))
		Expect(hostPaths(pod, exporter)).To(ConsistOf("/sys", "/var/lib/kubelet/pod-resources"))
		Expect(hostPaths(pod, mirror)).To(ConsistOf("/var/lib/kubelet"))
		Expect(container(pod, prepare).VolumeMounts).NotTo(ContainElement(HaveField("Name", "token")))
		Expect(container(pod, mirror).VolumeMounts).To(HaveEach(And(
			HaveField("Name", Not(BeElementOf("token", "kubelet-pin"))), Or(HaveField("ReadOnly", true), HaveField("Name", "kubelet-state")))))
	})

	It("follows the kubelet's root directory, except for the device checkpoint and the certificate", func() {
		pod := exporterPod(reaching(v1.KubeletAccess{RootDir: "/data/k/"}))
		Expect(hostPaths(pod, exporter)).To(ConsistOf("/sys", "/data/k/pod-resources"))
		Expect(hostPaths(pod, mirror)).To(ConsistOf("/data/k", "/var/lib/kubelet/device-plugins"))
		Expect(hostPaths(pod, prepare)).To(ContainElements("/data/k/pki", "/var/lib/kubelet/pki"))
	})

	It("mounts a configuration file without its directory, and nothing that the root has", func() {
		pod := exporterPod(reaching(v1.KubeletAccess{ConfigFile: "/etc/kubernetes/kubelet.yaml", ConfigDir: "/var/lib/kubelet/conf.d/"}))
		Expect(hostPaths(pod, mirror)).To(ConsistOf("/var/lib/kubelet", "/etc/kubernetes/kubelet.yaml"))
		Expect(container(pod, mirror).Args).To(ContainElement("--kubelet-config-dir=/host-kubelet/conf.d"))
	})

	It("mounts only the socket's directory when state files are off", func() {
		pod := exporterPod(reaching(v1.KubeletAccess{StateFiles: v1.Disabled}))
		Expect(hostPaths(pod, exporter)).To(ConsistOf("/sys", "/var/lib/kubelet/pod-resources"))
		Expect(pod.InitContainers).To(BeEmpty())
		Expect(pod.Containers).To(ConsistOf(HaveField("Args", Not(ContainElement(Or(HavePrefix("--state-dir"), HavePrefix("--pin-dir")))))))
	})

	DescribeTable("has these SELinux types", func(on platform.Platform, customPolicy bool, asked, exporterType, readerType string) {
		pool := manifests.Pool{Group: new(reaching(v1.KubeletAccess{SELinuxType: asked})), CustomPolicy: customPolicy, Config: &corev1.ConfigMap{}}
		pod := rte.DaemonSet(manifests.RTEOptions{Cluster: platform.Cluster{Platform: on}}, pool).Spec.Template.Spec
		for name, want := range map[string]string{exporter: exporterType, mirror: readerType, prepare: readerType} {
			Expect(container(pod, name).SecurityContext.SELinuxOptions).To(Equal(&corev1.SELinuxOptions{Type: want, Level: "s0"}), name)
		}
	},
		Entry("on Kubernetes", platform.Kubernetes, false, "", "spc_t", "spc_t"),
		Entry("on Kubernetes, narrowed", platform.Kubernetes, false, "container_t", "container_t", "spc_t"),
		Entry("on OpenShift, whatever the group asks", platform.OpenShift, false, "spc_t", "container_device_plugin_t", "spc_t"),
		Entry("on HyperShift", platform.HyperShift, false, "", "container_device_plugin_t", "spc_t"),
		Entry("under the custom policy", platform.OpenShift, true, "", "rte.process", "rte.process"),
	)

	It("changes by surge, until that has rolled out, unless the running pods would block it", func() {
		render := func(running *appsv1.DaemonSet, access v1.KubeletAccess, updated int32) *appsv1.DaemonSet {
			ds := rte.DaemonSet(manifests.RTEOptions{}, manifests.Pool{Group: new(reaching(access)), Config: &corev1.ConfigMap{}, Running: running})
			ds.Status = appsv1.DaemonSetStatus{DesiredNumberScheduled: 4, UpdatedNumberScheduled: updated}
			return ds
		}
		surge := HaveField("Spec.UpdateStrategy.RollingUpdate", And(HaveField("MaxUnavailable.String()", "0"), HaveField("MaxSurge.String()", "25%")))
		usual, moved := v1.KubeletAccess{}, v1.KubeletAccess{RootDir: "/data"}
		first := render(nil, usual, 4)
		Expect(first).NotTo(surge)
		Expect(render(first, v1.KubeletAccess{InsecureSkipTLSVerify: true}, 0)).NotTo(surge)

		stuck := render(first, moved, 0)
		Expect(stuck).To(surge)
		Expect(render(stuck, usual, 0)).To(surge)
		done := render(stuck, moved, 4)
		Expect(done).To(surge)
		Expect(render(done, moved, 4)).NotTo(surge)

		By("also in the middle of another rollout")
		Expect(render(render(first, usual, 1), moved, 0)).To(surge)

		By("only once the pods of an earlier installation are gone")
		first.Annotations = nil
		first.Spec.Template.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].MismatchLabelKeys = nil
		upgrading := render(first, moved, 1)
		Expect(upgrading).NotTo(surge)
		upgraded := render(upgrading, usual, 4)
		Expect(upgraded).NotTo(surge)
		Expect(render(render(upgraded, usual, 4), moved, 0)).To(surge)
	})
})
