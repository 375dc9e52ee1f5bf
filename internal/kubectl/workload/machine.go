package workload

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

const instanceTypeGroup = "instancetype.kubevirt.io"

// machine is all that a launcher pod is worked out from.
type machine struct {
	instance
	// path locates the instance's metadata and spec in its object. It is empty or ends in a dot.
	path string
	// typed is set if an instance type gives the CPUs, memory and devices.
	typed          bool
	networkDevices []corev1.ResourceName
	// offered has those of KubeVirt's own labels and resources that some node has.
	offered map[string]bool
}

func readVirtualMachineInstance(s *source) {
	var object instance
	if s.decode(&object, inResources) {
		s.addMachine(&machine{instance: object}, 1, s.isNamed)
	}
}

func (s *source) isNamed(name string) bool { return name == s.Name }

func readVirtualMachine(s *source) {
	var object struct {
		Spec virtualMachineSpec `json:"spec"`
	}
	if !s.decode(&object, inResources) {
		return
	}
	if spec := &object.Spec; !spec.Running && cmp.Or(spec.RunStrategy, "Halted") == "Halted" {
		s.note("it is stopped, and is counted as it will be when it is started")
	}
	s.addVirtualMachine(&object.Spec, "spec.template.", 1, s.isNamed)
}

func readInstanceReplicaSet(s *source) {
	var object struct {
		Spec struct {
			Replicas *int32   `json:"replicas"`
			Template instance `json:"template"`
		} `json:"spec"`
	}
	if s.decode(&object, inResources) {
		generated := func(name string) bool { return strings.HasPrefix(name, s.Name) && len(name) == len(s.Name)+5 }
		s.addMachine(&machine{instance: object.Spec.Template, path: "spec.template."}, s.count("spec.replicas", object.Spec.Replicas, 1), generated)
	}
}

func readVirtualMachinePool(s *source) {
	var object struct {
		Spec struct {
			Replicas *int32 `json:"replicas"`
			Template struct {
				Spec virtualMachineSpec `json:"spec"`
			} `json:"virtualMachineTemplate"`
		} `json:"spec"`
	}
	if s.decode(&object, inResources) {
		numbered := func(name string) bool { return strings.TrimRight(name, "0123456789") == s.Name+"-" }
		s.addVirtualMachine(&object.Spec.Template.Spec, "spec.virtualMachineTemplate.spec.template.", s.count("spec.replicas", object.Spec.Replicas, 1), numbered)
	}
}

func (s *source) addVirtualMachine(spec *virtualMachineSpec, path string, replicas int, named func(string) bool) {
	m := &machine{instance: spec.Template, path: path}
	if ref := spec.InstanceType; ref != nil {
		namespace := ""
		if kind := strings.ToLower(ref.Kind); kind == "virtualmachineinstancetype" || kind == "virtualmachineinstancetypes" {
			namespace = s.Namespace
		}
		known := lookUp(s.Definitions.InstanceTypes, namespace, ref.Name)
		if known == nil {
			s.block("instance type %.253q %s, so the machine's size is not known; give it with -f", ref.Name, unread)
			return
		}
		m.take(&known.Spec)
	}
	s.addMachine(m, replicas, named)
}

func (m *machine) take(t *instanceTypeSpec) {
	d := &m.Spec.Domain
	m.typed, m.Annotations = true, overlay(t.Annotations, m.Annotations)
	m.Spec.NodeSelector, m.Spec.SchedulerName = overlay(t.NodeSelector, m.Spec.NodeSelector), cmp.Or(m.Spec.SchedulerName, t.SchedulerName)
	d.CPU.Sockets, d.CPU.Cores, d.CPU.Threads = t.CPU.Guest, 1, 1
	d.CPU.Dedicated, d.CPU.IsolateEmulator = d.CPU.Dedicated || t.CPU.Dedicated, d.CPU.IsolateEmulator || t.CPU.IsolateEmulator
	d.Memory.Guest, d.Memory.Hugepages.PageSize = t.Memory.Guest, cmp.Or(t.Memory.Hugepages.PageSize, d.Memory.Hugepages.PageSize)
	d.IOThreads.Count = cmp.Or(t.IOThreads.Count, d.IOThreads.Count)
	d.Devices.GPUs, d.Devices.HostDevices = slices.Concat(d.Devices.GPUs, t.GPUs), slices.Concat(d.Devices.HostDevices, t.HostDevices)
	if percent := t.Memory.OvercommitPercent; percent > 0 && percent <= 100 && validateAmount(corev1.ResourceMemory, t.Memory.Guest) == nil {
		d.Resources.Requests = overlay(d.Resources.Requests, corev1.ResourceList{corev1.ResourceMemory: inBytes(t.Memory.Guest.Value() * (100 - percent) / 100)})
	}
}

func (s *source) addMachine(m *machine, replicas int, named func(string) bool) {
	s.checkMachine(m)
	if s.err != nil {
		return
	}
	for _, n := range m.Spec.Networks {
		if n.Multus == nil {
			continue
		}
		if name := s.annotationsOf(networkNamed(n.Multus.NetworkName))[resourceNameAnnotation]; name != "" {
			m.networkDevices = append(m.networkDevices, corev1.ResourceName(name))
		}
	}
	m.Name, m.Namespace, m.offered = s.Name, s.Namespace, offeredBy(s.Nodes)
	if !m.offered[schedulableLabel] {
		s.note("no node has the label %s, so the labels and devices that KubeVirt gives its nodes are not checked", schedulableLabel)
	}
	s.note("its launcher pod is worked out as KubeVirt's stock settings make it, with %s of memory overhead", new(inBytes(m.overhead()>>20<<20)))
	owns := controlledBy("VirtualMachineInstance", func(name string, _ *corev1.Pod) bool { return named(name) })
	s.add(Template{Path: strings.TrimSuffix(m.path, "."), Replicas: replicas, Pod: m.launcher(), Estimated: true, owns: owns, machine: m}, nil)
}

// maxVCPUs is above what any hypervisor allows.
const maxVCPUs = 1 << 14

// checkMachine refuses what KubeVirt would, as far as the launcher pod depends on it.
func (s *source) checkMachine(m *machine) {
	d, path := &m.Spec.Domain, m.path+"spec.domain"
	for _, count := range []int32{d.CPU.Sockets, d.CPU.Cores, d.CPU.Threads, d.IOThreads.Count} {
		if count < 0 || count > maxVCPUs {
			s.fail("%s has %d sockets, cores or threads; give a number from 0 to %d", path, count, maxVCPUs)
		}
	}
	own := corev1.ResourceRequirements{Limits: d.Resources.Limits, Requests: d.Resources.Requests}
	if err := cmp.Or(validateResources(&own), validateAmount(corev1.ResourceMemory, d.Memory.Guest)); err != nil {
		s.fail("%s: %w", path, err)
	}
	if _, err := limits.ParseAmount(cmp.Or(d.Memory.Hugepages.PageSize, "1")); err != nil {
		s.fail("%s.memory.hugepages.pageSize: %w", path, err)
	}
	switch {
	case s.err != nil:
	case m.requestedMemory() == 0:
		s.fail("it has no memory; set %s.memory.guest", path)
	case d.CPU.IsolateEmulator && !d.CPU.Dedicated:
		s.fail("%s.cpu.isolateEmulatorThread needs dedicatedCpuPlacement; set both or neither", path)
	case m.vCPUs() > maxVCPUs:
		s.fail("it has %d virtual CPUs, and at most %d are read", m.vCPUs(), maxVCPUs)
	}
}

func isOn(byDefault *bool) bool { return ptr.Deref(byDefault, true) }

func inBytes(amount int64) resource.Quantity { return *resource.NewQuantity(amount, resource.BinarySI) }
