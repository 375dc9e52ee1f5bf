package ledger_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
)

type eventKind int

const (
	bindEvent eventKind = iota
	deleteEvent
	endEvent
)

type event struct {
	kind eventKind
	pod  ledger.Pod
	// surprise marks a change that the scheduler can know of only from this event.
	surprise bool
}

// world is one node, with every step between scheduler, API server and kubelet
// delayed at random. The model stands in for the kubelet.
type world struct {
	rand   *rand.Rand
	ledger ledger.Ledger
	pods   int
	// last is the previous pod's containers, which the next one often repeats.
	last []zone

	// log is the API server's history. The kubelet and the watch have read so far.
	log               []event
	admitted, watched int
	// unseen counts surprises that have not reached the ledger.
	unseen int

	kubelet  *numa.Node
	running  map[types.UID]ledger.Pod
	deleted  map[types.UID]bool
	released []event
	reports  []*ledger.Report

	reserved, sent, answered []ledger.Pod
	// promised has our pods that no surprise has come in the way of.
	promised map[types.UID]bool
	// kept counts the promises that the kubelet put to the test, and overlaps the binds that began beside another.
	kept, overlaps int
}

func newWorld(seed uint64) *world {
	report := reportOf(ledgertest.Machine("n", zone{CPUs: 7, GPUs: 2}, zone{CPUs: 6, GPUs: 1}))
	w := &world{
		rand: rand.New(rand.NewPCG(seed, 0)), kubelet: report.State,
		running: map[types.UID]ledger.Pod{}, deleted: map[types.UID]bool{}, promised: map[types.UID]bool{},
	}
	w.ledger.SetReport(report)
	return w
}

func (w *world) newPod() ledger.Pod {
	w.pods++
	if w.last == nil || w.rand.IntN(2) == 0 {
		w.last = make([]zone, 1+w.rand.IntN(4)/3)
		for i := range w.last {
			w.last[i] = zone{CPUs: 1 + w.rand.IntN(4), GPUs: w.rand.IntN(3) / 2}
		}
	}
	return podOf(fmt.Sprint("pod-", w.pods), w.last...)
}

func (w *world) surprise() {
	w.unseen++
	clear(w.promised)
}

func take[T any](r *rand.Rand, from *[]T) (item T, ok bool) {
	if len(*from) == 0 {
		return item, false
	}
	i := r.IntN(len(*from))
	item = (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return item, true
}

func (w *world) schedule() {
	if pod, state := w.newPod(), w.ledger.State(); state != nil && state.Check(pod.Shape).Cause == numa.Fits {
		w.ledger.Reserve(pod)
		w.reserved = append(w.reserved, pod)
	}
}

func (w *world) beginBind() {
	pod, ok := take(w.rand, &w.reserved)
	if !ok {
		return
	}
	switch w.ledger.BeginBind(pod.UID) {
	case ledger.Go:
		w.overlaps += min(len(w.sent), 1)
		w.sent, w.promised[pod.UID] = append(w.sent, pod), w.unseen == 0
	case ledger.Wait:
		w.reserved = append(w.reserved, pod)
	case ledger.Withdraw:
		w.ledger.Unreserve(pod.UID)
	}
}

func (w *world) storeBind() {
	if pod, ok := take(w.rand, &w.sent); ok && w.rand.IntN(8) == 0 {
		w.ledger.Unreserve(pod.UID)
	} else if ok {
		w.log, w.answered = append(w.log, event{kind: bindEvent, pod: pod}), append(w.answered, pod)
	}
}

func (w *world) endBind() {
	if pod, ok := take(w.rand, &w.answered); ok {
		w.ledger.EndBind(pod.UID)
	}
}

func (w *world) bindForeign() {
	w.surprise()
	w.log = append(w.log, event{bindEvent, w.newPod(), true})
}

// leave deletes a running pod, stops a deleted one, or lets one finish by itself.
func (w *world) leave() {
	uids := slices.Sorted(maps.Keys(w.running))
	uid, ok := take(w.rand, &uids)
	if !ok {
		return
	}
	pod, expected := w.running[uid], w.deleted[uid]
	if !expected {
		w.surprise()
		if w.deleted[uid] = w.rand.IntN(2) == 0; w.deleted[uid] {
			w.log = append(w.log, event{deleteEvent, pod, true})
			return
		}
	}
	delete(w.running, uid)
	w.kubelet, w.released = w.kubelet.Release(uid), append(w.released, event{endEvent, pod, !expected})
}

func (w *world) writeStatus() {
	if ended, ok := take(w.rand, &w.released); ok {
		w.log = append(w.log, ended)
	}
}

func (w *world) admit() {
	if w.admitted == len(w.log) {
		return
	}
	e := w.log[w.admitted]
	if w.admitted++; e.kind != bindEvent {
		return
	}
	cause := w.kubelet.Check(e.pod.Shape).Cause
	if w.promised[e.pod.UID] {
		w.kept++
		Expect(cause).To(Equal(numa.Fits), "%s was refused", e.pod.UID)
	}
	if cause == numa.Fits {
		w.kubelet, w.running[e.pod.UID] = w.kubelet.Admit(e.pod.UID, e.pod.Shape), e.pod
	} else {
		w.released = append(w.released, event{kind: endEvent, pod: e.pod})
	}
}

func (w *world) watch() {
	if w.watched == len(w.log) {
		return
	}
	e := w.log[w.watched]
	if w.watched++; e.surprise {
		w.unseen--
	}
	switch e.kind {
	case bindEvent:
		w.ledger.Observe(e.pod, ledger.Observation{InOrder: true})
	case deleteEvent:
		w.ledger.Advance(e.pod.UID, ledger.Progress{Terminating: true})
	case endEvent:
		w.ledger.End(e.pod.UID)
	}
}

func (w *world) takeReport() {
	w.reports = append(w.reports, &ledger.Report{State: w.kubelet, Pods: slices.Collect(maps.Keys(w.running))})
}

func (w *world) deliverReport() {
	if len(w.reports) > 0 {
		w.ledger.SetReport(w.reports[0])
		w.reports = w.reports[1:]
	}
}

// play gives each step its own pace, so that some worlds have slow reports, some a slow kubelet, and so on.
func (w *world) play(steps int) {
	var choices []func()
	for _, step := range []func(){w.schedule, w.beginBind, w.storeBind, w.endBind, w.writeStatus, w.admit, w.watch} {
		choices = append(choices, slices.Repeat([]func(){step}, 2+w.rand.IntN(10))...)
	}
	for _, step := range []func(){w.takeReport, w.deliverReport, w.leave, w.leave} {
		choices = append(choices, slices.Repeat([]func(){step}, w.rand.IntN(3))...)
	}
	choices = append(choices, w.bindForeign)
	for range steps {
		choices[w.rand.IntN(len(choices))]()
	}
}

func (w *world) comeToRest() {
	for len(w.reserved)+len(w.sent)+len(w.answered)+len(w.released) > 0 || min(w.admitted, w.watched) < len(w.log) {
		for _, step := range []func(){w.beginBind, w.storeBind, w.endBind, w.writeStatus, w.admit, w.watch} {
			step()
		}
	}
	for w.takeReport(); len(w.reports) > 0; {
		w.deliverReport()
	}
}

var _ = It("A ledger gets no pod refused, and loses no release, however events are delayed", func() {
	const worlds = 300
	kept, overlaps := 0, 0
	for seed := range uint64(worlds) {
		w := newWorld(seed)
		Expect(InterceptGomegaFailure(func() {
			w.play(300)
			w.comeToRest()
			Expect(w.ledger.Holders()).To(ConsistOf(slices.Collect(maps.Keys(w.running))))
			count, _ := w.ledger.Unreported()
			Expect(count).To(BeZero())
			if state := w.ledger.State(); len(w.ledger.Terminating()) == 0 {
				for id := range 2 {
					Expect(state.Free(corev1.ResourceCPU, id)).To(Equal(w.kubelet.Free(corev1.ResourceCPU, id)))
				}
			}
		})).To(Succeed(), "seed %d", seed)
		kept, overlaps = kept+w.kept, overlaps+w.overlaps
	}
	Expect(kept).To(BeNumerically(">", worlds), "too few pods were bound to prove anything")
	Expect(overlaps).To(BeNumerically(">", worlds/4), "too few binds overlapped to prove anything")
})
