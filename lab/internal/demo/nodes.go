package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/node"
	"github.com/nearside-operator/nearside/lab/internal/standin/openshift"
)

const (
	clusterName = "demo.k8s.local"
	newcomer    = "i-0f3a9c2e71b5d8064"
)

type nodesDemo struct {
	lab     *cluster.Lab
	group   fleet.Group
	sandbox *cloudtest.Sandbox
	ec2     *cloudtest.EC2
}

// runNodes shows the nodes module in a lab: a new node is labelled from its
// instance's tags, and so joins a node group and gets its exporter. EC2 is a stand-in.
func runNodes(ctx context.Context) (err error) {
	groups, err := fleet.Default()
	if err != nil {
		return err
	}
	d := &nodesDemo{group: groups[0], ec2: cloudtest.NewEC2()}
	defer d.ec2.Close()
	d.group.Count = 0
	heading("A lab whose node group selects on %s, and has no node yet", d.role())
	if d.lab, err = cluster.Start(ctx, cluster.Options{Fleet: fleet.Fleet{d.group}, Log: os.Stdout}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.lab.Stop()) }()
	if d.sandbox, err = cloudtest.NewSandbox(d.lab.Dir); err != nil {
		return err
	}
	defer d.sandbox.Close()
	if err := play(ctx, d.lab, d.enable, d.join, d.awaitLabels, d.awaitExporter); err != nil {
		return err
	}
	if strays := d.sandbox.Calls(); len(strays) > 0 {
		return fmt.Errorf("requests that were not for the stand-in: %v", strays)
	}
	return nil
}

func (d *nodesDemo) role() string { return openshift.RoleLabelPrefix + d.group.PoolName() }

func (d *nodesDemo) enable(ctx context.Context) error {
	config, settings := "{cloud: aws, clusterName: "+clusterName+"}", fmt.Sprintf("{region: %s, endpoint: %q}", cloudtest.Region, d.ec2.URL)
	heading("Turning the module on, with a stand-in for EC2")
	fmt.Printf("config.yaml: %s\nsettings.yaml: %s\n", config, settings)
	var deployment appsv1.Deployment
	if err := errors.Join(
		d.lab.Client.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "nearside-nodes"},
			Data:       map[string]string{"config.yaml": config, "settings.yaml": settings},
		}),
		d.lab.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: wellknown.ManagerName}, &deployment),
	); err != nil {
		return err
	}
	// The switch and the sandbox arrive in one write, so the module never runs outside it.
	before := deployment.DeepCopy()
	if err := d.lab.TurnOn(ctx, &deployment, d.sandbox.Env, module.Module{Name: "nodes"}); err != nil {
		return err
	}
	return d.lab.Client.Patch(ctx, &deployment, client.MergeFrom(before))
}

func (d *nodesDemo) join(ctx context.Context) error {
	heading("Instance %s starts, and its kubelet registers with no role", newcomer)
	instance := cloudtest.NewEC2Instance(newcomer, clusterName).Labelled(d.role(), "").
		Labelled("example.com/rack", "r7").Labelled("example.com/owner", "Radio & Core")
	d.ec2.Put(instance)
	for _, tag := range instance.Tags {
		fmt.Printf("tag %s=%s\n", tag.Key, tag.Value)
	}
	if _, err := d.lab.AddNode(ctx, newcomer, d.group, func(n *node.Node) { n.Labels = nil }); err != nil {
		return err
	}
	// A cloud controller manager would do this.
	blank := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: newcomer}}
	identified := &corev1.Node{ObjectMeta: blank.ObjectMeta, Spec: corev1.NodeSpec{ProviderID: instance.ProviderID()}}
	return d.lab.Client.Patch(ctx, identified, client.MergeFrom(blank))
}

func (d *nodesDemo) awaitLabels(ctx context.Context) error {
	heading("The Node's events, once the restarted manager leads")
	var events corev1.EventList
	if err := d.lab.Await(ctx, "the node's labels", func(ctx context.Context) error {
		if err := d.lab.Client.List(ctx, &events, client.MatchingFields{"involvedObject.name": newcomer}); err != nil {
			return err
		}
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == "Labelled" }) {
			return errors.New("it has no Labelled event")
		}
		return nil
	}); err != nil {
		return err
	}
	for _, event := range events.Items {
		fmt.Printf("%-7s  %-12s  %s\n", event.Type, event.Reason, event.Message)
	}
	return nil
}

func (d *nodesDemo) awaitExporter(ctx context.Context) error {
	heading("The node has joined its group")
	if err := d.lab.AwaitReports(ctx, newcomer); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := d.lab.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": newcomer},
		client.MatchingLabels{wellknown.ExporterLabel: wellknown.Exporter}); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		fmt.Printf("Exporter %s is Ready, and has published NodeResourceTopology %s.\n", pod.Name, newcomer)
	}
	fmt.Printf("Calls to EC2: %d\n", len(d.ec2.Calls()))
	return nil
}
