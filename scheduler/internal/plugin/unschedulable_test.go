package plugin

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corelisters "k8s.io/client-go/listers/core/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
)

var _ = Describe("The count of unschedulable pods", func() {
	var (
		store toolscache.Indexer
		u     *unschedulable
	)
	forDevice := waitCause{forZone, "device"}
	BeforeEach(func() {
		store = toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, nil)
		u = &unschedulable{pods: corelisters.NewPodLister(store)}
	})

	It("has each pod under its last cause, until it is bound, deleted or made anew", func() {
		for _, name := range []string{"waits", "bound", "deleted", "replaced"} {
			Expect(store.Add(ledgertest.Pod(name))).To(Succeed())
			u.record(ledgertest.Pod(name), forTotals)
			u.record(ledgertest.Pod(name), forDevice)
		}
		Expect(u.counts()).To(And(HaveKeyWithValue(forDevice, 4), HaveKeyWithValue(forTotals, 0)))

		bound, replaced := ledgertest.Pod("bound"), ledgertest.Pod("replaced")
		bound.Spec.NodeName, replaced.UID = "n", "another"
		Expect(store.Replace([]any{ledgertest.Pod("waits"), bound, replaced}, "2")).To(Succeed())
		Expect(u.counts()).To(HaveKeyWithValue(forDevice, 1))
	})

	It("does not grow while nobody scrapes", func() {
		for i := range 1000 {
			u.record(ledgertest.Pod(fmt.Sprint("gone-", i)), forDevice)
		}
		Expect(len(u.byPod)).To(BeNumerically("<=", 2))
	})
})
