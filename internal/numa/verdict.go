package numa

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Fit is the short form of a verdict.
type Fit struct {
	Cause Cause
	// Zones is where the pod's resources would be aligned. It is empty if there are none, or under PolicyNone.
	Zones Mask
	// Aligned is false under PolicyNone, and where best-effort would settle for less than the best.
	Aligned bool
}

// Verdict is the kubelet's answer to a pod.
type Verdict struct {
	Fit
	// Reason is the kubelet's own word for a refusal. It is empty where no refusal is foreseen.
	Reason string
	// Demanded is set if the pod's annotation refuses the node, and not the kubelet.
	Demanded Alignment
	// Containers has the Topology Manager's choice for each container of a pod that fits.
	Containers []Placement
	Fault      Fault
	// Varies is set if the answer, its reason or its zones differ between the states
	// that the node could be in. The details are then of one that refuses, if any does.
	Varies bool
	// Doubt names the pods that a refusal depends on, where pods are leaving.
	Doubt Doubt
	// Inexact says why the node's report is not exact.
	Inexact string
	// Work estimates the kubelet's CPU time for the admission. It leaves out steps of under 100 ms.
	Work time.Duration
}

// Placement is the zones of one container. They are empty where the Topology Manager chooses none.
type Placement struct {
	Name  string
	Zones Mask
	// Unaligned is set where the container has nothing to align, so that Zones binds it to nothing.
	Unaligned bool
}

// Fault has the numbers behind a refusal.
type Fault struct {
	// Container is empty where the pod is aligned as a whole.
	Container string
	Want
	// With lists the other resources that have to share the zones, where that is the trouble.
	With []Want
	// ThreadsPerCore is set where full-pcpus-only refuses.
	ThreadsPerCore int
	// Zones is where the pod would be under CauseSplit, and its CPUs under CauseOtherZones.
	Zones Mask
	// Setting describes the setting behind CauseUnknownSetting, CauseNoAlignment or CauseBadAnnotation.
	Setting string
	// Failure describes what the kubelet would do under CauseCrash and CauseStall, with the remedy.
	Failure string
}

// Want is a request for one resource, and what there is of it, in CPUs, bytes or devices.
type Want struct {
	Resource corev1.ResourceName
	Need     int64
	// Written is Need as the pod has it, where [FormatAmount] would give something else.
	Written string
	// Width is the number of zones that the request must fit in. It is 0 if any will do.
	Width int
	// Free has one entry for each zone that has the resource, or one for the node if Width is 0.
	Free []int64
}

// merge adds the verdict of another run. A refusal outranks an admission.
func (v *Verdict) merge(other Verdict) {
	varies := v.Varies || v.Reason != other.Reason || !slices.Equal(v.Containers, other.Containers)
	v.Aligned = v.Aligned && other.Aligned
	if v.Cause == Fits && other.Cause != Fits {
		*v = other
	}
	v.Varies = varies
}

// Shortfall ranks refusals: it is the part of the request that is missing in the
// best zones, from 0 to 1. The node with the least is the closest to fitting.
func (v Verdict) Shortfall() float64 {
	want := v.Fault.Want
	switch {
	case v.Cause == Fits:
		return 0
	case v.Cause.Permanent() || want.Need == 0:
		return 1
	}
	richest := slices.SortedFunc(slices.Values(want.Free), func(a, b int64) int { return cmp.Compare(b, a) })
	missing := want.Need
	for _, free := range richest[:min(max(want.Width, 1), len(richest))] {
		missing -= free
	}
	return float64(max(missing, 0)) / float64(want.Need)
}

// String explains the verdict, as in "app needs 8 CPUs in one zone; free: 6, 6".
func (v Verdict) String() string {
	return v.Describe(func(uid types.UID) string { return string(uid) })
}

// Describe is String with names for the pods of the verdict's doubt.
func (v Verdict) Describe(name func(types.UID) string) string {
	if v.Cause == Fits {
		if v.Zones == 0 {
			return "fits"
		}
		return "fits in " + v.Zones.Named()
	}
	text := v.explain()
	if v.Demanded != "" {
		text += fmt.Sprintf(" (the pod has %s: %s)", wellknown.AlignmentAnnotation, v.Demanded)
	}
	if len(v.Doubt.Pods) > 0 {
		text += v.Doubt.describe(name)
	} else if v.Varies && v.Cause != CauseUncertain {
		text += " (in one of the states that the node could be in)"
	}
	if v.Inexact != "" {
		text += " (the node's report is inexact: " + v.Inexact + ")"
	}
	return text
}

func (v Verdict) explain() string {
	f := v.Fault
	who := cmp.Or(f.Container, "the pod")
	switch v.Cause {
	case CauseCPU, CauseMemory, CauseHugePages, CauseDevice:
		return fmt.Sprintf("%s needs %s%s; free: %s", who, f.amount(), f.where(), f.free())
	case CauseInitZone:
		return fmt.Sprintf("%s needs %s%s, and must stay where its init container ran; free: %s", who, f.amount(), f.where(), f.free())
	case CauseMemoryGroup:
		return fmt.Sprintf("%s needs %s%s, but a zone's memory serves either alone or in one group, and other pods have decided which; free: %s",
			who, f.amount(), f.where(), f.free())
	case CauseApart:
		return fmt.Sprintf("%s needs %s together%s; free: %s", who, f.each(" and ", Want.amount), f.where(),
			f.each("; ", func(w Want) string { return string(w.Resource) + " " + w.free() }))
	case CauseWidths:
		return fmt.Sprintf("%s needs %s, but the kubelet aligns only resources that need equally many zones",
			who, f.each(" and ", func(w Want) string { return w.amount() + w.where() }))
	case CauseWholeCores:
		threads := int64(f.ThreadsPerCore)
		return fmt.Sprintf("%s asks for %s, but the node gives only whole cores of %d threads; ask for %d",
			who, f.amount(), threads, (f.Need/threads+1)*threads)
	case CauseFreeCores:
		return fmt.Sprintf("%s needs %s in whole cores; free: %s", who, f.amount(), f.free())
	case CausePartialBytes:
		return who + " asks for memory that is not a whole number of bytes; give it in Mi"
	case CauseSharedPool:
		return "the pinned containers take all of spec.resources; raise it, so that the others have a share"
	case CauseSplit:
		return "the kubelet would spread the pod over " + f.Zones.Named()
	case CauseOtherZones:
		return "the kubelet would pin the pod's CPUs in " + f.Zones.Named() + ", away from its DRA devices"
	case CauseUnknownSetting, CauseNoAlignment, CauseBadAnnotation:
		return f.Setting
	case CauseCrash, CauseStall:
		return f.Failure
	default:
		return v.Cause.String()
	}
}

func (f Fault) each(separator string, describe func(Want) string) string {
	parts := []string{describe(f.Want)}
	for _, want := range f.With {
		parts = append(parts, describe(want))
	}
	return strings.Join(parts, separator)
}

func (w Want) amount() string {
	number := cmp.Or(w.Written, FormatAmount(w.Resource, w.Need))
	if w.Written == "" && w.Need == maxAmount {
		number = "at least " + number
	}
	switch {
	case w.Resource == corev1.ResourceCPU:
		return number + " " + plural(w.Need, "CPU")
	case IsMemory(w.Resource):
		return number + " of " + string(w.Resource)
	}
	return number + " " + string(w.Resource)
}

func (w Want) where() string {
	switch w.Width {
	case 0:
		return ""
	case 1:
		return " in one zone"
	}
	return fmt.Sprintf(" in %d zones", w.Width)
}

func (w Want) free() string {
	parts := make([]string, len(w.Free))
	for i, n := range w.Free {
		parts[i] = FormatAmount(w.Resource, n)
	}
	return strings.Join(parts, ", ")
}

// FormatAmount writes a number of CPUs, bytes or devices for people. Large amounts of memory are rounded down to Mi.
func FormatAmount(name corev1.ResourceName, n int64) string {
	if !IsMemory(name) {
		return strconv.FormatInt(n, 10)
	}
	if n > 1<<30 {
		n &^= 1<<20 - 1
	}
	return resource.NewQuantity(n, resource.BinarySI).String()
}

func plural(n int64, word string) string {
	if n == 1 {
		return word
	}
	return word + "s"
}
