package workload

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
)

// Variant is the pod that a virtual machine would make after edits of its own fields.
type Variant struct {
	Pod   *corev1.Pod
	Edits []answer.Edit
	// Message tells a person what to change.
	Message string
}

// editor changes a copy of a machine.
type editor struct {
	machine
	Variant
	phrases []string
}

// IsMachine reports whether the template's pod is a launcher, whose requests its author cannot set.
func (t *Template) IsMachine() bool { return t.machine != nil }

func (t *Template) editor() *editor {
	e := &editor{machine: *t.machine}
	own := &e.Spec.Domain.Resources
	own.Requests, own.Limits = own.Requests.DeepCopy(), own.Limits.DeepCopy()
	return e
}

func (e *editor) finish() *Variant {
	e.Pod, e.Message = e.launcher(), strings.Join(e.phrases, ", and ")
	if len(e.Edits) == 0 || validate(e.Pod) != nil {
		return nil
	}
	return &e.Variant
}

// Resized returns edits after which the machine's container asks for these amounts or close to them, or nil if its fields cannot say that.
func (t *Template) Resized(amounts corev1.ResourceList) *Variant {
	e := t.editor()
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		to, from := amounts[name], e.compute().Resources.Requests[name]
		done := false
		switch pages := strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix); {
		case name == corev1.ResourceCPU:
			done = e.setCPUs(to)
		case pages:
			done = e.addMemory(to.Value() - from.Value())
		case name == corev1.ResourceMemory:
			done = e.pageSize() == 0 && e.addMemory(guestShare(to.Value()-from.Value()))
		default:
			done = e.dropDevices(name, int(from.Value()-to.Value()))
		}
		if !done {
			return nil
		}
	}
	return e.finish()
}

// Variants are the edits that leave the guest as it is, and give its emulator thread a whole core or no CPU of its own.
func (t *Template) Variants() []*Variant {
	if t.machine == nil || !t.machine.Spec.Domain.CPU.IsolateEmulator {
		return nil
	}
	even, shared := t.editor(), t.editor()
	if _, has := even.Annotations[evenParityAnnotation]; !has {
		even.Annotations = overlay(even.Annotations, map[string]string{evenParityAnnotation: "true"})
		even.Edits = []answer.Edit{{Field: fmt.Sprintf("%smetadata.annotations[%s]", even.path, evenParityAnnotation), To: "true"}}
		even.phrases = []string{fmt.Sprintf("add %s: \"true\" to %smetadata.annotations (the emulator thread gets a whole core)", evenParityAnnotation, even.path)}
	}
	shared.Spec.Domain.CPU.IsolateEmulator = false
	shared.set("cpu.isolateEmulatorThread", "true", "false")
	shared.phrases[0] += " (the emulator thread shares the guest's CPUs)"
	return slices.DeleteFunc([]*Variant{even.finish(), shared.finish()}, func(v *Variant) bool { return v == nil })
}

// inInstanceType names the fields that differ there.
var inInstanceType = map[string]string{
	"cpu.sockets": "cpu.guest", "cpu.dedicatedCpuPlacement": "cpu.dedicatedCPUPlacement", "devices.gpus": "gpus", "devices.hostDevices": "hostDevices",
}

// record notes the change of a field of the domain, and returns its full name.
func (e *editor) record(field, from, to string) string {
	path := e.path + "spec.domain." + field
	if renamed := inInstanceType[field]; e.typed && renamed != "" {
		path = "instancetype.spec." + renamed
	} else if e.typed {
		path = "instancetype.spec." + field
	}
	e.Edits = append(e.Edits, answer.Edit{Field: path, From: from, To: to})
	return path
}

func (e *editor) set(field, from, to string) {
	e.phrases = append(e.phrases, fmt.Sprintf("set %s to %s", e.record(field, from, to), to))
}

// setResource changes the request and the limit that the machine has.
func (e *editor) setResource(name corev1.ResourceName, change func(resource.Quantity) resource.Quantity) {
	own := &e.Spec.Domain.Resources
	for i, list := range []corev1.ResourceList{own.Requests, own.Limits} {
		if from, has := list[name]; has {
			list[name] = change(from)
			if !e.typed {
				e.set(fmt.Sprintf("resources.%s.%s", []string{"requests", "limits"}[i], name), from.String(), new(list[name]).String())
			}
		}
	}
}

func (e *editor) setCPUs(to resource.Quantity) bool {
	d := &e.Spec.Domain
	switch {
	case !d.CPU.Dedicated:
		e.setResource(corev1.ResourceCPU, func(resource.Quantity) resource.Quantity { return to })
		return to.Equal(e.compute().Resources.Requests[corev1.ResourceCPU])
	case to.MilliValue()%1000 != 0:
		if d.CPU.IsolateEmulator {
			e.set("cpu.isolateEmulatorThread", "true", "false")
		}
		e.set("cpu.dedicatedCpuPlacement", "true", "false")
		d.CPU.pinning = pinning{}
		return true
	}
	vCPUs := int(to.Value()) - int(d.IOThreads.Count)
	if d.CPU.IsolateEmulator {
		vCPUs--
	}
	if vCPUs < 1 || vCPUs > maxVCPUs {
		return false
	}
	e.setTopology(int32(vCPUs))
	e.setResource(corev1.ResourceCPU, func(resource.Quantity) resource.Quantity { return units(vCPUs) })
	return true
}

// setTopology changes one number if that is enough, and otherwise gives the guest one socket of plain cores.
func (e *editor) setTopology(vCPUs int32) {
	cpu := &e.Spec.Domain.CPU
	change := func(field string, value *int32, to int32) {
		if max(*value, 1) != to {
			e.set("cpu."+field, strconv.Itoa(int(max(*value, 1))), strconv.Itoa(int(to)))
			*value = to
		}
	}
	sockets, cores, threads := max(cpu.Sockets, 1), max(cpu.Cores, 1), max(cpu.Threads, 1)
	switch {
	case cpu.Sockets+cpu.Cores+cpu.Threads == 0 && e.vCPUs() > 1: // the request gives the number
	case e.typed || cores == 1 && sockets > 1 && vCPUs%threads == 0:
		change("sockets", &cpu.Sockets, vCPUs/threads)
	case vCPUs%(sockets*threads) == 0:
		change("cores", &cpu.Cores, vCPUs/(sockets*threads))
	default:
		change("cores", &cpu.Cores, vCPUs)
		change("sockets", &cpu.Sockets, 1)
		change("threads", &cpu.Threads, 1)
	}
}

// guestShare is the part of a change in the pod's memory that is the guest's. It is in whole mebibytes, and errs away from 0.
func guestShare(change int64) int64 {
	const mebibyte = 1 << 20
	share := change - change/513
	if change < 0 {
		return (share/mebibyte - 1) * mebibyte
	}
	return (share/mebibyte + 1) * mebibyte
}

func (e *editor) addMemory(bytes int64) bool {
	guest := &e.Spec.Domain.Memory.Guest
	if e.requestedMemory()+bytes <= 0 || !guest.IsZero() && guest.Value()+bytes <= 0 {
		return false
	}
	added := func(from resource.Quantity) resource.Quantity { return inBytes(from.Value() + bytes) }
	if from := *guest; !from.IsZero() {
		*guest = added(from)
		e.set("memory.guest", from.String(), guest.String())
	}
	e.setResource(corev1.ResourceMemory, added)
	return true
}

// dropDevices removes the last entries for a resource. It cannot remove a device that a network adds.
func (e *editor) dropDevices(name corev1.ResourceName, count int) bool {
	devices := &e.Spec.Domain.Devices
	for i, list := range []*[]hostDevice{&devices.HostDevices, &devices.GPUs} {
		kept := slices.Clone(*list)
		for at := len(kept) - 1; at >= 0 && count > 0; at-- {
			if kept[at].Resource == name {
				kept, count = slices.Delete(kept, at, at+1), count-1
			}
		}
		if dropped := len(*list) - len(kept); dropped > 0 {
			path := e.record([]string{"devices.hostDevices", "devices.gpus"}[i], strconv.Itoa(len(*list)), strconv.Itoa(len(kept)))
			e.phrases, *list = append(e.phrases, fmt.Sprintf("remove %d of the %s from %s", dropped, name, path)), kept
		}
	}
	return count == 0
}
