package spp

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/module/spp/eal"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// The labels and annotations of a switch's pods.
const (
	// SwitchLabel holds the name of the Spp, and is also on its Service and NetworkPolicy.
	SwitchLabel = "nearside.dev/spp"
	RoleLabel   = "nearside.dev/spp-role"

	entryAnnotation = "nearside.dev/spp-entry"
	// DigestAnnotation holds what [Stack.Digest] was when the pod was made.
	DigestAnnotation = "nearside.dev/spp-digest"
	// PrimaryAnnotation is on a dependent pod, and holds the [RunID] of the primary that it was made for.
	PrimaryAnnotation = "nearside.dev/spp-primary"
)

// HugePages is the resource that the pods ask for.
const HugePages corev1.ResourceName = corev1.ResourceHugePagesPrefix + "1Gi"

const (
	pageSize = 1 << 30
	// launcher names the init container of an exclusive pod, and its volume.
	launcher = "nearside-launcher"
	// graceSeconds is short, since a process that ignores SIGTERM holds up its successor.
	graceSeconds = 10
)

// Site is what a pod needs to know beyond the spec.
type Site struct {
	Hostname, VIP string
	// PrimaryRun is the [RunID] of the primary.
	PrimaryRun string
	// CPUStep is the number of threads in a core, on a node that hands out only whole cores.
	CPUStep int
}

// IdentityOf returns the process that a pod was made for. The role is empty for a pod of networking-spp.
func IdentityOf(pod *corev1.Pod) Identity {
	return Identity{Role(pod.Labels[RoleLabel]), pod.Annotations[entryAnnotation]}
}

// HostnameOf returns the hostname label of the node that a pod was made for.
func HostnameOf(pod *corev1.Pod) string { return pod.Spec.NodeSelector[corev1.LabelHostname] }

// RunID identifies one run of a pod's process, from start to exit. It is empty while none runs. Sidecars do not count.
func RunID(pod *corev1.Pod) string {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == IdentityOf(pod).container() && status.State.Running != nil {
			return fmt.Sprint(pod.UID, "/", status.RestartCount)
		}
	}
	return ""
}

func (i Identity) container() string {
	switch i.Role {
	case Ctl, Primary:
		return i.Name
	case Mirror:
		return string(Vf)
	case App:
		return "container"
	}
	return string(i.Role)
}

// Digest changes when the process has to be started again. It leaves out what only a new pod needs, such as
// tolerations, and all that Nearside adds, such as its own image, so that an upgrade of Nearside interrupts no traffic.
func (s *Stack) Digest(p *Process, site Site) string {
	data, _ := json.Marshal(struct { // strings and numbers cannot fail
		Identity
		Hostname, Image string
		Command         []string
		SocketMem       eal.Megabytes `json:",omitempty"`
		Exclusive       bool          `json:",omitempty"`
		Capture         *capture      `json:",omitempty"`
	}{p.Identity, site.Hostname, p.image, p.command(site.VIP), p.socketMem, s.pins(p), p.capture})
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

func (s *Stack) pins(p *Process) bool { return s.Exclusive() && p.Role != Ctl }

func (s *Stack) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name, Labels: labels.Set{wellknown.ManagedByLabel: wellknown.ManagedBy, SwitchLabel: s.Name}}
}

func (s *Stack) emptyPod(name, hostname string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: s.meta(name), Spec: corev1.PodSpec{
		NodeSelector: map[string]string{corev1.LabelHostname: hostname}, Tolerations: slices.Clone(s.Spec.Tolerations),
		ImagePullSecrets: slices.Clone(s.Spec.ImagePullSecrets), PriorityClassName: s.Spec.PriorityClassName,
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(graceSeconds)),
	}}
}

// Pod returns the pod of a process.
func (s *Stack) Pod(p *Process, site Site) *corev1.Pod {
	pod := s.emptyPod(p.PodName, site.Hostname)
	c := &corev1.Container{
		Name: p.container(), Image: p.image, Command: literal(p.command(site.VIP)),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	pod.Labels[RoleLabel] = string(p.Role)
	pod.Annotations = map[string]string{entryAnnotation: p.Name, DigestAnnotation: s.Digest(p, site)}
	if p.Dependent {
		pod.Annotations[PrimaryAnnotation] = site.PrimaryRun
	}
	if p.Role == Ctl {
		s.makeCtl(pod, c)
	} else {
		makeDPDK(pod, c, p)
	}
	if s.pins(p) {
		s.pin(pod, c, p, max(site.CPUStep, 1))
	}
	pod.Spec.Containers = []corev1.Container{*c}
	return pod
}

// literal keeps the kubelet from expanding $(NAME).
func literal(command []string) []string {
	escaped := make([]string, len(command))
	for i, arg := range command {
		escaped[i] = strings.ReplaceAll(arg, "$", "$$")
	}
	return escaped
}

func unprivileged() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

func makeDPDK(pod *corev1.Pod, c *corev1.Container, p *Process) {
	c.SecurityContext, pod.Spec.HostPID = &corev1.SecurityContext{Privileged: new(true)}, !p.ownsMemory
	c.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi"), HugePages: *resource.NewQuantity(p.hugePages(), resource.BinarySI)}
	c.Resources.Requests = c.Resources.Limits.DeepCopy()
	// With no limit the pod stays in the shared pool, but the node is charged for the lcores that poll.
	milliCPUs := int64(p.lcores.Len()) * 1000
	if p.Role != App {
		milliCPUs -= 900
	}
	c.Resources.Requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(milliCPUs, resource.DecimalSI)

	share := func(name, path string, wanted bool) {
		if wanted {
			mount(pod, c, corev1.VolumeMount{Name: name, MountPath: path}, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}})
		}
	}
	share("hugepages", hugePagesDir, true)
	share("dpdk", "/var/run", true)
	share("tmp", "/tmp", p.Role != Primary)
	share("nic", "/sys/devices", p.Role != App)
	share("lib", "/lib/sys/systemd-coredump", p.Role == Vf || p.Role == Mirror)
	if dirs := p.capture; dirs != nil {
		// The kubelet keeps a subPath within its volume, whatever symbolic links it meets.
		mount(pod, c, corev1.VolumeMount{Name: "outdir", MountPath: dirs.Inside, SubPath: dirs.Below},
			corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dirs.Root, Type: new(corev1.HostPathDirectoryOrCreate)}})
	}
}

func mount(pod *corev1.Pod, c *corev1.Container, at corev1.VolumeMount, source corev1.VolumeSource) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: at.Name, VolumeSource: source})
	c.VolumeMounts = append(c.VolumeMounts, at)
}

// hugePages is the bytes of socket-mem in whole pages for each zone, and at least one page.
func (p *Process) hugePages() (bytes int64) {
	for _, megabytes := range p.socketMem {
		bytes += inPages(megabytes)
	}
	return max(bytes, pageSize)
}

func inPages(megabytes int64) int64 { return roundUp(megabytes<<20, pageSize) }

func roundUp[T int | int64](n, step T) T { return (n + step - 1) / step * step }

// pin makes the pod Guaranteed, and starts its process through the launcher. The init container asks
// for just what the process does, so that the kubelet passes it all on and holds nothing more.
func (s *Stack) pin(pod *corev1.Pod, c *corev1.Container, p *Process, step int) {
	launch := eal.Launch{CPUs: roundUp(p.lcores.Len(), step), Command: c.Command}
	c.Command = launch.Wrapped()
	c.Resources.Limits[corev1.ResourceCPU] = *resource.NewQuantity(int64(launch.CPUs), resource.DecimalSI)
	c.Resources.Requests = c.Resources.Limits.DeepCopy()

	mount(pod, c, corev1.VolumeMount{Name: launcher, MountPath: eal.LauncherDir, ReadOnly: true}, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	pod.Spec.InitContainers = []corev1.Container{{
		Name: launcher, Image: s.settings.Image.Name, ImagePullPolicy: s.settings.Image.PullPolicy, Command: eal.InstallCommand(),
		Resources: *c.Resources.DeepCopy(), SecurityContext: unprivileged(), TerminationMessagePolicy: c.TerminationMessagePolicy,
		VolumeMounts: []corev1.VolumeMount{{Name: launcher, MountPath: eal.LauncherDir}},
	}}
}
