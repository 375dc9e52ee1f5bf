package nodes

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	withHosts = "discovery: {enabled: true}"
	corefile  = ".:53 {\n}\n"
)

var hostsOnly = files{"config.yaml": "clusterName: " + clusterName + "\n" + withHosts, "settings.yaml": "labels: None"}

// slice has ready addresses, and those that end in ! are not ready.
func slice(namespace, hostName string, addresses ...string) *discoveryv1.EndpointSlice {
	s := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: namespace, GenerateName: "slice-", Labels: map[string]string{HostNameLabel: hostName}},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	for _, address := range addresses {
		address, unready := strings.CutSuffix(address, "!")
		endpoint := discoveryv1.Endpoint{Addresses: []string{address}}
		if unready {
			endpoint.Conditions.Ready = new(false)
		}
		if strings.Contains(address, ":") {
			s.AddressType = discoveryv1.AddressTypeIPv6
		}
		s.Endpoints = append(s.Endpoints, endpoint)
	}
	return s
}

// installCoreDNS makes its ConfigMap, and removes that and all slices after the spec.
func installCoreDNS(ctx context.Context) *corev1.ConfigMap {
	GinkgoHelper()
	configMap := create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: coreDNS.Namespace, Name: coreDNS.Name}, Data: map[string]string{"Corefile": corefile}})
	DeferCleanup(func(ctx SpecContext) {
		Expect(client.IgnoreNotFound(admin.Delete(ctx, configMap))).To(Succeed())
		for _, namespace := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault} {
			Expect(admin.DeleteAllOf(ctx, &discoveryv1.EndpointSlice{}, client.InNamespace(namespace), client.HasLabels{HostNameLabel})).To(Succeed())
		}
	})
	return configMap
}

func coreDNSData(ctx context.Context) (map[string]string, error) {
	var configMap corev1.ConfigMap
	err := admin.Get(ctx, coreDNS, &configMap)
	return configMap.Data, err
}

var _ = Describe("HostsReconciler", func() {
	const system = metav1.NamespaceSystem
	await := func(ctx context.Context, lines ...string) {
		GinkgoHelper()
		Eventually(coreDNSData).WithArguments(ctx).Should(Equal(map[string]string{"Corefile": corefile, "hosts": strings.Join(lines, "\n")}))
	}

	It("follows the ready addresses in kube-system, and no others", func(ctx SpecContext) {
		installCoreDNS(ctx)
		module := start(ctx, hostsOnly)
		await(ctx)
		create(ctx, slice(metav1.NamespaceDefault, "api", "10.6.6.6"))
		create(ctx, slice(system, "", "10.0.0.7"))
		api := create(ctx, slice(system, "api", "10.0.0.5", "10.0.0.10", "10.0.0.6!"))
		create(ctx, slice(system, "api.internal."+clusterName, "10.0.0.5"))
		create(ctx, slice(system, "kops-controller", "10.0.0.5"))
		etcd := create(ctx, slice(system, "main.etcd", "2001:db8::5"))
		const five = "10.0.0.5\tapi.internal.prod.k8s.local kops-controller.internal.prod.k8s.local"
		await(ctx, "10.0.0.10\tapi.internal.prod.k8s.local", five, "2001:db8::5\tmain.etcd.internal.prod.k8s.local")

		Expect(admin.Delete(ctx, api)).To(Succeed())
		edit(ctx, etcd, func(s *discoveryv1.EndpointSlice) { s.Labels = nil })
		await(ctx, five)
		Expect(module.All()).NotTo(ContainElement("GET /apis/discovery.k8s.io/v1/endpointslices"))
	})

	It("repairs an edited or deleted entry, and waits for a deleted ConfigMap to return", func(ctx SpecContext) {
		const line = "10.0.0.5\tapi.internal.prod.k8s.local"
		configMap := installCoreDNS(ctx)
		create(ctx, slice(system, "api", "10.0.0.5"))
		start(ctx, hostsOnly)
		await(ctx, line)
		edit(ctx, configMap, func(c *corev1.ConfigMap) { c.Data["hosts"] = "10.6.6.6 api.internal.prod.k8s.local" })
		await(ctx, line)
		edit(ctx, configMap, func(c *corev1.ConfigMap) { delete(c.Data, "hosts") })
		await(ctx, line)

		Expect(admin.Delete(ctx, configMap)).To(Succeed())
		configMap.UID = ""
		Eventually(eventsOf(ctx, configMap)).Should(haveWarning(ReasonWriteFailed, "restore it with its Corefile"))
		installCoreDNS(ctx)
		await(ctx, line)
	})

	It("writes one file for any order or repetition of the slices", func() {
		random := rand.New(rand.NewPCG(8, 1))
		for range 200 {
			var named []discoveryv1.EndpointSlice
			pairs := map[string]bool{}
			for range random.IntN(12) {
				name, address := fmt.Sprint("n", random.IntN(4)), fmt.Sprint("10.0.0.", 8+random.IntN(4))
				named, pairs[address+name] = append(named, *slice(system, name, address, "a.dns.name")), true
			}
			file := hostsFile(named, clusterName)
			Expect(strings.Count(file, ".internal.")).To(Equal(len(pairs)))
			named = append(named, named...)
			random.Shuffle(len(named), func(i, j int) { named[i], named[j] = named[j], named[i] })
			Expect(hostsFile(named, clusterName)).To(Equal(file))
		}
	})
})
