package cache

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	corelisters "k8s.io/client-go/listers/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
)

func TestCache(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Cache")
}

type zone = ledgertest.Zone

func bound(name string, cpus int) *corev1.Pod {
	pod := ledgertest.Pod(name, zone{CPUs: cpus})
	pod.Spec.NodeName, pod.ResourceVersion = "n", "1"
	return pod
}

func exporter(change func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "nearside", UID: "exporter", Labels: map[string]string{"name": "resource-topology"}},
		Spec:       corev1.PodSpec{NodeName: "n", ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "Gate"}}},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}, {Type: "Gate", Status: "True"}}},
	}
	change(pod)
	return pod
}

var _ = Describe("The cache", func() {
	var (
		c         *Cache
		pods      podHandler
		activated []string
	)
	report := func(ours bool) {
		r := ledger.NewReport(ledgertest.Machine("n", zone{CPUs: 8}, zone{CPUs: 4}))
		r.NeedsExporter = ours
		c.SetReport("n", r)
	}
	woken := func() (names []string) {
		for c.dirty.Len() > 0 {
			name, _ := c.dirty.Get()
			c.wake(name)
			c.dirty.Done(name)
		}
		names, activated = activated, nil
		return names
	}
	wait := func(name string, cpus int, refusal Refusal, since uint64) {
		pod := ledgertest.Pod(name, zone{CPUs: cpus})
		c.Wait(&Waiter{Pod: pod, Request: ledger.Request{Shape: numa.NewPod(pod)}}, []Refusal{refusal}, since)
	}
	BeforeEach(func() {
		activated = nil
		c = New("nearside", nil, func(pods map[string]*corev1.Pod) {
			for _, pod := range pods {
				activated = append(activated, pod.Name)
			}
		})
		pods = podHandler{c}
	})

	DescribeTable("trusts our report by its exporter",
		func(change func(*corev1.Pod), want ledger.Standing) {
			report(true)
			pods.OnAdd(exporter(change), true)
			Expect(c.View("n").Standing(time.Now())).To(Equal(want))
		},
		Entry("ready", func(*corev1.Pod) {}, ledger.Usable),
		Entry("not ready", func(p *corev1.Pod) { p.Status.Conditions[0].Status = "False" }, ledger.ExporterDown),
		Entry("with a gate that the kubelet has not seen close", func(p *corev1.Pod) { p.Status.Conditions[1].Status = "False" }, ledger.ExporterDown),
		Entry("paused", func(p *corev1.Pod) { p.Labels["nearside.dev/paused"] = "true" }, ledger.Paused),
		Entry("in another namespace", func(p *corev1.Pod) { p.Namespace = "default" }, ledger.ExporterDown),
	)

	It("finds a node by its Node, whether or not that is indexed, as nodes come and go", func() {
		object, info := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, framework.NewNodeInfo()
		info.SetNode(object)
		expect := func(want ledger.Standing) {
			GinkgoHelper()
			for range 4 {
				Expect(c.Find(object).View().Standing(time.Now())).To(Equal(want))
				Expect(c.Find(object.DeepCopy()).View()).To(BeIdenticalTo(c.View("n")))
				c.IndexSnapshot([]fwk.NodeInfo{info})
			}
			Expect(c.nodes.byObject.Load()).To(HaveValue(HaveLen(1)))
		}
		for range 2 {
			expect(ledger.NoExporter)
			report(false)
			expect(ledger.Usable)
			c.SetReport("n", nil)
		}
	})

	It("calls a report stale once a bound pod has gone unreported for too long", func() {
		report(false)
		pods.OnAdd(bound("a", 2), false)
		Expect(c.View("n").Standing(time.Now())).To(Equal(ledger.Usable))
		Expect(c.View("n").Standing(time.Now().Add(2 * ledger.StaleAfter))).To(Equal(ledger.Stale))
	})

	DescribeTable("recalls a score",
		func(age time.Duration, between, after func(), want bool) {
			report(false)
			pods.OnAdd(bound("a", 2), false)
			ref, key := c.Find(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}), NewShapeKey(time.Now().Add(age))
			view := ref.View()
			between()
			ref.StoreScore(view, key, 7)
			after()
			score, fits := ref.CachedScore(key)
			Expect(fits && score == 7).To(Equal(want))
		},
		Entry("of a node that has not changed", time.Duration(0), func() {}, func() {}, true),
		Entry("but not after a change", time.Duration(0), func() {}, func() { report(false) }, false),
		Entry("nor if the change came while it was scored", time.Duration(0), func() { report(false) }, func() {}, false),
		Entry("nor if the report is about to go stale", ledger.StaleAfter-time.Second, func() {}, func() {}, false),
	)

	It("releases a pod that was re-created while the watch was down", func() {
		report(false)
		old, again := bound("a", 8), bound("a", 4)
		again.UID = "again"
		pods.OnAdd(old, false)
		pods.OnUpdate(old, again)
		Expect(c.Holders("n")).To(ConsistOf(again.UID))
	})

	It("drops the reservation of a pod whose binding it never saw", func() {
		report(false)
		pod := ledgertest.Pod("a", zone{CPUs: 2})
		c.Reserve("n", ledger.Pod{UID: pod.UID, Shape: numa.NewPod(pod)})
		pods.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: pod})
		Expect(c.Holders("n")).To(BeEmpty())
	})

	It("wakes only the pods that a change lets in, and each once", func() {
		report(false)
		pods.OnAdd(bound("a", 8), false)
		wait("fits", 8, Refusal{Node: "n"}, c.Clock())
		wait("too-big", 9, Refusal{Node: "n"}, c.Clock())
		report(false)
		Expect(woken()).To(BeEmpty())
		pods.OnDelete(bound("a", 8))
		Expect(woken()).To(ConsistOf("fits"))
		report(false)
		Expect(woken()).To(BeEmpty())
	})

	It("wakes a pod for a change that came during its attempt", func() {
		since := c.Clock()
		report(false)
		wait("p", 9, Refusal{Node: "n", Provisional: true}, since)
		Expect(woken()).To(ConsistOf("p"))
	})

	It("wakes a pod whose reason to wait has changed", func() {
		wait("p", 1, Refusal{Node: "n", Provisional: true, Standing: ledger.NoExporter}, c.Clock())
		pods.OnAdd(exporter(func(*corev1.Pod) {}), false)
		Expect(woken()).To(ConsistOf("p"))
	})

	Context("with a node that no group selects", func() {
		closed := Refusal{Node: "n", Provisional: true, Standing: ledger.NoExporter}
		BeforeEach(func() {
			nodes := toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, nil)
			Expect(nodes.Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}})).To(Succeed())
			c.nodeLister = corelisters.NewNodeLister(nodes)
			pods.OnAdd(bound("a", 1), false)
		})

		It("wakes waiting pods when the selection changes", func() {
			wait("p", 1, closed, c.Clock())
			Expect(woken()).To(BeEmpty())
			c.Select(ledger.Selection{})
			Expect(woken()).To(ConsistOf("p"))
		})

		It("wakes a pod that may go there if the selection changed during its attempt", func() {
			since, pinned := c.Clock(), ledgertest.Pod("pinned", zone{CPUs: 1})
			c.Select(ledger.Selection{})
			wait("routed", 1, closed, since)
			c.Wait(&Waiter{Pod: pinned, Request: ledger.NewRequest(pinned)}, []Refusal{closed}, since)
			Expect(woken()).To(ConsistOf("routed"))
		})

		It("withdraws a bind if the node has become ours since", func(ctx SpecContext) {
			c.Select(ledger.Selection{})
			Expect(c.BeginBind(ctx, "n", "p", false)).To(BeTrue())
			Expect(c.BeginBind(ctx, "n", "p", true)).To(BeFalse())
			pods.OnAdd(exporter(func(*corev1.Pod) {}), false)
			Expect(c.BeginBind(ctx, "n", "p", false)).To(BeFalse())
		})
	})

	It("takes a selection before the scheduler has a queue", func() {
		early := New("nearside", nil, nil)
		Expect(func() { early.Select(ledger.Selection{}) }).NotTo(Panic())
	})

	It("keeps nothing of a node that is gone", func() {
		report(false)
		pods.OnAdd(bound("a", 8), false)
		wait("p", 9, Refusal{Node: "n"}, c.Clock())
		c.SetReport("n", nil)
		pods.OnDelete(bound("a", 8))
		c.StopWaiting("p")
		c.sweep()
		Expect(c.nodes.get("n")).To(BeNil())
	})
})

var _ = Describe("Reading reports", func() {
	good := func() string {
		nrt, err := numa.Encode(ledgertest.Machine("good", zone{CPUs: 8}))
		Expect(err).NotTo(HaveOccurred())
		data, err := json.Marshal(nrt)
		Expect(err).NotTo(HaveOccurred())
		return string(data)
	}
	cpus := func(quantity string) string {
		return fmt.Sprintf(`"zones": [{"name": "node-0", "type": "Node", "resources": [{"name": "cpu", "capacity": %q}]}]`, quantity)
	}

	DescribeTable("fails only the bad item of a list or a watch",
		func(bad string) {
			text := fmt.Sprintf(`{"items": [{"metadata": {"name": "bad"}, %s}, %s], "metadata": {"resourceVersion": "7"}}`, bad, good())
			list, err := decodeList(json.NewDecoder(strings.NewReader(text)))
			Expect(err).NotTo(HaveOccurred())
			Expect(list.ResourceVersion).To(Equal("7"))
			Expect(list.Items[0].Object.(*reportObject).report.Err).To(MatchError(ContainSubstring(`"bad"`)))
			Expect(list.Items[1].Object.(*reportObject).report.Err).NotTo(HaveOccurred())

			const event = `{"type": "MODIFIED", "object": %s}` + "\n"
			text = fmt.Sprintf(event+event, `{"metadata": {"name": "bad"}, `+bad+`}`, good())
			events := newEventDecoder(io.NopCloser(strings.NewReader(text)))
			for _, listed := range list.Items {
				kind, watched, err := events.Decode()
				Expect(err).NotTo(HaveOccurred())
				Expect(kind).To(Equal(watch.Modified))
				Expect(watched).To(Equal(listed.Object))
			}
			Expect(events.Decode()).Error().To(MatchError(io.EOF))
		},
		Entry("a quantity that does not parse", cpus("many")),
		Entry("a quantity that would take minutes to parse", cpus("1e-999999999")),
		Entry("attributes of another type", `"attributes": 3`),
	)

	It("refuses a list that was cut short", func() {
		_, err := decodeList(json.NewDecoder(strings.NewReader(`{"items": [` + good() + `]`)))
		Expect(err).To(HaveOccurred())
	})

	It("passes on the status of a watch that has expired", func() {
		body := io.NopCloser(strings.NewReader(`{"type": "ERROR", "object": {"kind": "Status", "reason": "Expired", "code": 410}}` + "\n"))
		kind, object, err := newEventDecoder(body).Decode()
		Expect(err).NotTo(HaveOccurred())
		Expect(kind).To(Equal(watch.Error))
		Expect(object).To(HaveField("Reason", metav1.StatusReasonExpired))
	})
})

// BenchmarkReport reads the watch event of a node with 60 CPUs and five pods. Every pinned pod causes one.
func BenchmarkReport(b *testing.B) {
	g, report := NewWithT(b), ledgertest.Machine("n", zone{CPUs: 30}, zone{CPUs: 30})
	for i := range 5 {
		ledgertest.Hold(report, uuid.NewUUID(), i%2, zone{CPUs: 4})
	}
	nrt, err := numa.Encode(report)
	g.Expect(err).NotTo(HaveOccurred())
	event, err := json.Marshal(metav1.WatchEvent{Type: string(watch.Modified), Object: runtime.RawExtension{Object: nrt}})
	g.Expect(err).NotTo(HaveOccurred())
	event = append(event, '\n')
	b.ReportAllocs()
	b.SetBytes(int64(len(event)))
	for b.Loop() {
		if _, object, err := newEventDecoder(io.NopCloser(bytes.NewReader(event))).Decode(); err != nil || object.(*reportObject).report.Err != nil {
			b.Fatal(err, object)
		}
	}
}
