package ledger

import (
	"slices"

	"github.com/k8stopologyawareschedwg/podfingerprint"
)

// maxEnded bounds the ended pods that are kept for a node whose reports have stopped.
const maxEnded = 128

// reconcile marks the entries that the report covers, and drops the ended ones that no longer matter.
func (l *Ledger) reconcile() {
	switch {
	case l.report == nil:
		for e := range l.entries {
			e.listed = false
		}
	case l.report.Foreign:
		l.matchFingerprint()
	default:
		l.matchUIDs()
	}
	l.prune()
}

// matchUIDs marks the listed pods. The kubelet has also admitted or refused every pod that was bound before one of them.
func (l *Ledger) matchUIDs() {
	laterListed := false
	for _, list := range [...][]*entry{l.queue, l.bound} {
		for _, e := range slices.Backward(list) {
			listed := e.Shape != nil && slices.Contains(l.report.Pods, e.UID)
			e.listed, e.released = listed, !listed && (e.released || e.listed && e.terminating)
			e.due = e.due || e.listed || (laterListed && e.inOrder)
			laterListed = laterListed || (e.listed && e.inOrder)
		}
	}
}

// matchFingerprint looks for the moment at which the node had exactly the pods
// of the fingerprint. Without such a moment, the report is taken to cover only the
// pods that had started when it came, or when they were first seen.
func (l *Ledger) matchFingerprint() {
	moment, found := l.fingerprintMoment()
	for _, e := range l.bound {
		if found {
			e.listed, e.due = e.presentAt(moment), e.boundAt <= moment
			continue
		}
		startedEarly := e.startedAt != 0 && (e.startedAt < l.reportedAt || !e.inOrder)
		e.listed, e.due = startedEarly && !e.ended(), startedEarly || e.boundAt < l.reportedAt
	}
}

func (l *Ledger) fingerprintMoment() (moment uint64, found bool) {
	if l.report.Fingerprint == "" {
		return 0, false
	}
	moments := []uint64{0}
	for _, e := range l.bound {
		moments = append(moments, e.boundAt, e.endedAt)
	}
	slices.Sort(moments)
	for _, moment := range slices.Backward(slices.Compact(moments)) {
		if l.fingerprintAt(moment).Check(l.report.Fingerprint) == nil {
			return moment, !l.ambiguous(moment)
		}
	}
	return 0, false
}

// ambiguous reports whether a pod of that moment has taken the name of an
// ended one. A fingerprint cannot tell the two apart.
func (l *Ledger) ambiguous(moment uint64) bool {
	for _, old := range l.bound {
		if !old.ended() {
			continue
		}
		for _, e := range l.bound {
			if e != old && e.presentAt(moment) && e.Name == old.Name && e.Namespace == old.Namespace {
				return true
			}
		}
	}
	return false
}

func (l *Ledger) fingerprintAt(moment uint64) *podfingerprint.Fingerprint {
	all := l.report.FingerprintMethod != podfingerprint.MethodWithExclusiveResources
	fingerprint := podfingerprint.NewFingerprint(len(l.bound))
	for _, e := range l.bound {
		if e.presentAt(moment) && (all || l.holds(e)) {
			_ = fingerprint.Add(e.Namespace, e.Name) // hashing in memory cannot fail
		}
	}
	return fingerprint
}

func (e *entry) presentAt(moment uint64) bool {
	return e.boundAt <= moment && (!e.ended() || e.endedAt > moment)
}

// prune drops the ended pods, but for those that the report lists, and those that the replay still needs.
// Say that pod a is bound and takes zone 0, pod b is bound and so takes zone 1, and a ends before any report.
// A replay without a would put b in zone 0, so a is kept until a report covers b.
// If a late report lists a pod that was dropped, that pod is unobserved, and may or may not be held.
func (l *Ledger) prune() {
	var nextUnreported uint64
	kept := 0
	for i, e := range slices.Backward(l.bound) {
		if e.ended() {
			needed := l.replays(e) && !e.due && nextUnreported != 0 && nextUnreported < e.endedAt
			if kept == maxEnded || (!e.listed && !needed) {
				l.bound = slices.Delete(l.bound, i, i+1)
				continue
			}
			kept++
		}
		if l.replays(e) {
			nextUnreported = e.boundAt
		}
	}
}
