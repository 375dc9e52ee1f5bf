package bench

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// dra measures what it costs to choose DRA devices by zone, on nodes with 4 GPUs in each zone.
func (r *run) dra(ctx context.Context) error {
	nodes, pods := uniformFleet(r.scaled(500)), r.scaled(1000)
	r.logf("Pods with and without claims on %d nodes with DRA devices", nodes[0].Count)
	return r.withBed(ctx, nodes, true, func(ctx context.Context, b *bed) error {
		if err := b.publishGPUs(ctx, nodes, machine.Each(4)); err != nil {
			return err
		}
		where := fmt.Sprintf(", %d nodes", len(b.nodes))
		// The target leaves little room for noise. Both sides read reports alike, so silent nodes favour neither.
		r.contenders = []contender{r.ours, r.ours.withStockDRA()}
		name := "Pods a second without claims" + where + " (baseline: ours with the stock DRA plugin)"
		if err := r.raceRates(ctx, b, name, burst{pods: 2 * pods, silent: true, closeCall: true}, atLeast(0.95, "the baseline")); err != nil {
			return err
		}

		r.contenders, b.claiming = []contender{r.ours, r.stock}, true
		if err := r.raceRates(ctx, b, "Pods a second with one claim each"+where, burst{pods: pods}, atLeast(0.8, "stock")); err != nil {
			return err
		}

		// The CPUs of a node's first pods are in zone 0.
		if err := b.publishGPUs(ctx, nodes, machine.ByZone(0, 8)); err != nil {
			return err
		}
		return r.raceRates(ctx, b, "Pods a second with one claim each that no node can align"+where, burst{pods: max(pods/4, 1)}, target{})
	})
}

// withStockDRA returns our scheduler with DynamicResources as it is.
func (c contender) withStockDRA() contender {
	c.name, c.config = c.name+"-with-stock-dra", *c.config.DeepCopy()
	c.config.Profiles[0].Plugins.MultiPoint.Disabled = []configv1.Plugin{{Name: "NearsideDevices"}}
	return c
}

// publishGPUs replaces the cluster's DRA devices with so many on each node of the one group.
func (b *bed) publishGPUs(ctx context.Context, nodes fleet.Fleet, perZone machine.PerZone[int]) error {
	api := b.Clientset.ResourceV1()
	if err := api.ResourceSlices().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return err
	}
	nodes[0].DRADevices = []machine.DRADevices{{Driver: machine.NVIDIADriver, PerZone: perZone}}
	pools := nodes[0].DRA()
	err := persist(ctx, func() error {
		_, err := api.DeviceClasses().Create(ctx, &nodes.DeviceClasses()[0], metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return err
	}
	return each(ctx, len(b.nodes), func(ctx context.Context, i int) error {
		_, err := api.ResourceSlices().Create(ctx, &machine.Slices(b.nodes[i].name, 1, pools)[0], metav1.CreateOptions{})
		return err
	})
}

// addClaim makes a claim for one GPU, named after the pod, as the controller would from a template.
func (b *bed) addClaim(ctx context.Context, pod *corev1.Pod) error {
	if !b.claiming {
		return nil
	}
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: machine.NVIDIADriver}}}
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim.Name}}
	pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}}
	return persist(ctx, func() error {
		_, err := b.Clientset.ResourceV1().ResourceClaims(pod.Namespace).Create(ctx, claim, metav1.CreateOptions{})
		return err
	})
}
