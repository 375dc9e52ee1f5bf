package differential

import (
	"encoding/json"
	"fmt"
	"slices"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// alignmentTally counts admitted pods, as judged from a fresh report.
type alignmentTally struct {
	// promised pods would have been let in with the annotation required, and pinned ones had the zones of their CPUs foreseen for sure.
	promised, pinned int
	// missed pods were spread more widely than they need, and held ones were not, but would have waited with that annotation.
	missed, held int
}

func (t *alignmentTally) add(other alignmentTally) {
	*t = alignmentTally{t.promised + other.promised, t.pinned + other.pinned, t.missed + other.missed, t.held + other.held}
}

func (t alignmentTally) String() string {
	return fmt.Sprintf("with the annotation required: %d pods let in and aligned, %d kept from a split, %d kept though they lay in few zones; "+
		"the zones of %d pods' CPUs were promised", t.promised, t.missed, t.held, t.pinned)
}

func (t alignmentTally) expectTelling() {
	Expect(min(t.promised, t.pinned)).To(BeNumerically(">", *admissions/10), "too few promises to prove anything")
	Expect(t.missed).To(BeNumerically(">", 0), "the kubelet must split some pods")
}

// outcome is the managers' own record of an admitted pod.
type outcome struct {
	// cpus has the zones of each container's exclusive CPUs, and hints those that the Topology Manager chose for it.
	cpus, hints map[string]numa.Mask
	// held has the zones of each container's CPUs and memory, and devices those of each of its devices.
	held    map[string]numa.Mask
	devices map[string][]numa.Mask
}

func (h *history) outcomeOf(pod *corev1.Pod) outcome {
	o := outcome{map[string]numa.Mask{}, map[string]numa.Mask{}, map[string]numa.Mask{}, map[string][]numa.Mask{}}
	for name, placement := range h.kubelet.Placement(pod.UID) {
		for _, zone := range h.zones {
			if slices.ContainsFunc(zone.CPUs().IDs(), placement.CPUs.Contains) {
				o.cpus[name] |= numa.MaskOf(zone.ID)
			}
		}
		o.hints[name], o.held[name] = numa.MaskOf(placement.Zones...), o.cpus[name]|numa.MaskOf(placement.MemoryZones...)
		for resource, ids := range placement.Devices {
			for _, device := range h.devices[resource] {
				if slices.Contains(ids, device.ID) && len(device.Zones) > 0 {
					o.devices[name] = append(o.devices[name], numa.MaskOf(device.Zones...))
				}
			}
		}
	}
	return o
}

// within reports whether all that a container holds lies in the zones.
func (o outcome) within(container string, zones numa.Mask) bool {
	return o.held[container]&^zones == 0 && !slices.ContainsFunc(o.devices[container], func(device numa.Mask) bool { return device&zones == 0 })
}

func (o outcome) inOneZone(machine []numa.Zone) bool {
	return slices.ContainsFunc(machine, func(zone numa.Zone) bool {
		for container := range o.held {
			if !o.within(container, numa.MaskOf(zone.ID)) {
				return false
			}
		}
		return true
	})
}

func (o outcome) followsHints() bool {
	for container, hint := range o.hints {
		if hint != 0 && !o.within(container, hint) {
			return false
		}
	}
	return true
}

// has reports whether the CPUs are just where they were foreseen.
func (o outcome) has(pinning numa.Pinning) bool {
	for container, zones := range o.cpus {
		foreseen := pinning.Of(container)
		if wholePod := pinning[0].Name == ""; zones&^foreseen != 0 || !wholePod && zones != foreseen {
			return false
		}
	}
	return true
}

func annotated(pod *corev1.Pod, alignment numa.Alignment) *numa.Pod {
	asking := *pod
	asking.Annotations = map[string]string{wellknown.AlignmentAnnotation: string(alignment)}
	return numa.NewPod(&asking)
}

// checkPromises holds the model to what it would have promised a pod that the kubelet has admitted.
func (h *history) checkPromises(before *numa.Node, pod *corev1.Pod, truth outcome) error {
	fits := func(p *numa.Pod) bool { return before.Check(p).Cause == numa.Fits }
	plain := numa.NewPod(pod)
	pinning := before.Pinning(plain)
	var broken string
	switch bySocket := h.config.CPUOptions["align-by-socket"] == "true"; {
	case fits(annotated(pod, numa.AlignmentSingleZone)) && !truth.inOneZone(h.zones):
		broken = "one zone"
	case fits(annotated(pod, numa.AlignmentRequired)) && !bySocket && !truth.followsHints():
		broken = "alignment"
	case len(pinning) > 0 && fits(plain.PinnedTo(pinning)) && !truth.has(pinning):
		broken = fmt.Sprint("CPUs in ", pinning)
	default:
		return nil
	}
	spec, _ := json.Marshal(pod.Spec)
	return fmt.Errorf("%s: the model promises %s under %+v, but the managers record %+v\npod: %s", pod.Name, broken, h.config, truth, spec)
}

// compareAlignment checks the promises of each view, and that the report of an admission shows no miss where there was a promise.
func (h *history) compareAlignment(views []view, pod *corev1.Pod, verdict managers.Verdict) error {
	if !verdict.Admit {
		return nil
	}
	truth := h.outcomeOf(pod)
	for _, v := range views {
		if err := h.checkPromises(v.node, pod, truth); err != nil {
			return fmt.Errorf("%s: %w", v.kind, err)
		}
	}
	fresh, required := views[0].node, annotated(pod, numa.AlignmentRequired)
	if pinning := fresh.Pinning(required.Unconstrained()); len(pinning) > 0 && fresh.Check(required.Unconstrained().PinnedTo(pinning)).Cause == numa.Fits {
		h.tally.alignment.pinned++
	}
	answer, missed := fresh.Judge(required), fresh.Admit(pod.UID, required).Missed(pod.UID, required)
	switch {
	case answer.Fit != fresh.Check(required):
		return fmt.Errorf("%s: the short and the long verdict differ under the annotation", pod.Name)
	case answer.Cause == numa.Fits && missed != 0:
		spec, _ := json.Marshal(pod.Spec)
		return fmt.Errorf("%s: a pod that was let in would count as a miss in %s\npod: %s\n%s", pod.Name, missed.Named(), spec, describe(views[0].report, nil))
	case answer.Cause == numa.Fits:
		h.tally.alignment.promised++
	case answer.Cause == numa.CauseNoAlignment:
	case missed != 0:
		h.tally.alignment.missed++
	default:
		h.tally.alignment.held++
	}
	return nil
}
