// Package cloud asks a cloud what a Node's machine is, and reads files from a state store.
// Nothing is cached: every answer comes from a call that began after the question was asked.
//
// Its errors are those of package condition, so each has a reason and names a remedy.
package cloud

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// Labels that follow from an instance.
const (
	RolePrefix = "node-role.kubernetes.io/"
	GroupLabel = "kops.k8s.io/instancegroup"
)

// The reasons of this package's errors.
const (
	ReasonBadProviderID = "InvalidProviderID"
	ReasonNotFound      = "InstanceNotFound"
	ReasonNotRunning    = "InstanceNotRunning"
	ReasonRefused       = "InstanceRefused"
	ReasonNoGroup       = "InstanceGroupUnknown"
	ReasonBadFile       = "StateStoreInvalid"
	ReasonDenied        = "CloudAccessDenied"
	ReasonThrottled     = "CloudThrottled"
	ReasonUnavailable   = "CloudUnavailable"
)

// Identifier finds the instance behind a Node.
type Identifier interface {
	// Identify refuses an instance that is not this Node's, or not this cluster's. Of the Node
	// it reads only the name and the provider ID. It is safe for concurrent use.
	Identify(ctx context.Context, node *corev1.Node) (*Identity, error)
}

// Identity is what a cloud knows of an instance.
type Identity struct {
	// Labels are the ones that the cloud assigns. They need not be valid.
	Labels map[string]string
	// Group is the name of the instance group, if there is one.
	Group string
	// FromClusterAPI is set for an instance that a Machine stands for. It has no instance group.
	FromClusterAPI bool
	// Lifecycle is empty for an on-demand instance, and for example "spot".
	Lifecycle string
	// Interfaces are the network interfaces, by rising index.
	Interfaces []Interface
}

// Interface is a network interface of an instance.
type Interface struct {
	Index int
	// IPv4 and IPv6 are the ranges routed to it, as the cloud wrote them, in a stable order.
	IPv4, IPv6 []string
}

// Options say where the cloud is and how often it may be called.
type Options struct {
	ClusterName string
	// Region and Project are found by the vendor's library if they are empty.
	Region, Project string
	// Endpoint replaces the vendor's URL for the compute API, and StoreEndpoint that for buckets.
	Endpoint, StoreEndpoint string
	// CallTimeout is the deadline of each request.
	CallTimeout    time.Duration
	CallsPerSecond float64
	// AnyNodeName lets a Node claim an instance that it is not named after.
	AnyNodeName bool
	// Machines lists the provider IDs of Cluster API's Machines. If it is nil, GCE instances need a managed group.
	Machines func(context.Context) (sets.Set[string], error)
}

// openers has the constructor of each cloud.
var openers = map[string]func(context.Context, Options) (Identifier, error){AWS: openAWS, GCE: openGCE}

// Check returns an error unless the named cloud is supported.
func Check(name string) error {
	if openers[name] == nil {
		return fmt.Errorf("%q is not a supported cloud; use one of %s", name, strings.Join(slices.Sorted(maps.Keys(openers)), ", "))
	}
	return nil
}

// Open returns the Identifier of the named cloud. It works until ctx ends.
func Open(ctx context.Context, name string, options Options) (Identifier, error) {
	if err := Check(name); err != nil {
		return nil, err
	}
	return openers[name](ctx, options)
}

// checkName ties a Node to its instance. A kubelet chooses its provider ID, but its credentials
// fix its name. The domain is left out, since a network's DHCP options can change it.
func (o Options) checkName(node *corev1.Node, instanceNames ...string) error {
	host := func(name string) string {
		first, _, _ := strings.Cut(name, ".")
		return strings.ToLower(first)
	}
	if o.AnyNodeName || slices.ContainsFunc(instanceNames, func(name string) bool { return host(name) == host(node.Name) }) {
		return nil
	}
	return condition.Blocked(ReasonRefused,
		"node %s is not named after instance %s, which its provider ID claims; "+
			"register it under the instance's name, or set anyNodeName in settings.yaml if kubelets cannot choose their provider ID",
		node.Name, instanceNames[0])
}

func errProviderID(node *corev1.Node, form string) error {
	return condition.Blocked(ReasonBadProviderID,
		"provider ID %.200q is not of the form %s; if the node runs in this cloud, delete the Node and register it with such an ID", node.Spec.ProviderID, form)
}

func errNotRunning(instance, state string) error {
	return condition.Blocked(ReasonNotRunning, "instance %s is %s; start it, or delete the Node", instance, strings.ToLower(state))
}
