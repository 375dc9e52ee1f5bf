package charthook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/manifests"
)

// stopTimeout is longer than the grace period of the manager's pods.
const stopTimeout = 40 * time.Second

// Uninstall runs before Helm deletes the manager, which must still clean up after the modules and the exporters.
// Custom resources that are not the chart's stay.
func (r *Release) Uninstall(ctx context.Context) error {
	operator := &v1.NUMAResourcesOperator{ObjectMeta: metav1.ObjectMeta{Name: v1.OperatorObjectName}}
	scheduler := &v1.NUMAResourcesScheduler{ObjectMeta: metav1.ObjectMeta{Name: v1.SchedulerObjectName}}
	var ours []client.Object
	for _, resource := range []client.Object{scheduler, operator} {
		if err := r.Client.Get(ctx, client.ObjectKeyFromObject(resource), resource); unlessUnserved(err) != nil {
			return err
		}
		if wellknown.FromChart(resource.GetLabels()) {
			ours = append(ours, resource)
		}
	}
	if len(ours) > 0 {
		if err := r.checkNoReboot(ctx, operator); err != nil {
			return fmt.Errorf("%w, and its drained pods would come back with no scheduler to align them; "+
				"take the SELinux annotation off every node group, and uninstall once the pools have rebooted", err)
		}
	}
	if err := r.disableAllBut(ctx, nil); err != nil {
		return err
	}
	for _, resource := range ours {
		if err := r.Client.Delete(ctx, resource); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if operator.UID == "" || wellknown.FromChart(operator.Labels) {
		if err := r.awaitNoReports(ctx); err != nil {
			return err
		}
	}
	return r.stopManager(ctx)
}

// stopManager lets the manager release its lease while it still has the right to. The next installation would otherwise wait for minutes.
func (r *Release) stopManager(ctx context.Context) error {
	manager, err := r.ownManager(ctx)
	if manager == nil {
		return err
	}
	stopped := manager.DeepCopy()
	stopped.Spec.Replicas = new(int32(0))
	if err := r.Client.Patch(ctx, stopped, client.MergeFrom(manager)); err != nil {
		return err
	}
	// A pod on a lost node never goes, and must not hold up the uninstallation.
	for start := time.Now(); time.Since(start) < stopTimeout && guard.Sleep(ctx, time.Second); {
		var pods corev1.PodList
		err := r.Client.List(ctx, &pods, client.InNamespace(r.Namespace), client.MatchingFields{"spec.serviceAccountName": wellknown.ManagerName})
		if err != nil || len(pods.Items) == 0 {
			return err
		}
	}
	return nil
}

// checkNoReboot fails from the moment that a group asks for the custom SELinux policy, until the last node has rebooted without it.
func (r *Release) checkNoReboot(ctx context.Context, operator *v1.NUMAResourcesOperator) error {
	var pools mcov1.MachineConfigPoolList
	if err := r.Client.List(ctx, &pools); err != nil {
		return unlessUnserved(err)
	}
	for _, pool := range pools.Items {
		for _, config := range slices.Concat(pool.Spec.Configuration.Source, pool.Status.Configuration.Source) {
			if strings.HasPrefix(config.Name, manifests.MachineConfigName(v1.OperatorObjectName, "")) {
				return fmt.Errorf("pool %s reboots to lose MachineConfig %s", pool.Name, config.Name)
			}
		}
	}
	if slices.ContainsFunc(operator.Spec.NodeGroups, func(g v1.NodeGroup) bool { return v1.CustomSELinuxPolicy.On(g.Annotations) }) {
		return errors.New("a pool is about to reboot for the custom SELinux policy")
	}
	return nil
}

// awaitNoReports keeps other schedulers from trusting reports that no exporter updates.
func (r *Release) awaitNoReports(ctx context.Context) error {
	for {
		reports := &metav1.PartialObjectMetadataList{}
		reports.SetGroupVersionKind(nrtv1alpha2.SchemeGroupVersion.WithKind("NodeResourceTopologyList"))
		err := r.Client.List(ctx, reports, client.MatchingLabels{wellknown.ManagedByLabel: wellknown.ManagedBy}, client.Limit(1))
		if err != nil || len(reports.Items) == 0 {
			return unlessUnserved(err)
		}
		if !guard.Sleep(ctx, time.Second) {
			return fmt.Errorf("the manager has not removed the report of node %s; see whether it runs, or uninstall with --no-hooks", reports.Items[0].Name)
		}
	}
}
