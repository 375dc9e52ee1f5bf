package manifests

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// kubeletMount is where the mirror and the init container see the kubelet's root directory.
const kubeletMount = "/host-kubelet"

// connectToKubelet gives each container its part of the kubelet's socket and files.
func connectToKubelet(pod *corev1.PodSpec, o RTEOptions, access v1.KubeletAccess) {
	root := path.Clean(access.RootDir)
	// With a mistyped root the pod must still start, so that the exporter can say what is wrong.
	kind := corev1.HostPathDirectoryOrCreate
	if root == v1.DefaultKubeletRootDir {
		kind = corev1.HostPathDirectory
	}
	addHostPath(pod, "host-kubelet", root, kind)
	addHostPath(pod, "host-podresources", path.Join(root, "pod-resources"), kind)
	addHostPath(pod, "host-kubelet-pki", path.Join(root, "pki"), corev1.HostPathDirectoryOrCreate)

	exporter := podinfo.Container(pod, ExporterContainer)
	switch {
	case access.InsecureSkipTLSVerify:
		exporter.Args = append(exporter.Args, "--kubelet-insecure-tls")
	case o.KubeletCA != "":
		mountReadOnly(exporter, "kubelet-ca", "/etc/kubelet-ca", "--kubelet-ca-file=/etc/kubelet-ca/"+wellknown.KubeletCAKey)
	}
	if access.StateFiles == v1.Disabled {
		pod.InitContainers, pod.Containers = nil, []corev1.Container{*exporter}
		return
	}
	mountReadOnly(exporter, "kubelet-state", "/run/kubelet-state", "--state-dir=/run/kubelet-state")
	exporter.VolumeMounts = append(exporter.VolumeMounts, corev1.VolumeMount{Name: "kubelet-pin", MountPath: "/run/kubelet-pin"})
	exporter.Args = append(exporter.Args, "--pin-dir=/run/kubelet-pin")
	if access.ConfigIsComplete {
		exporter.Args = append(exporter.Args, "--kubelet-config-complete")
	}
	if root != v1.DefaultKubeletRootDir {
		followMovedRoot(pod, root)
	}
	mountKubeletConfig(pod, o.Cluster.Platform, access)
}

func followMovedRoot(pod *corev1.PodSpec, root string) {
	mirror, prepare := podinfo.Container(pod, MirrorContainer), podinfo.Container(pod, PrepareContainer)
	// The kubelet moves neither its device checkpoint nor its certificate along with its root.
	mountReadOnly(mirror, "host-device-plugins", "/host-device-plugins", "--device-plugins-dir=/host-device-plugins")
	mountReadOnly(prepare, "host-default-pki", "/host-pki", "--cert-dir=/host-pki")
	// A mistyped root lacks the mount points of the mirror's masks, so the init container has the kubelet make them.
	for _, dir := range []string{"plugins", "pods"} {
		mask := slices.IndexFunc(prepare.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == "mask-"+dir })
		prepare.VolumeMounts[mask].Name = "host-kubelet-" + dir
		addHostPath(pod, "host-kubelet-"+dir, path.Join(root, dir), corev1.HostPathDirectoryOrCreate)
	}
}

func mountKubeletConfig(pod *corev1.PodSpec, on platform.Platform, access v1.KubeletAccess) {
	mirror := podinfo.Container(pod, MirrorContainer)
	file, dir := access.ConfigFile, access.ConfigDir
	if on.IsOpenShiftFamily() && file == "" {
		file = "/etc/kubernetes/kubelet.conf"
	}
	if on.IsOpenShiftFamily() && dir == "" {
		dir = "/etc/openshift/kubelet.conf.d"
		mirror.Args = append(mirror.Args, "--kubelet-config-dir-optional")
	}
	// Only the file itself is mounted, since its directory often holds the cluster's keys.
	for _, source := range []struct {
		path, flag, volume string
		kind               corev1.HostPathType
	}{
		{file, "--kubelet-config-file=", "host-kubelet-config", corev1.HostPathUnset},
		{dir, "--kubelet-config-dir=", "host-kubelet-drop-ins", corev1.HostPathDirectoryOrCreate},
	} {
		if below, inRoot := strings.CutPrefix(source.path, path.Clean(access.RootDir)+"/"); inRoot {
			mirror.Args = append(mirror.Args, source.flag+path.Join(kubeletMount, below))
		} else if source.path != "" {
			addHostPath(pod, source.volume, path.Clean(source.path), source.kind)
			mountReadOnly(mirror, source.volume, "/"+source.volume, source.flag+"/"+source.volume)
		}
	}
}

func addHostPath(pod *corev1.PodSpec, name, hostPath string, kind corev1.HostPathType) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: hostPath, Type: &kind},
	}})
}

// accessHash is the DaemonSet's annotation for the settings that only a node can prove wrong.
const accessHash = "nearside.dev/kubelet-access"

// surgeOnNewAccess keeps each running pod until its replacement is Ready, while a change of those settings rolls out.
// Other changes do not surge, because on a full node a second node-critical pod preempts a workload.
func surgeOnNewAccess(ds, running *appsv1.DaemonSet, access v1.KubeletAccess) {
	if running != nil && blocksSurge(running) {
		return
	}
	settings := fmt.Sprintf("%q", []string{path.Clean(access.RootDir), access.ConfigFile, access.ConfigDir, access.SELinuxType})
	hash := fmt.Sprintf("%.8x", sha256.Sum256([]byte(settings)))
	ds.Annotations = map[string]string{accessHash: hash}
	if running == nil {
		return
	}
	changed := cmp.Or(running.Annotations[accessHash], hash) != hash
	if changed || surges(running) && !rolledOut(running) {
		update := ds.Spec.UpdateStrategy.RollingUpdate
		update.MaxSurge, update.MaxUnavailable = update.MaxUnavailable, new(intstr.FromInt32(0))
	}
}

// blocksSurge reports whether a DaemonSet may still have pods of an earlier installation, which admit
// no second exporter to their node. It gets the annotation only when those are gone.
func blocksSurge(ds *appsv1.DaemonSet) bool {
	if ds.Annotations[accessHash] != "" {
		return false
	}
	affinity := ds.Spec.Template.Spec.Affinity
	if affinity == nil || affinity.PodAntiAffinity == nil || !rolledOut(ds) {
		return true
	}
	return slices.ContainsFunc(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PodAffinityTerm) bool { return len(term.MismatchLabelKeys) == 0 })
}

func rolledOut(ds *appsv1.DaemonSet) bool {
	return ds.Status.ObservedGeneration >= ds.Generation && ds.Status.UpdatedNumberScheduled >= ds.Status.DesiredNumberScheduled
}

func surges(ds *appsv1.DaemonSet) bool {
	update := ds.Spec.UpdateStrategy.RollingUpdate
	return update != nil && update.MaxUnavailable != nil && *update.MaxUnavailable == intstr.FromInt32(0)
}
