package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	nearsidev1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// rollOut applies the two custom resources and tells what follows.
func (d *numaDemo) rollOut(ctx context.Context) error {
	heading("The administrator applies a NUMAResourcesOperator and a NUMAResourcesScheduler")
	operator, pool := d.lab.OperatorResource(), ""
	if d.platform == platform.OpenShift {
		group, policy := &operator.Spec.NodeGroups[0], nearsidev1.CustomSELinuxPolicy
		group.Annotations, pool = map[string]string{policy.Key: policy.Value}, *group.PoolName
		fmt.Printf("Pool %s asks for the exporter's own SELinux policy, so it gets a MachineConfig.\n", pool)
		fmt.Print("A stand-in for the Machine Config Operator reboots its nodes one by one.\n\n")
	}
	if err := errors.Join(d.lab.Client.Create(ctx, operator), d.lab.Client.Create(ctx, cluster.SchedulerResource())); err != nil {
		return err
	}
	said := map[string]string{}
	tell := func(subject, news string) {
		if said[subject] != news {
			said[subject] = news
			fmt.Printf("%-17s %s\n", subject, news)
		}
	}
	if err := d.lab.Await(ctx, "the operator", func(ctx context.Context) error { return d.follow(ctx, pool, tell) }); err != nil {
		return err
	}
	if err := d.lab.AwaitReports(ctx); err != nil {
		return err
	}
	tell("exporters", fmt.Sprintf("%d nodes have a NodeResourceTopology", len(d.lab.Workers())))
	if err := d.lab.AwaitScheduler(ctx); err != nil {
		return err
	}
	tell("scheduler", "Available as "+cluster.SchedulerName)
	return nil
}

// follow tells how the pool, if there is one, and the operator stand. It is an error until the operator is Available.
func (d *numaDemo) follow(ctx context.Context, poolName string, tell func(subject, news string)) error {
	var operator nearsidev1.NUMAResourcesOperator
	if err := d.lab.Client.Get(ctx, client.ObjectKey{Name: nearsidev1.OperatorObjectName}, &operator); err != nil {
		return err
	}
	if len(operator.Status.Conditions) == 0 {
		return errors.New("no status yet")
	}
	if poolName != "" {
		var pool mcov1.MachineConfigPool
		if err := d.lab.Client.Get(ctx, client.ObjectKey{Name: poolName}, &pool); err != nil {
			return err
		}
		// Until the stand-in has seen the MachineConfig, the counts are those of the last rollout.
		if pool.Status.ObservedGeneration == pool.Generation && slices.ContainsFunc(pool.Spec.Configuration.Source, isOurs) {
			tell("pool "+poolName, fmt.Sprintf("%d of %d machines updated", pool.Status.UpdatedMachineCount, pool.Status.MachineCount))
		}
	}
	state := cluster.State(operator.Status.Conditions)
	if state.Type != nearsidev1.ConditionAvailable {
		tell("operator", state.Type+": "+state.Reason)
		return errors.New(state.Message)
	}
	tell("operator", state.Type)
	return nil
}

func isOurs(config corev1.ObjectReference) bool {
	return strings.Contains(config.Name, nearsidev1.OperatorObjectName)
}
