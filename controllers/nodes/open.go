package nodes

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/kops"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// trialNodes is the number of Nodes on which a new configuration is tried.
const trialNodes = 20

// opened is a configuration with its clients. Those that it does not need are nil.
type opened struct {
	*kops.Config
	identifier Identifier
	store      Files
}

// open returns the configuration in files, if it can take over from running, which may be nil.
// If the two mean the same, it returns running.
func open(ctx context.Context, live client.Reader, files map[string]string, running *opened) (*opened, error) {
	config, err := kops.ParseConfig(files)
	if err != nil {
		return nil, err
	}
	if running != nil && reflect.DeepEqual(config, running.Config) {
		return running, nil
	}
	next, options := &opened{Config: config}, config.CloudOptions()
	if !config.NeedsCloud() {
		return next, nil
	}
	if config.ClusterAPI {
		options.Machines = func(ctx context.Context) (sets.Set[string], error) { return listMachines(ctx, live) }
	}
	if next.identifier, err = cloud.Open(ctx, config.Cloud, options); err != nil {
		return nil, err
	}
	if config.Labels == kops.FromStateStore {
		if next.store, err = cloud.OpenStore(ctx, config.ConfigBase, options); err != nil {
			return nil, err
		}
	}
	if running == nil || !running.NeedsCloud() {
		return next, nil
	}
	return next, next.compare(ctx, live, running)
}

// compare refuses a configuration under which every look-up fails, while one succeeds under running.
// A misspelt region or cluster name shows in no other way.
func (o *opened) compare(ctx context.Context, live client.Reader, running *opened) error {
	var list corev1.NodeList
	if err := live.List(ctx, &list, client.Limit(trialNodes)); err != nil {
		return fmt.Errorf("listing Nodes to try it on: %w", err)
	}
	nodes := slices.DeleteFunc(list.Items, func(node corev1.Node) bool { return node.Spec.ProviderID == "" })
	failures := o.try(ctx, nodes)
	if slices.Contains(failures, nil) {
		return nil
	}
	if i := slices.Index(running.try(ctx, nodes), nil); i >= 0 {
		return fmt.Errorf("it fails for every Node that it was tried on, such as %s: %w", nodes[i].Name, failures[i])
	}
	return ctx.Err()
}

// try looks the Nodes up together, so that they share calls, and returns the error of each.
func (o *opened) try(ctx context.Context, nodes []corev1.Node) []error {
	source := labelSource{identifier: o.identifier}
	if o.store != nil {
		source.state = kops.NewState(o.store, o.ClusterName)
	}
	errs := make([]error, len(nodes))
	var lookUps sync.WaitGroup
	for i := range nodes {
		lookUps.Go(guard.Func(ctx, func() { _, errs[i] = source.lookUp(ctx, &nodes[i]) }))
	}
	lookUps.Wait()
	return errs
}

// listMachines returns the provider IDs of Cluster API's Machines.
func listMachines(ctx context.Context, live client.Reader) (sets.Set[string], error) {
	var machines clusterv1.MachineList
	if err := live.List(ctx, &machines); err != nil {
		return nil, condition.Blocked(cloud.ReasonNoGroup,
			"listing Cluster API's Machines failed: %.400s; install Cluster API 1.11 or later, or turn capi.enabled off", err)
	}
	providerIDs := sets.New[string]()
	for i := range machines.Items {
		providerIDs.Insert(machines.Items[i].Spec.ProviderID)
	}
	return providerIDs, nil
}
