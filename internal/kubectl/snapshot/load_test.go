package snapshot_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
)

func TestSnapshot(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Snapshot")
}

// standIn is an API server that has these items at the paths that end so, and serves them one to a page.
type standIn map[string][]string

func (s standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || strings.Contains(r.URL.Path, "secrets") {
		http.Error(w, "not a request that a snapshot should make", http.StatusBadRequest)
		return
	}
	var item, next string
	for suffix, items := range s {
		if at, _ := strconv.Atoi(r.URL.Query().Get("continue")); strings.HasSuffix(r.URL.Path, suffix) {
			if item = items[at]; at+1 < len(items) {
				next = strconv.Itoa(at + 1)
			}
		}
	}
	if code, err := strconv.Atoi(item); err == nil {
		w.WriteHeader(code)
		return
	}
	fmt.Fprintf(w, `{"metadata": {"continue": %q}, "items": [%s]}`, next, item)
}

func load(objects standIn) (*snapshot.Snapshot, error) {
	server := httptest.NewServer(objects)
	defer server.Close()
	client := discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1}).RESTClient()
	return snapshot.Load(context.Background(), client, snapshot.Options{Namespace: "default", Placement: true, Support: true, Disks: true, Now: time.Now})
}

var _ = Describe("loading", func() {
	It("follows pages, and loses only the report that is malformed", func() {
		Expect(load(standIn{
			"/nodes": {`{"metadata": {"name": "a"}}`, `{"metadata": {"name": "b"}}`},
			"/noderesourcetopologies": {
				`{"metadata": {"name": "a"}, "zones": [{"resources": [{"capacity": "1e-999999999"}]}]}`, `{"metadata": {"name": "b"}}`,
			},
		})).To(And(HaveField("Nodes", HaveLen(2)), HaveField("Topologies", ConsistOf(HaveField("Name", "b"))), HaveField("Malformed", HaveKey("a"))))
	})

	It("gives a file that opens, whatever amount a pod asks for", func() {
		s, err := load(standIn{"/pods": {`{"spec": {"containers": [{"resources": {"requests": {"cpu": "1e9999", "memory": "1e30"}}}]}}`}})
		Expect(err).NotTo(HaveOccurred())
		var file strings.Builder
		Expect(s.Write(&file, false)).To(Succeed())
		Expect(file.String()).To(ContainSubstring(`{"cpu":"1e999","memory":"1e30"}`))
		Expect(snapshot.Read("file", strings.NewReader(file.String()))).To(HaveField("Pods", HaveLen(1)))
	})

	It("notes what is forbidden or missing, but not an API that few clusters have", func() {
		Expect(load(standIn{"/poddisruptionbudgets": {"403"}, "/noderesourcetopologies": {"404"}, "/machineconfigs": {"404"}})).To(HaveField("Gaps",
			HaveExactElements(HaveField("Resource", snapshot.ResourceTopologies), HaveField("Message", ContainSubstring("may not list poddisruptionbudgets")))))
	})

	It("has DRA only if it can read who has the devices, and leaves one gap if not", func() {
		Expect(load(standIn{"/devicetaintrules": {"404"}})).To(And(HaveField("HasDRA", true), HaveField("Gaps", BeEmpty())))
		Expect(load(standIn{"/deviceclasses": {"404"}})).To(And(HaveField("HasDRA", false), HaveField("Gaps", BeEmpty())))
		Expect(load(standIn{"/resourceslices": {"403"}, "/resourceclaims": {"403"}})).To(And(HaveField("HasDRA", false),
			HaveField("Gaps", ConsistOf(HaveField("Message", "you may not list resourceslices, so DRA devices are not counted")))))
	})

	It("keeps no configuration of DRA devices", func() {
		const config = `"config": [{"opaque": {"parameters": {"key": "private"}}}]`
		const spec = `"spec": {"devices": {"requests": [{"name": "kept", "exactly": {"capacity": {"requests": {"a": "1e9999"}}}}], ` + config + `}}`
		s, err := load(standIn{
			"/deviceclasses":          {`{"spec": {` + config + `}}`},
			"/resourceclaimtemplates": {`{"spec": {"metadata": {"annotations": {"key": "private"}}, ` + spec + `}}`},
			"/resourceclaims":         {`{` + spec + `, "status": {"devices": [{"data": {"key": "private"}}], "allocation": {"devices": {` + config + `}}}}`},
		})
		Expect(err).NotTo(HaveOccurred())
		var file strings.Builder
		Expect(s.Write(&file, false)).To(Succeed())
		Expect(file.String()).NotTo(ContainSubstring("private"))
		Expect(snapshot.Read("file", strings.NewReader(file.String()))).To(HaveField("ResourceClaims",
			ConsistOf(HaveField("Spec.Devices.Requests", ConsistOf(HaveField("Name", "kept"))))))
	})

	It("sums up what the disks module has", func() {
		const manager = `{"spec": {"template": {"spec": {"containers": [{"env": [{"name": "MODULES", "value": "%s"}]}]}}}, "status": {"availableReplicas": 1}}`
		objects := standIn{
			"v1/deployments":  {fmt.Sprintf(manager, "spp, Disks")},
			"/diskconfigs":    {`{"metadata": {"namespace": "a", "name": "data"}, "status": {"served": true}}`},
			"/storageclasses": {`{"metadata": {"name": "free"}}`, `{"metadata": {"name": "held", "finalizers": ["discoblocks.io/data-a"]}}`},
		}
		Expect(load(objects)).To(HaveField("Disks", &snapshot.Disks{On: true, Served: []string{"a/data"}, HeldClasses: []string{"held"}}))
		objects["v1/deployments"] = []string{fmt.Sprintf(manager, "spp")}
		Expect(load(objects)).To(HaveField("Disks.On", false))
	})

	It("fails rather than answer from half of a list", func() {
		Expect(load(standIn{"/pods": {`{}`, "410"}})).Error().To(MatchError(ContainSubstring("listing pods")))
	})

	It("keeps what bears on alignment from OpenShift's and OLM's objects, and nothing private", func() {
		const (
			kubelet   = `{"spec": {"kubeletConfig": {"cpuManagerPolicy": "%s", "staticPodURLHeader": {"Authorization": ["private"]}}}}`
			env       = `[{"name": "PROXY", "value": "private"}]`
			annotated = `{"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "private"}}`
			template  = `{"template": {"metadata": ` + annotated + `, "spec": {"containers": [{"name": "kept-container", "args": ["private"], "env": ` + env + `}]}}}`
		)
		hosted := strconv.Quote(fmt.Sprintf(kubelet, "kept-hosted"))
		s, err := load(standIn{
			"/numaresourcesschedulers": {`{"metadata": ` + annotated + `, "status": {"deployment": {"namespace": "nearside"}}}`},
			"/machineconfigs":          {`{"spec": {"config": {"storage": "private"}, "kernelArguments": ["hugepages=kept-argument", "password=private"]}}`},
			"/kubeletconfigs":          {fmt.Sprintf(kubelet, "kept-policy")},
			"/openshift-config-managed/configmaps": {
				`{"metadata": {"labels": {"hypershift.openshift.io/kubeletconfig-config": "true"}}, "data": {"config": ` + hosted + `}}`,
				`{"data": {"config": "private"}}`,
			},
			"/deployments":            {`{"spec": ` + template + `}`},
			"/subscriptions":          {`{"spec": {"channel": "kept-channel", "config": {"env": ` + env + `}}}`},
			"/clusterserviceversions": {`{"spec": {"install": {"spec": {"deployments": [{"spec": ` + template + `}]}}}}`},
			"/events":                 {`{"source": {"component": "kubelet"}, "reason": "kept-reason", "message": "private"}`},
			"/persistentvolumes":      {`{"spec": {"csi": {"volumeAttributes": {"key": "private"}}}}`},
			"/pods":                   {`{"status": {"containerStatuses": [{"state": {"terminated": {"message": "private"}}}]}}`},
		})
		Expect(err).NotTo(HaveOccurred())
		var file strings.Builder
		Expect(s.Write(&file, false)).To(Succeed())
		Expect(file.String()).NotTo(ContainSubstring("private"))
		for _, kept := range []string{"argument", "policy", "hosted", "container", "channel", "reason"} {
			Expect(file.String()).To(ContainSubstring("kept-" + kept))
		}
	})
})
