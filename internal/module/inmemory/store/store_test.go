package store_test

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"pgregory.net/rapid"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func TestStore(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	RegisterFailHandler(Fail)
	RunSpecs(t, "In-memory store")
}

var (
	configMaps = store.Selection{Kind: store.KindOf(&corev1.ConfigMap{})}
	team       = store.Key{Kind: store.Namespaces, Name: "team"}
)

// fixture is a store with one namespace, whose objects are ConfigMaps.
type fixture struct{ *store.Store }

func newFixture() fixture {
	s := store.New()
	Must(s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team.Name}}, store.Derived))
	return fixture{s}
}

func key(name string) store.Key {
	return store.Key{Kind: configMaps.Kind, Namespace: team.Name, Name: name}
}

type option func(*corev1.ConfigMap)

func (f fixture) add(name string, options ...option) (store.Object, error) {
	c := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: team.Name, Name: name}}
	for _, apply := range options {
		apply(c)
	}
	return f.Create(c, store.Durable)
}

func (f fixture) edit(name string, apply option) (store.Object, error) {
	return f.Update(key(name), store.Durable, func(obj store.Object) (store.Object, error) {
		apply(obj.(*corev1.ConfigMap))
		return obj, nil
	})
}

func (f fixture) delete(name string) (store.Object, error) {
	return f.Delete(key(name), metav1.DeleteOptions{})
}

func (f fixture) names() (names []string) {
	for _, obj := range f.List(configMaps) {
		names = append(names, obj.GetName())
	}
	return names
}

func held(c *corev1.ConfigMap)     { c.Finalizers = []string{"example.com/hold"} }
func released(c *corev1.ConfigMap) { c.Finalizers = nil }

func holding(text string) option {
	return func(c *corev1.ConfigMap) { c.Data = map[string]string{"text": text} }
}

func ownedBy(owner store.Object) option {
	return func(c *corev1.ConfigMap) {
		c.OwnerReferences = append(c.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner.GetName(), UID: owner.GetUID()})
	}
}

func next(w *store.Watcher) []watch.Event {
	GinkgoHelper()
	events, _, err := w.Next()
	Expect(err).NotTo(HaveOccurred())
	return events
}

var _ = Describe("A store", func() {
	var s fixture
	BeforeEach(func() { s = newFixture() })

	It("refuses a write over a version that is not the latest, and makes no version for one that changes nothing", func() {
		first := Must(s.add("a"))
		second := Must(s.edit("a", holding("new")))
		Expect(s.edit("a", func(c *corev1.ConfigMap) { c.ResourceVersion = first.GetResourceVersion() })).Error().To(Satisfy(apierrors.IsConflict))
		Expect(s.edit("a", holding("new"))).To(BeIdenticalTo(second))
		Expect(s.add("a")).Error().To(Satisfy(apierrors.IsAlreadyExists))
		Expect(s.add("not a name")).Error().To(Satisfy(apierrors.IsInvalid))
	})

	It("loses none of many updates that race", func() {
		Must(s.add("a"))
		var writers sync.WaitGroup
		for range 200 {
			writers.Go(func() {
				defer GinkgoRecover()
				Must(s.edit("a", func(c *corev1.ConfigMap) { holding(c.Data["text"] + "x")(c) }))
			})
		}
		writers.Wait()
		Expect(s.Get(key("a"))).To(HaveField("Data", HaveKeyWithValue("text", HaveLen(200))))
	})

	It("tells of a deletion only when the last finalizer has gone", func() {
		Must(s.add("a", held))
		w := Must(s.Watch(configMaps, ""))
		Must(s.delete("a"))
		Expect(next(w)).To(HaveExactElements(And(HaveField("Type", watch.Modified), HaveField("Object.GetDeletionTimestamp()", Not(BeNil())))))
		Must(s.edit("a", released))
		Expect(next(w)).To(ContainElement(HaveField("Type", watch.Deleted)))
		Expect(s.names()).To(BeEmpty())
	})

	It("deletes what has no owner left, unless it is orphaned", func() {
		a, b := Must(s.add("a")), Must(s.add("b"))
		Must(s.add("grandchild", ownedBy(Must(s.add("child", ownedBy(a))))))
		Must(s.add("shared", ownedBy(a), ownedBy(b)))
		Must(s.delete("a"))
		Expect(s.names()).To(ConsistOf("b", "shared"))
		Must(s.Delete(key("b"), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
		Expect(s.Get(key("shared"))).To(HaveField("OwnerReferences", BeEmpty()))
	})

	It("empties a namespace before it goes", func() {
		Must(s.add("plain"))
		Must(s.add("slow", held))
		Expect(s.Delete(team, metav1.DeleteOptions{})).To(HaveField("Status.Phase", corev1.NamespaceTerminating))
		Expect(s.names()).To(ConsistOf("slow"))
		Expect(s.add("late")).Error().To(Satisfy(apierrors.IsForbidden))
		Must(s.edit("slow", released))
		Expect(s.Get(team)).Error().To(Satisfy(apierrors.IsNotFound))
	})

	It("answers 410 to a watcher that has fallen out of the history, or has a version from before a restart", func() {
		Must(s.add("a"))
		slow := Must(s.Watch(configMaps, ""))
		for i := range store.HistoryChanges + 1 {
			Must(s.edit("a", holding(fmt.Sprint(i))))
		}
		Expect(slow.Next()).Error().To(Satisfy(apierrors.IsResourceExpired))
		Expect(Must(newFixture().Watch(configMaps, slow.Version())).Next()).Error().To(Satisfy(apierrors.IsResourceExpired))
	})

	It("keeps to its limits, and still lets objects go", func() {
		Expect(s.add("huge", holding(strings.Repeat("x", store.MaxObjectBytes)))).Error().To(Satisfy(apierrors.IsRequestEntityTooLargeError))
		large := holding(strings.Repeat("x", 1<<20))
		for i := range store.MaxBytes>>20 - 1 {
			Must(s.add(fmt.Sprint("large-", i), large))
		}
		Expect(s.add("more", large)).Error().To(MatchError(ContainSubstring("at most 128 MiB")))

		s = newFixture()
		for i := range store.MaxObjects - 1 {
			Must(s.add(fmt.Sprint("small-", i)))
		}
		Expect(s.add("more")).Error().To(MatchError(ContainSubstring("at most 50000 objects")))
		Must(s.delete("small-0"))
		Must(s.add("more"))
	})

	It("lets a watcher from any page's version rebuild the list, whatever was written meanwhile", func() {
		red := store.Selection{Kind: configMaps.Kind, Labels: labels.SelectorFromSet(labels.Set{"colour": "red"})}
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			s, g := newFixture(), NewWithT(t)
			churn := func() {
				for range rapid.IntRange(0, 15).Draw(t, "writes") {
					name, colour := rapid.StringMatching(`[a-h]`).Draw(t, "name"), rapid.SampledFrom([]string{"red", "red", "blue", ""}).Draw(t, "colour")
					paint := func(c *corev1.ConfigMap) { c.Labels = map[string]string{"colour": colour} }
					if colour == "" {
						_, _ = s.delete(name)
					} else if _, err := s.add(name, paint); err != nil {
						Must(s.edit(name, paint))
					}
				}
			}
			churn()
			atFirst, seen := s.List(red), map[string]store.Object{}
			page := store.Page{Limit: rapid.Int64Range(1, 3).Draw(t, "limit")}
			paged, version := []store.Object{}, ""
			for first := true; first || page.Continue != ""; first = false {
				objects, position, err := s.ListPage(red, page)
				g.Expect(err).NotTo(HaveOccurred())
				paged, version, page.Continue = append(paged, objects...), position.ResourceVersion, position.Continue
				churn()
			}
			g.Expect(paged).To(Equal(atFirst))

			for _, obj := range paged {
				seen[obj.GetName()] = obj
			}
			for _, event := range next(Must(s.Watch(red, version))) {
				obj := event.Object.(store.Object)
				g.Expect(seen[obj.GetName()] == nil).To(Equal(event.Type == watch.Added))
				g.Expect(obj.GetResourceVersion() > version).To(BeTrue())
				if version, seen[obj.GetName()] = obj.GetResourceVersion(), obj; event.Type == watch.Deleted {
					delete(seen, obj.GetName())
				}
			}
			g.Expect(seen).To(ConsistOf(s.List(red)))
		})
	})
})
