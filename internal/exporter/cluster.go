package exporter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/version"
)

const (
	topologies = "noderesourcetopologies"
	apiTimeout = 10 * time.Second
)

// clients are REST clients for the few kinds that the daemon uses, over one connection.
type clients struct {
	config                                        *rest.Config
	core, topology, authentication, authorization rest.Interface
}

func newClients(kubeconfig string) (*clients, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig, Precedence: filepath.SplitList(os.Getenv("KUBECONFIG"))}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the API server; run in a pod or pass --kubeconfig: %w", err)
	}
	config.UserAgent = "resource-topology-exporter/" + version.Version
	config.QPS = -1 // the daemon and the metrics server each limit their own calls
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}

	var errs []error
	clientFor := func(path string, group schema.GroupVersion, contentType string, kinds ...runtime.Object) rest.Interface {
		scheme := runtime.NewScheme()
		scheme.AddKnownTypes(group, kinds...)
		metav1.AddToGroupVersion(scheme, group)
		errs = append(errs, numa.AddToScheme(scheme))
		c := rest.CopyConfig(config)
		c.APIPath, c.GroupVersion, c.ContentType = path, &group, contentType
		c.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		client, err := rest.RESTClientForConfigAndClient(c, httpClient)
		errs = append(errs, err)
		return client
	}
	const binary, text = runtime.ContentTypeProtobuf, runtime.ContentTypeJSON
	c := &clients{
		config:         config,
		core:           clientFor("/api", corev1.SchemeGroupVersion, binary, &corev1.Pod{}, &corev1.PodList{}, &corev1.Node{}, &corev1.NodeList{}),
		topology:       clientFor("/apis", v1alpha2.SchemeGroupVersion, text),
		authentication: clientFor("/apis", authenticationv1.SchemeGroupVersion, binary, &authenticationv1.TokenReview{}),
		authorization:  clientFor("/apis", authorizationv1.SchemeGroupVersion, binary, &authorizationv1.SubjectAccessReview{}),
	}
	return c, errors.Join(errs...)
}

// topology decodes leniently, so that the daemon can replace a report that others have damaged.
type topology = numa.Topology

// node is what the daemon keeps of its Node. A heartbeat changes none of it.
type node struct {
	uid                   types.UID
	version               string
	addresses             []corev1.NodeAddress
	port                  int32
	capacity, allocatable corev1.ResourceList
}

func trimNode(n *corev1.Node) *node {
	return &node{
		uid:         n.UID,
		version:     n.Status.NodeInfo.KubeletVersion,
		addresses:   n.Status.Addresses,
		port:        n.Status.DaemonEndpoints.KubeletEndpoint.Port,
		capacity:    n.Status.Capacity,
		allocatable: n.Status.Allocatable,
	}
}

// pod is what the daemon keeps of a pod on its node.
type pod struct {
	*kubelet.Pod
	// own is set for the daemon's own pod.
	own *ownPod
}

type ownPod struct {
	resourceVersion string
	conditions      []corev1.PodCondition
}

// cluster is the daemon's view of the API: its Node, that node's pods and its topology object.
type cluster struct {
	nodes      *watched[*corev1.Node, node]
	pods       *watched[*corev1.Pod, pod]
	topologies *watched[*topology, topology]
}

// newCluster raises rescan when an input of the report changes, and recheck when an output does.
func newCluster(o *Options, rescan, recheck signal) *cluster {
	trimPod := func(p *corev1.Pod) *pod {
		kept := &pod{Pod: kubelet.NewPod(p)}
		if kept.NamespacedName == o.OwnPod {
			kept.own = &ownPod{resourceVersion: p.ResourceVersion, conditions: p.Status.Conditions}
		}
		return kept
	}
	matters := func(p *pod) bool { return p != nil && (o.fingerprintsAll() || !p.Shape.Indifferent()) }
	podChanged := func(before, after *pod) {
		if after != nil && after.own != nil {
			recheck.raise()
		}
		if slices.ContainsFunc([]*pod{before, after}, matters) {
			rescan.raise()
		}
	}
	trimTopology := func(t *topology) *topology {
		t.ManagedFields = nil
		return t
	}
	return &cluster{
		nodes:      newWatched(trimNode, func(_, _ *node) { rescan.raise() }),
		pods:       newWatched(trimPod, podChanged),
		topologies: newWatched(trimTopology, func(_, _ *topology) { recheck.raise() }),
	}
}

// start reports whether the Node and the pods were listed before ctx ended. It
// does not wait for the topology object, whose trouble must show as a failed update.
func (c *cluster) start(ctx context.Context, api *clients, o *Options) bool {
	go c.nodes.run(ctx, api.core, "nodes", metav1.ObjectNameField, o.Node, &corev1.Node{})
	go c.pods.run(ctx, api.core, "pods", "spec.nodeName", o.Node, &corev1.Pod{})
	if !o.NoPublish {
		go c.topologies.run(ctx, api.topology, topologies, metav1.ObjectNameField, o.Node, &topology{})
	}
	for _, synced := range []chan struct{}{c.nodes.synced, c.pods.synced} {
		select {
		case <-ctx.Done():
			return false
		case <-synced:
		}
	}
	return true
}
