package differential

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

var (
	admissions = flag.Int("admissions", 4000, "how many pods to play")
	seed       = flag.Uint64("seed", 1, "the seed of all histories")
	only       = flag.Int("history", -1, "play only the history with this number")
	uneven     = flag.Bool("uneven", false, "give most machines zones, cores and caches of different sizes")
)

const podsPerHistory = 80

// since138 is set under `make soak-next`.
var since138 = version.MustParseGeneric(managers.Version).AtLeast(version.MajorMinor(1, 38))

func TestDifferential(t *testing.T) {
	// The managers make much short-lived garbage on a small heap.
	debug.SetGCPercent(1000)
	RegisterFailHandler(Fail)
	suite, reporter := GinkgoConfiguration()
	suite.Timeout *= 24
	RunSpecs(t, "Differential", suite, reporter)
}

type viewKind int

const (
	reported viewKind = iota
	replayed
	bounded
)

func (k viewKind) String() string {
	return [...]string{"from a fresh report", "replayed on an older report", "without state files"}[k]
}

type view struct {
	kind   viewKind
	node   *numa.Node
	report *numa.Report
}

type tally struct {
	admissions, refusals int
	// lost counts the times that a verdict without state files was not compared, as the kubelet had lost track of memory.
	lost int
	// open counts the verdicts from a fresh report that were not certain.
	open int
	// admitted counts the pods that the kubelet admitted, and waiting those of them that the model would have held back.
	admitted, waiting [3]int
	alignment         alignmentTally
}

func (t *tally) record(truth managers.Verdict) {
	if t.admissions++; !truth.Admit {
		t.refusals++
	}
}

func (t *tally) add(other tally) {
	t.admissions += other.admissions
	t.refusals += other.refusals
	t.lost += other.lost
	t.open += other.open
	t.alignment.add(other.alignment)
	for kind := range t.admitted {
		t.admitted[kind] += other.admitted[kind]
		t.waiting[kind] += other.waiting[kind]
	}
}

func (t *tally) waitingShare(kind viewKind) float64 {
	return float64(t.waiting[kind]) / float64(t.admitted[kind])
}

// compare holds the model to its claim: a pod that fits is admitted, and a verdict that does not vary is the kubelet's.
func (t *tally) compare(v view, pod *numa.Pod, truth managers.Verdict) error {
	verdict, quick := v.node.Judge(pod), v.node.Check(pod)
	fits := verdict.Cause == numa.Fits
	if truth.Admit {
		if t.admitted[v.kind]++; !fits {
			t.waiting[v.kind]++
		}
	}
	mismatch := func() error {
		return fmt.Errorf("the model says %q (%s, %v), the kubelet %+v", verdict, verdict.Reason, verdict.Containers, truth)
	}
	switch {
	case quick != verdict.Fit:
		return fmt.Errorf("the short verdict is %+v, but the long one %+v", quick, verdict.Fit)
	case fits && !truth.Admit:
		return mismatch()
	case verdict.Varies || verdict.Cause == numa.CauseUncertain || verdict.Cause == numa.CauseStall || v.kind == bounded:
		if v.kind == reported {
			t.open++
		}
		return nil
	case fits != truth.Admit || verdict.Reason != truth.Reason:
		return mismatch()
	}
	for _, container := range verdict.Containers {
		if container.Zones != numa.MaskOf(truth.Zones[container.Name]...) {
			return mismatch()
		}
	}
	return nil
}

func play(number int) (t tally, err error) {
	dir, err := os.MkdirTemp(process.ScratchParent(), "nearside-differential-")
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	h, err := newHistory(*seed, uint64(number), dir)
	if err != nil {
		return t, err
	}
	for i := 0; i < podsPerHistory && err == nil; i++ {
		err = h.step()
	}
	return h.tally, err
}

var _ = It("gives the verdicts of the kubelet's own managers", func() {
	var (
		mu         sync.Mutex
		total      tally
		mismatches int
		players    errgroup.Group
	)
	players.SetLimit(runtime.GOMAXPROCS(0))
	for number := range max(*admissions/podsPerHistory, *only+1) {
		if *only >= 0 && number != *only {
			continue
		}
		players.Go(func() error {
			t, err := play(number)
			mu.Lock()
			defer mu.Unlock()
			if total.add(t); err != nil {
				mismatches++
				fmt.Printf("-seed %d -history %d: %v\n", *seed, number, err)
			}
			if played := number * podsPerHistory; played > 0 && played%50000 == 0 {
				fmt.Printf("%d of %d admissions\n", played, *admissions)
			}
			return nil
		})
	}
	Expect(players.Wait()).To(Succeed())

	fmt.Printf("\nKubernetes %s: %d admissions, %d refused by the kubelet, %d mismatches\n", managers.Version, total.admissions, total.refusals, mismatches)
	for kind := reported; kind <= bounded; kind++ {
		fmt.Printf("%s: %d of %d admitted pods would have waited (%.2f%%)\n", kind, total.waiting[kind], total.admitted[kind], 100*total.waitingShare(kind))
	}
	fmt.Printf("%s: %d verdicts were open, so that only their safety was compared\n", reported, total.open)
	fmt.Printf("%s: %d not compared, as the kubelet had lost track of memory\n", bounded, total.lost)
	fmt.Println(total.alignment)
	Expect(mismatches).To(BeZero(), "to play one again, pass the flags that are printed with it")
	if *only < 0 {
		Expect(total.refusals).To(BeNumerically(">", total.admissions/10), "the histories must reach full nodes")
		Expect(total.waitingShare(reported)).To(BeNumerically("<", 0.02), "doubt must not stand in for a verdict")
		total.alignment.expectTelling()
	}
})
