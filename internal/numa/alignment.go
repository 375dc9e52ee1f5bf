package numa

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Alignment is the value of a pod's annotation [wellknown.AlignmentAnnotation].
type Alignment string

// The alignments that a pod can ask for.
const (
	// AlignmentRequired lets the pod in only where the kubelet gives it the fewest zones that could hold it.
	AlignmentRequired Alignment = "required"
	// AlignmentSingleZone lets it in only where all of its containers get one and the same zone.
	AlignmentSingleZone Alignment = "single-zone"
)

// AlignmentOf returns what a pod asks for, which is empty without the annotation.
// The error of a misspelt value has the remedy.
func AlignmentOf(pod *corev1.Pod) (Alignment, error) {
	value, annotated := pod.Annotations[wellknown.AlignmentAnnotation]
	if asked := Alignment(value); !annotated || asked == AlignmentRequired || asked == AlignmentSingleZone {
		return asked, nil
	}
	return "", fmt.Errorf("the pod's annotation %s is %.40q; set it to %s or %s, or remove it",
		wellknown.AlignmentAnnotation, value, AlignmentRequired, AlignmentSingleZone)
}

// constraints are what a pod asks of a node beyond the kubelet's rules. They
// decide whether the pod fits, and never what happens when it is admitted.
type constraints struct {
	alignment Alignment
	// misspelt is the error of [AlignmentOf].
	misspelt error
	// pinning is where the pod's CPUs must be. If it is not nil, each run works out where they are.
	pinning Pinning
}

func (c *constraints) none() bool { return c.alignment == "" && c.misspelt == nil && c.pinning == nil }

// zonal reports whether it matters which of several aligned places the kubelet takes.
func (c *constraints) zonal() bool { return c.alignment == AlignmentSingleZone || c.pinning != nil }

// sign adds the constraints to the signature of a pod.
func (c *constraints) sign(b *strings.Builder, s *shape) {
	if c.none() {
		return
	}
	fmt.Fprint(b, c.alignment, c.misspelt)
	for i := 0; c.pinning != nil && i < len(s.containers); i++ {
		fmt.Fprintf(b, "@%x", uint64(c.pinning.Of(s.containers[i].name)))
	}
}

// Alignment is empty for a pod without the annotation, or with a misspelt one.
func (p *Pod) Alignment() Alignment { return p.constraints.alignment }

// Misspelt returns the error of [AlignmentOf]. A pod that has one fits no node.
func (p *Pod) Misspelt() error { return p.constraints.misspelt }

// Unconstrained returns the pod as a kubelet sees it: without its annotation, and without [Pod.PinnedTo].
func (p *Pod) Unconstrained() *Pod {
	if p.constraints.none() {
		return p
	}
	plain := *p
	plain.constraints = constraints{}
	return &plain
}

// Asking returns the pod as it would be with that value of the annotation.
func (p *Pod) Asking(alignment Alignment) *Pod {
	asking := *p
	asking.constraints = constraints{alignment: alignment}
	return &asking
}

// whyNeverAligned is empty unless the pod asks for alignment that this kubelet gives it in no state.
func (m *machine) whyNeverAligned(p *Pod) string {
	switch {
	case p.Alignment() == "" || p.Indifferent():
		return ""
	case m.policy == PolicyNone:
		return "the kubelet's topologyManagerPolicy is none, so it aligns nothing"
	case !p.WantsExclusiveCPUs() || m.pinsCPUsOf(m.shapeOf(p)):
		return ""
	case !m.pinCPUs:
		return "the kubelet's cpuManagerPolicy is none, so the pod's CPUs would be in no zone"
	}
	return "the kubelet would pin no CPUs for this pod, because it has spec.resources"
}

// shortcutMeets reports whether the answer of [machine.shortcut] also holds under the pod's constraints.
func (m *machine) shortcutMeets(p *Pod, fit Fit) bool {
	c := &p.constraints
	if c.none() {
		return true
	}
	inOneZone := fit.Cause == Fits && fit.Aligned && !m.bySocket
	return inOneZone && c.misspelt == nil && m.whyNeverAligned(p) == "" && c.pinning.allIn(fit.Zones)
}

// meetsAnnotation refuses the hint of an annotated pod as a stricter policy would. No zones mean that the demands do not agree.
func (a *admission) meetsAnnotation(h hint, container string) bool {
	if a.constraints.alignment == "" {
		return true
	}
	switch want, wide := a.needOfSeveralZones(); {
	case wide && a.constraints.alignment == AlignmentSingleZone:
		a.refuse("", causeFor(want.pool), container, 1, want)
	case h.zones == 0:
		a.refuseAlignment(container)
	default:
		return true
	}
	a.reason, a.demanded = "", a.constraints.alignment
	return false
}

// needOfSeveralZones returns one of the current needs that no zone could hold alone, if there is one.
func (a *admission) needOfSeveralZones() (need, bool) {
	for i := range a.demands {
		d := &a.demands[i]
		for _, want := range d.needs {
			if d.width > 1 && a.utmost(want.pool, largeEnough, 0, d.universe, 1) < want.n {
				return want, true
			}
		}
	}
	return need{}, false
}

// strays reports whether memory has gone beyond its hint or, without one, beyond the fewest zones that could hold it.
func (h hint) strays(d *demand, memory Mask) bool {
	if h.aligns && h.zones != 0 {
		return !h.zones.covers(memory)
	}
	return memory.Width() > d.width
}

// checkConstraints ends a run that the kubelet would admit, if the pod is not where it asked to be.
func (a *admission) checkConstraints() {
	c := &a.constraints
	if c.none() {
		return
	}
	for _, h := range a.hints {
		if h.aligns {
			a.spanned |= h.zones
		}
	}
	switch {
	case c.alignment != "" && a.strayed, c.alignment == AlignmentSingleZone && a.spanned.Width() > 1:
		a.refuse("", CauseSplit, "", 0)
		a.fault.Zones, a.demanded = a.spanned, c.alignment
	case len(c.pinning) > 0 && !a.pinned.includes(c.pinning):
		a.refuse("", CauseOtherZones, "", 0)
		a.fault.Zones = a.pinned.Zones()
	}
}

// insists reports whether a run of the proof is risky without a preferred hint.
func (p *proof) insists() bool { return p.strict() || p.constraints.alignment != "" }

// span notes zones that the run gives the pod.
func (p *proof) span(zones Mask) {
	p.spanned |= zones
	if p.constraints.alignment == AlignmentSingleZone && p.spanned.Width() > 1 {
		p.risky = true
	}
}

// checkPinning makes the run risky unless the container's CPUs are sure to be where the pod needs them.
// A preferred hint has the fewest zones that could hold the CPUs, so they are in each of those and in no other.
func (p *proof) checkPinning(c *container, g guess) {
	wanted := p.constraints.pinning.Of(c.name)
	if wanted == 0 && p.constraints.alignment != AlignmentSingleZone {
		return
	}
	if !g.preferred || p.bySocket || wanted != 0 && wanted != g.zones {
		p.risky = true
	}
}
