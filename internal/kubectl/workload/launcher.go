package workload

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LauncherContainer is the container of a launcher pod in which the virtual machine runs.
const LauncherContainer = "compute"

const (
	evenParityAnnotation = "alpha.kubevirt.io/EmulatorThreadCompleteToEvenParity"

	schedulableLabel = "kubevirt.io/schedulable"
	// Older releases of KubeVirt set only the second label.
	cpuManagerLabel, oldCPUManagerLabel = "kubevirt.io/cpumanager", "cpumanager"

	kvmDevice, tunDevice, vhostDevice = "devices.kubevirt.io/kvm", "devices.kubevirt.io/tun", "devices.kubevirt.io/vhost-net"
)

// offeredBy says which of them some node has. A described fleet has none, and is judged without them.
func offeredBy(nodes []corev1.Node) map[string]bool {
	offered := map[string]bool{}
	for i := range nodes {
		for _, name := range []string{schedulableLabel, cpuManagerLabel, oldCPUManagerLabel, kvmDevice, tunDevice, vhostDevice, "ephemeral-storage"} {
			_, labelled := nodes[i].Labels[name]
			_, allocatable := nodes[i].Status.Allocatable[corev1.ResourceName(name)]
			offered[name] = offered[name] || labelled || allocatable
		}
	}
	return offered
}

// launcher returns the pod that KubeVirt makes for the machine.
func (m *machine) launcher() *corev1.Pod {
	spec := &m.Spec
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: m.Name, Namespace: m.Namespace, Annotations: m.Annotations, Labels: overlay(m.Labels, map[string]string{"kubevirt.io": "virt-launcher"}),
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{m.compute()}, NodeSelector: m.nodeSelector(), Affinity: spec.Affinity, Tolerations: spec.Tolerations,
			TopologySpreadConstraints: spec.Spread, SchedulerName: spec.SchedulerName, PriorityClassName: spec.PriorityClassName, ResourceClaims: spec.ResourceClaims,
		},
	}
	if devices := &spec.Domain.Devices; isOn(devices.SerialConsole) && isOn(devices.LogSerialConsole) {
		log := m.helper("guest-console-log", cpuAndMemory("5m", "35M"), cpuAndMemory("15m", "60M"))
		log.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, log)
	}
	for i, volume := range spec.Volumes {
		claim := volume.Claim
		if volume.DataVolume != nil {
			claim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: volume.DataVolume.Name}
		}
		if claim != nil {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
		}
		if volume.ContainerDisk != nil {
			pod.Spec.Containers = append(pod.Spec.Containers, m.helper(fmt.Sprint("volume-", i), cpuAndMemory("1m", "1M"), cpuAndMemory("10m", "40M")))
		}
	}
	return pod.DeepCopy()
}

// helper is a small container beside the machine, which must not cost the pod its class.
func (m *machine) helper(name string, requests, limits corev1.ResourceList) corev1.Container {
	if m.guaranteed() {
		requests = limits
	}
	return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: requests, Limits: limits}}
}

func (m *machine) guaranteed() bool {
	own := &m.Spec.Domain.Resources
	equal := func(name corev1.ResourceName) bool {
		limit, limited := own.Limits[name]
		request, requested := own.Requests[name]
		return limited && (!requested || request.Equal(limit))
	}
	return m.Spec.Domain.CPU.Dedicated || equal(corev1.ResourceCPU) && equal(corev1.ResourceMemory)
}

func (m *machine) nodeSelector() map[string]string {
	selector := map[string]string{}
	if m.offered[schedulableLabel] {
		selector[schedulableLabel] = "true"
	}
	for _, label := range []string{cpuManagerLabel, oldCPUManagerLabel} {
		if m.Spec.Domain.CPU.Dedicated && m.offered[label] {
			selector[label] = "true"
			break
		}
	}
	if m.Spec.Architecture != "" && m.offered[schedulableLabel] {
		selector[corev1.LabelArchStable] = m.Spec.Architecture
	}
	return overlay(selector, m.Spec.NodeSelector)
}

func (m *machine) compute() corev1.Container {
	d := &m.Spec.Domain
	c := corev1.Container{Name: LauncherContainer, Resources: corev1.ResourceRequirements{
		Limits: overlay(corev1.ResourceList{}, d.Resources.Limits), Requests: overlay(d.Resources.Limits, d.Resources.Requests),
	}}
	if d.CPU.Dedicated {
		setAmount(&c, corev1.ResourceCPU, m.dedicatedCPUs())
	}
	// Ten virtual CPUs share one real one, unless the machine asks for more.
	shared := *resource.NewMilliQuantity(int64(m.vCPUs()+int(d.IOThreads.Count))*100, resource.DecimalSI)
	c.Resources.Requests = overlay(corev1.ResourceList{corev1.ResourceCPU: shared}, c.Resources.Requests)
	m.setMemory(&c)
	for name, count := range m.devices() {
		setAmount(&c, name, count)
	}
	if m.offered[string(corev1.ResourceEphemeralStorage)] {
		addStorage(&c.Resources)
	}
	return c
}

// addStorage adds what KubeVirt's own files need.
func addStorage(resources *corev1.ResourceRequirements) {
	const name, own = corev1.ResourceEphemeralStorage, 50_000_000
	resources.Requests[name] = inBytes(resources.Requests.StorageEphemeral().Value() + own)
	if limit, limited := resources.Limits[name]; limited {
		resources.Limits[name] = inBytes(limit.Value() + own)
	}
}

// vCPUs is the number of CPUs that the guest sees.
func (m *machine) vCPUs() int {
	d := &m.Spec.Domain
	if d.CPU.Sockets+d.CPU.Cores+d.CPU.Threads > 0 {
		return int(max(d.CPU.Sockets, 1)) * int(max(d.CPU.Cores, 1)) * int(max(d.CPU.Threads, 1))
	}
	return int(cmp.Or(d.Resources.Limits.Cpu().Value(), d.Resources.Requests.Cpu().Value(), 1))
}

func (m *machine) dedicatedCPUs() int {
	d := &m.Spec.Domain
	cpus := m.vCPUs() + int(d.IOThreads.Count)
	if !d.CPU.IsolateEmulator {
		return cpus
	}
	// KubeVirt counts a pool of I/O threads a second time when it tests for an even number.
	tested := cpus
	if d.IOThreadsPolicy == "supplementalPool" {
		tested += int(d.IOThreads.Count)
	}
	if _, even := m.Annotations[evenParityAnnotation]; even && tested%2 == 0 {
		return cpus + 2
	}
	return cpus + 1
}

// requestedMemory is in bytes, without the overhead.
func (m *machine) requestedMemory() int64 {
	d := &m.Spec.Domain
	return cmp.Or(d.Resources.Requests.Memory().Value(), d.Resources.Limits.Memory().Value(), d.Memory.Guest.Value(), m.pageSize())
}

// pageSize is 0 for a machine without huge pages.
func (m *machine) pageSize() int64 {
	size, _ := resource.ParseQuantity(m.Spec.Domain.Memory.Hugepages.PageSize)
	if validateAmount(corev1.ResourceMemory, size) != nil {
		return 0
	}
	return size.Value()
}

// setMemory takes the guest's memory from huge pages if it has them, and adds the overhead in plain memory.
func (m *machine) setMemory(c *corev1.Container) {
	d := &m.Spec.Domain
	request, limit, overhead := m.requestedMemory(), d.Resources.Limits.Memory().Value(), m.overhead()
	if d.CPU.Dedicated {
		limit = request
	}
	limits, inPages := corev1.ResourceList{}, int64(0)
	if size := d.Memory.Hugepages.PageSize; size != "" {
		inPages = min(request, cmp.Or(d.Memory.Guest.Value(), request))
		limits[corev1.ResourceName(corev1.ResourceHugePagesPrefix+size)] = inBytes(inPages)
	}
	if limit > 0 {
		limits[corev1.ResourceMemory] = inBytes(limit - inPages + overhead)
	}
	if d.Resources.OvercommitGuestOverhead && inPages == 0 {
		overhead = 0
	}
	c.Resources.Limits = overlay(c.Resources.Limits, limits)
	c.Resources.Requests = overlay(c.Resources.Requests, limits, corev1.ResourceList{corev1.ResourceMemory: inBytes(request - inPages + overhead)})
}

// overhead is the bytes that the launcher needs beside the guest's.
func (m *machine) overhead() int64 {
	const processes, perCPU, ioThread = 240, 8, 8
	spec, devices := &m.Spec, &m.Spec.Domain.Devices
	sriov, passt := false, false
	for _, i := range devices.Interfaces {
		sriov, passt = sriov || i.SRIOV != nil, passt || i.Passt != nil
	}
	liveness, readiness := spec.LivenessProbe.Exec != nil, spec.ReadinessProbe.Exec != nil
	mebibytes := processes + perCPU*int64(m.vCPUs()) + ioThread
	for _, extra := range []struct {
		applies   bool
		mebibytes int64
	}{
		{isOn(devices.Graphics), 32},
		{spec.Architecture == "arm64", 128},
		{sriov || len(devices.GPUs)+len(devices.HostDevices) > 0, 1024},
		{liveness, 10}, {readiness, 10}, {liveness || readiness, 100},
		{spec.Domain.LaunchSecurity.SEV != nil || spec.Domain.LaunchSecurity.SNP != nil, 256},
		{devices.TPM != nil && isOn(devices.TPM.Enabled), 53},
		{m.guaranteed(), 100},
		{passt, 250},
	} {
		if extra.applies {
			mebibytes += extra.mebibytes
		}
	}
	// The page tables are worked out from whole kilobytes.
	return mebibytes<<20 + (m.requestedMemory()+999)/1000*1000/512
}

func (m *machine) devices() map[corev1.ResourceName]int {
	devices, counts := &m.Spec.Domain.Devices, map[corev1.ResourceName]int{}
	for _, device := range slices.Concat(devices.GPUs, devices.HostDevices) {
		if device.Resource != "" {
			counts[device.Resource]++
		}
	}
	for _, name := range m.networkDevices {
		counts[name]++
	}
	virtio := len(devices.Interfaces) == 0 && isOn(devices.PodInterface)
	for _, i := range devices.Interfaces {
		virtio = virtio || cmp.Or(i.Model, "virtio") == "virtio"
	}
	for name, needed := range map[string]bool{kvmDevice: true, tunDevice: len(devices.Interfaces) > 0 || isOn(devices.PodInterface), vhostDevice: virtio} {
		if needed && m.offered[name] {
			counts[corev1.ResourceName(name)] = 1
		}
	}
	return counts
}
