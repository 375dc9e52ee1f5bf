package server_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/server"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// costly is just past the limit. The parser would work out ten to the power of any exponent.
const costly = `"status": {"capacity": {"cpu": "1e1000"}}`

var _ = Describe("The API", func() {
	var w *workload
	BeforeEach(func(ctx SpecContext) { w = serve(ctx, "a", nil, "one") })
	node := func() *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "one"}} }
	from := func(version string) client.ListOption {
		return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version}}
	}

	It("fills a controller's cache, of whole objects or their metadata, and keeps it current", func(ctx SpecContext) {
		objects := Must(cache.New(w.config, cache.Options{}))
		go func() { _ = objects.Start(ctx) }()
		objects.WaitForCacheSync(ctx)
		whole, partial := &corev1.NodeList{}, &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}}
		counts := func() []int {
			Expect(objects.List(ctx, whole)).To(Succeed())
			Expect(objects.List(ctx, partial)).To(Succeed())
			return []int{len(whole.Items), len(partial.Items)}
		}
		Expect(counts()).To(HaveEach(1))
		w.run(cloud.Machine{Name: "worker", Node: true})
		Eventually(counts).Should(HaveEach(2))
	}, SpecTimeout(time.Minute))

	It("resumes a watch with all that it missed in its namespace, deletions too, or answers 410", func(ctx SpecContext) {
		var list corev1.SecretList
		Expect(w.List(ctx, &list)).To(Succeed())
		secret := &corev1.Secret{ObjectMeta: named("brief")}
		Expect(w.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "elsewhere"}})).To(Succeed())
		Expect(w.Create(ctx, secret)).To(Succeed())
		Expect(w.Delete(ctx, secret)).To(Succeed())
		events := Must(w.Watch(ctx, &corev1.SecretList{}, client.InNamespace(secret.Namespace), from(list.ResourceVersion))).ResultChan()
		for _, kind := range []watch.EventType{watch.Added, watch.Deleted} {
			Expect(<-events).To(And(HaveField("Type", kind), HaveField("Object.Name", secret.Name)))
		}
		Expect(<-Must(w.Watch(ctx, &corev1.SecretList{}, from("5"))).ResultChan()).To(HaveField("Object.Code", BeEquivalentTo(http.StatusGone)))
	}, SpecTimeout(time.Minute))

	It("lets writers and other watchers pass a watcher that does not read", func(ctx SpecContext) {
		stalled := Must(Must(kubernetes.NewForConfig(w.config)).CoreV1().RESTClient().Get().Resource("secrets").Param("watch", "true").Stream(ctx))
		defer stalled.Close()
		lively := Must(w.Watch(ctx, &corev1.SecretList{})).ResultChan()
		for i := range 60 { // 15 MiB, well more than the connection's buffers
			secret := &corev1.Secret{ObjectMeta: named(fmt.Sprint("large-", i)), Data: map[string][]byte{"key": make([]byte, 256<<10)}}
			Expect(w.Create(ctx, secret)).To(Succeed())
			Expect(<-lively).To(HaveField("Object.Name", secret.Name))
		}
	}, SpecTimeout(2*time.Minute))

	It("refuses watches past its limit, until one ends", func(ctx SpecContext) {
		var last watch.Interface
		for range server.MaxWatches {
			last = Must(w.Watch(ctx, &corev1.SecretList{}))
		}
		another := func() error {
			_, err := w.Watch(ctx, &corev1.SecretList{})
			return err
		}
		Expect(another()).To(Satisfy(apierrors.IsTooManyRequests))
		last.Stop()
		Eventually(another).Should(Succeed())
	})

	It("pages and selects", func(ctx SpecContext) {
		var first, rest corev1.PodList
		onNode := client.MatchingFields{"spec.nodeName": "one"}
		w.runControlPlane("two", infrav1.Faults{})
		Expect(w.List(ctx, &first, onNode, client.Limit(3))).To(Succeed())
		Expect(w.List(ctx, &rest, onNode, client.Continue(first.Continue))).To(Succeed())
		Expect(first.Items).To(HaveLen(3))
		Expect(rest.Items).To(ConsistOf(HaveField("Name", "kube-scheduler-one")))
		Expect(w.List(ctx, &rest, client.MatchingLabels{"component": "etcd"})).To(Succeed())
		Expect(rest.Items).To(HaveLen(2))
	})

	DescribeTable("patches", func(ctx SpecContext, kind types.PatchType, patch string, addresses int) {
		n := node()
		Expect(w.Status().Patch(ctx, n, client.RawPatch(kind, []byte(patch)))).To(Succeed())
		Expect(n.Status.Addresses).To(And(HaveLen(addresses), ContainElement(HaveField("Address", "outside"))))
		n.Name = "missing"
		Expect(w.Status().Patch(ctx, n, client.RawPatch(kind, []byte(patch)))).To(Satisfy(apierrors.IsNotFound))
	},
		Entry("by merging, which replaces a list", types.MergePatchType, `{"status": {"addresses": [{"type": "ExternalDNS", "address": "outside"}]}}`, 1),
		Entry("strategically, which merges one", types.StrategicMergePatchType, `{"status": {"addresses": [{"type": "ExternalDNS", "address": "outside"}]}}`, 3),
		Entry("by operations", types.JSONPatchType, `[{"op": "replace", "path": "/status/addresses/0/address", "value": "outside"}]`, 2),
	)

	It("applies server-side, and knows who owns a field", func(ctx SpecContext) {
		apply := func(owner string, data map[string]string) error {
			return w.Apply(ctx, corev1ac.ConfigMap("shared", "default").WithData(data), client.FieldOwner(owner))
		}
		Expect(apply("first", map[string]string{"a": "1", "b": "1"})).To(Succeed())
		Expect(apply("second", map[string]string{"c": "2"})).To(Succeed())
		Expect(apply("second", map[string]string{"a": "2"})).To(Satisfy(apierrors.IsConflict))
		Expect(apply("first", map[string]string{"a": "3"})).To(Succeed())
		shared := &corev1.ConfigMap{ObjectMeta: named("shared")}
		Expect(w.Get(ctx, client.ObjectKeyFromObject(shared), shared)).To(Succeed())
		Expect(shared.Data).To(Equal(map[string]string{"a": "3", "c": "2"}))
	})

	It("keeps status and spec apart, and stores nothing of a dry run", func(ctx SpecContext) {
		n := node()
		both := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"unschedulable": true}, "status": {"nodeInfo": {"bootID": "new"}}}`))
		Expect(w.Patch(ctx, n, both, client.DryRunAll)).To(Succeed())
		Expect(n).To(And(HaveField("Spec.Unschedulable", true), HaveField("Status.NodeInfo.BootID", "")))
		Expect(w.Delete(ctx, n, client.DryRunAll)).To(Succeed())
		n = node()
		Expect(w.Status().Patch(ctx, n, both)).To(Succeed())
		Expect(n).To(And(HaveField("Spec.Unschedulable", false), HaveField("Status.NodeInfo.BootID", "new")))
	})

	DescribeTable("refuses with a Status", func(ctx SpecContext, method, path, contentType, body string, code int) {
		request := Must(http.NewRequestWithContext(ctx, method, w.config.Host+path, strings.NewReader(body)))
		request.Header.Set("Content-Type", "application/"+contentType)
		response := Must(Must(rest.HTTPClientFor(w.config)).Do(request))
		defer response.Body.Close()
		Expect(response).To(And(HaveHTTPStatus(code), HaveHTTPBody(ContainSubstring(`"kind":"Status"`))))
	},
		Entry("an unknown resource", "GET", "/apis/batch/v1/jobs", "", "", 404),
		Entry("a node in a namespace", "GET", "/api/v1/namespaces/default/nodes/one", "", "", 404),
		Entry("logs", "GET", "/api/v1/namespaces/kube-system/pods/etcd-one/log", "", "", 404),
		Entry("an unknown field in a selector", "GET", "/api/v1/pods?fieldSelector=spec.colour=red", "", "", 400),
		Entry("a broken selector", "GET", "/api/v1/pods?labelSelector=a+b", "", "", 400),
		Entry("a broken token", "GET", "/api/v1/pods?continue=x", "", "", 400),
		Entry("a broken version", "GET", "/api/v1/pods?watch=true&resourceVersion=x", "", "", 400),
		Entry("a write to a topology", "DELETE", "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies/one", "", "", 405),
		Entry("an update without a name", "PUT", "/api/v1/nodes", "json", "{}", 405),
		Entry("the deletion of a system namespace", "DELETE", "/api/v1/namespaces/kube-system", "", "", 403),
		Entry("an object in no namespace", "POST", "/api/v1/namespaces/absent/secrets", "json", `{"metadata": {"name": "a"}}`, 404),
		Entry("an object of another kind", "POST", "/api/v1/nodes", "json", `{"apiVersion": "v1", "kind": "Secret"}`, 400),
		Entry("an object without a name", "POST", "/api/v1/nodes", "json", `{}`, 422),
		Entry("an unknown field, if asked to", "POST", "/api/v1/nodes?fieldValidation=Strict", "json", `{"metadata": {"name": "a"}, "colour": 1}`, 400),
		Entry("another name than the path's", "PUT", "/api/v1/nodes/one", "json", `{"metadata": {"name": "two"}}`, 400),
		Entry("an unknown format", "POST", "/api/v1/nodes", "xml", "<node/>", 415),
		Entry("a broken patch", "PATCH", "/api/v1/nodes/one", "merge-patch+json", "{", 400),
		Entry("a patch that leaves nothing", "PATCH", "/api/v1/nodes/one", "merge-patch+json", "null", 400),
		Entry("an apply of nothing", "PATCH", "/api/v1/nodes/one?fieldManager=me", "apply-patch+yaml", "", 400),
		Entry("a costly quantity", "POST", "/api/v1/nodes", "json", `{"metadata": {"name": "a"}, `+costly+`}`, 400),
		Entry("a costly quantity in YAML", "POST", "/api/v1/nodes", "yaml", `{metadata: {name: a}, `+costly+`}`, 400),
		Entry("a costly quantity in a patch", "PATCH", "/api/v1/nodes/one/status", "merge-patch+json", `{`+costly+`}`, 400),
		Entry("a costly quantity in an apply", "PATCH", "/api/v1/nodes/one/status?fieldManager=me&force=true", "apply-patch+yaml",
			`{apiVersion: v1, kind: Node, metadata: {name: one}, `+costly+`}`, 400),
		Entry("a body past the limit", "POST", "/api/v1/nodes", "json", strings.Repeat(" ", server.MaxBodyBytes+1), 413),
	)

	It("refuses a costly quantity in protobuf, and in a body of another kind, before it parses it", func(ctx SpecContext) {
		pod := pinnedPod("costly", "", 1)
		pod.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = resource.MustParse("1e1002")
		Expect(w.Create(ctx, pod)).To(MatchError(ContainSubstring("exponent")))
		asSecret := Must(kubernetes.NewForConfig(w.config)).CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("secrets").
			Body([]byte(`{"apiVersion": "v1", "kind": "Node", "status": {"capacity": {"cpu": "unparsed"}}}`))
		Expect(asSecret.Do(ctx).Error()).To(MatchError("want a Secret, found a Node"))
	})

	It("fails a set share of one API server's requests, and delays them, on demand", func(ctx SpecContext) {
		Expect(w.listNodes(ctx)).To(Succeed())
		w.runControlPlane("two", infrav1.Faults{APIServer: infrav1.APIServerFaults{ErrorPercent: 30}})
		failed := 0
		for range 200 {
			if apierrors.IsInternalError(w.listNodes(ctx)) {
				failed++
			}
		}
		Expect(failed).To(Equal(30))

		for _, name := range []string{"one", "two"} {
			w.runControlPlane(name, infrav1.Faults{APIServer: infrav1.APIServerFaults{Latency: "1h"}})
		}
		brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		Expect(w.listNodes(brief)).To(MatchError(context.DeadlineExceeded))
	})
})
