package cluster

import (
	"context"
	"fmt"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/standin/openshift"
)

func (l *Lab) setUpPlatform(ctx context.Context) error {
	if l.options.Platform == platform.Kubernetes {
		return nil
	}
	l.options.logf("Adding OpenShift's APIs and the stand-in for its operators")
	hosted := l.options.Platform == platform.HyperShift
	files, err := openshift.CRDFiles(ctx, hosted)
	if err != nil {
		return err
	}
	if err := l.ApplyFiles(ctx, files...); err != nil {
		return err
	}
	if err := openshift.Identify(ctx, l.Client, hosted, l.Authority.PEM); err != nil {
		return err
	}
	for _, pool := range append([]string{openshift.Master, openshift.Worker}, l.options.Fleet.Pools()...) {
		if err := l.createPool(ctx, pool); err != nil {
			return fmt.Errorf("creating pool %s: %w", pool, err)
		}
	}
	l.runStandIn(ctx, &openshift.StandIn{Cluster: l.ControlPlane, Client: l.Client, Node: l.Node, Hosted: hosted})
	return nil
}

func (l *Lab) runStandIn(ctx context.Context, standIn *openshift.StandIn) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := standIn.Run(ctx); err != nil {
			l.Fail(fmt.Errorf("the OpenShift stand-in: %w", err))
		}
	}()
	l.stopStandIn = func() {
		cancel()
		<-done
	}
}

// createPool makes a pool's objects, where they do not exist yet.
func (l *Lab) createPool(ctx context.Context, name string) error {
	var objects []client.Object
	if l.options.Platform == platform.OpenShift {
		pool, base := openshift.Pool(name)
		objects = append(objects, base, openshift.FeatureGatesConfig(name), pool)
	}
	if config := l.sharedKubelet(name); config != nil && !l.options.Bare {
		var object client.Object
		var err error
		if l.options.Platform == platform.OpenShift {
			object, err = openshift.KubeletConfig(name, config)
		} else {
			object, err = openshift.HostedKubeletConfig(name, config)
		}
		if err != nil {
			return err
		}
		objects = append(objects, object)
	}
	return createMissing(ctx, l.Client, objects)
}

// sharedKubelet returns the configuration of a pool's groups, or nil if they have none in common.
func (l *Lab) sharedKubelet(pool string) *v1beta1.KubeletConfiguration {
	var shared *v1beta1.KubeletConfiguration
	for i := range l.options.Fleet {
		group := &l.options.Fleet[i]
		if l.machinePool(group) != pool {
			continue
		}
		if shared != nil && !equality.Semantic.DeepEqual(shared, &group.Kubelet) {
			return nil
		}
		shared = &group.Kubelet
	}
	return shared
}

// machinePool names the pool that configures a group's nodes.
func (l *Lab) machinePool(group *fleet.Group) string {
	if l.options.Compact {
		return openshift.Master
	}
	return group.PoolName()
}

// awaitPools waits until the stand-in has seen every node, so that any later change is rolled out to it.
func (l *Lab) awaitPools(ctx context.Context) error {
	if l.options.Platform != platform.OpenShift {
		return nil
	}
	return l.Await(ctx, "the MachineConfigPools", func(ctx context.Context) error {
		var pools mcov1.MachineConfigPoolList
		if err := l.Client.List(ctx, &pools); err != nil {
			return err
		}
		updated := 0
		for _, pool := range pools.Items {
			updated += int(pool.Status.UpdatedMachineCount)
		}
		if nodes := len(l.Nodes()); updated < nodes {
			return fmt.Errorf("%d of %d nodes are in a pool and up to date", updated, nodes)
		}
		return nil
	})
}
