//go:build !nomodules

package manager

import (
	"github.com/nearside-operator/nearside/controllers/autoscaling"
	"github.com/nearside-operator/nearside/controllers/disks"
	"github.com/nearside-operator/nearside/controllers/inmemory"
	"github.com/nearside-operator/nearside/controllers/kueue"
	"github.com/nearside-operator/nearside/controllers/nodes"
	"github.com/nearside-operator/nearside/controllers/spp"
	"github.com/nearside-operator/nearside/controllers/tokens"
	"github.com/nearside-operator/nearside/internal/module/host"
	steering "github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/module/tokens/agent"
	"github.com/nearside-operator/nearside/internal/placement"
)

// The objects of a module that is off get a condition that says so.
// +kubebuilder:rbac:groups=discoblocks.ondat.io,resources=diskconfigs,verbs=list;watch
// +kubebuilder:rbac:groups=discoblocks.ondat.io,resources=diskconfigs/status,verbs=patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=inmemoryclusters;inmemorymachines,verbs=list;watch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=inmemoryclusters/status;inmemorymachines/status,verbs=patch
// +kubebuilder:rbac:groups=spp.spp,resources=spps,verbs=list;watch
// +kubebuilder:rbac:groups=spp.spp,resources=spps/status,verbs=patch

// The leader labels its own pod for the webhooks' Services, and runs the pods that read
// kubelets' certificates. In the module's ClusterRole, these rights would cover every namespace.
// +kubebuilder:rbac:namespace=nearside,groups="",resources=pods,verbs=create;patch;delete

// While the disks module is off, the core removes its webhooks and keeps its admission policy,
// whose author must be able to get its parameters.
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,resourceNames=nearside-disks,verbs=get;delete
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,resourceNames=nearside-disks,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=discoblocks.ondat.io,resources=diskconfigs,verbs=get

// While the tokens module is off, the core removes its webhook.
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,resourceNames=nearside-tokens,verbs=get;delete

// moduleDefinitions has an entry for each of modules.Known.
var moduleDefinitions = []host.Definition{disks.Module, nodes.Module, inmemory.Module, spp.Module, kueue.Module, tokens.Module, autoscaling.Module}

// moduleCommands are the steps that modules run in pods of their own, as `nearside NAME ...`.
var moduleCommands = map[string]func(args []string) error{
	disks.Module.Name: disks.Command, nodes.Module.Name: nodes.Command, spp.Module.Name: spp.Command, tokens.Module.Name: agent.Command,
}

// steerByTokens joins two modules, neither of which imports the other. It changes nothing unless some node offers tokens.
func steerByTokens(c *placement.Cluster) *placement.Cluster { return steering.Foresee(c, nil) }
