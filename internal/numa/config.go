package numa

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// Policy is a Topology Manager policy.
type Policy string

// The Topology Manager's policies.
const (
	PolicyNone           Policy = "none"
	PolicyBestEffort     Policy = "best-effort"
	PolicyRestricted     Policy = "restricted"
	PolicySingleNUMANode Policy = "single-numa-node"
	// PolicyUnknown is published by an exporter that could not read the kubelet's configuration.
	PolicyUnknown Policy = "unknown"
)

// Scope is a Topology Manager scope.
type Scope string

// The Topology Manager's scopes.
const (
	ScopeContainer Scope = "container"
	ScopePod       Scope = "pod"
)

// The CPU and memory managers' policies, in the kubelet's spelling.
const (
	CPUPolicyNone      = "none"
	CPUPolicyStatic    = "static"
	MemoryPolicyNone   = "None"
	MemoryPolicyStatic = "Static"
)

// OptionFullCores is the CPU manager option that hands out only whole cores.
const OptionFullCores = "full-pcpus-only"

// The feature gates that change admission.
const (
	GatePodLevelResources = "PodLevelResources"
	GatePodLevelManagers  = "PodLevelResourceManagers"
)

// The feature gates that let a running pod or machine change shape without passing through a scheduler.
const (
	GateResizeCPUs        = "InPlacePodVerticalScalingExclusiveCPUs"
	GateResizeMemory      = "InPlacePodVerticalScalingExclusiveMemory"
	GateDynamicContainers = "DynamicContainers"
	GateResizeNode        = "InPlaceNodeResourceResize"
)

// The feature gates that switch all others of their stage.
const (
	GateAllAlpha = "AllAlpha"
	GateAllBeta  = "AllBeta"
)

// FeatureGates lists the kubelet's feature gates that the model reads. A report carries no others.
var FeatureGates = []string{
	GatePodLevelResources, GatePodLevelManagers,
	GateResizeCPUs, GateResizeMemory, GateDynamicContainers, GateResizeNode,
	GateAllAlpha, GateAllBeta,
}

// Config is the part of a kubelet's configuration that bears on alignment.
// Empty fields mean the kubelet's defaults.
type Config struct {
	// Version is the kubelet's version. Without one, the rules of 1.37 apply.
	Version string `json:"version,omitempty"`
	// Source says where the exporter read the configuration.
	Source string `json:"source,omitempty"`

	TopologyPolicy  Policy            `json:"topologyManagerPolicy,omitempty"`
	TopologyScope   Scope             `json:"topologyManagerScope,omitempty"`
	TopologyOptions map[string]string `json:"topologyManagerPolicyOptions,omitempty"`
	CPUPolicy       string            `json:"cpuManagerPolicy,omitempty"`
	CPUOptions      map[string]string `json:"cpuManagerPolicyOptions,omitempty"`
	MemoryPolicy    string            `json:"memoryManagerPolicy,omitempty"`
	// Gates needs only those in [FeatureGates].
	Gates map[string]bool `json:"featureGates,omitempty"`

	// The rest is for diagnosis and has no bearing on a verdict.
	CPUReconcilePeriod string `json:"cpuManagerReconcilePeriod,omitempty"`
	ReservedSystemCPUs string `json:"reservedSystemCPUs,omitempty"`
	ReservedMemory     string `json:"reservedMemory,omitempty"`
	HasReservedMemory  bool   `json:"hasReservedMemory,omitempty"`
}

// rules is a Config resolved for one kubelet version.
type rules struct {
	policy   Policy
	podScope bool
	closest  bool
	strategy strategy
	weights  map[corev1.ResourceName]int64

	pinCPUs, pinMemory bool

	fullCores, spreadZones, spreadCores, bySocket, byCache bool

	// podLevelManaged: the managers serve pods with spec.resources. podLevelSkipped: they ignore them.
	podLevelManaged, podLevelSkipped bool

	changes
	spreadBySocket bool // since 1.37, spreading over zones honours align-by-socket

	// unknown describes a setting that this model does not know, with the remedy.
	unknown string
}

const unknownSetting = "the kubelet has %s %.80q, which this release does not know; upgrade Nearside"

func (c *Config) rules() rules {
	minor := c.minor()
	r := rules{
		policy:          c.policy(),
		podScope:        c.TopologyScope == ScopePod && c.policy() != PolicyNone,
		pinCPUs:         c.CPUPolicy == CPUPolicyStatic,
		pinMemory:       c.MemoryPolicy == MemoryPolicyStatic,
		podLevelManaged: c.managesPodLevel(minor),
		changes:         changesOf(minor),
	}
	r.podLevelSkipped = minor >= 34 && !r.podLevelManaged

	r.expect("topologyManagerPolicy", string(r.policy),
		string(PolicyNone), string(PolicyBestEffort), string(PolicyRestricted), string(PolicySingleNUMANode))
	r.expect("topologyManagerScope", string(c.TopologyScope), "", string(ScopeContainer), string(ScopePod))
	r.expect("cpuManagerPolicy", c.CPUPolicy, "", CPUPolicyNone, CPUPolicyStatic)
	r.expect("memoryManagerPolicy", c.MemoryPolicy, "", MemoryPolicyNone, MemoryPolicyStatic)
	if r.policy != PolicyNone {
		r.readOptions(c.TopologyOptions, map[string]*bool{
			"prefer-closest-numa-nodes": &r.closest,
			"max-allowable-numa-nodes":  nil,
			optionStrategy:              nil,
			optionWeights:               nil,
		})
		r.readStrategy(c.TopologyOptions)
	}
	if r.pinCPUs {
		r.readOptions(c.CPUOptions, map[string]*bool{
			OptionFullCores:                    &r.fullCores,
			"distribute-cpus-across-numa":      &r.spreadZones,
			"distribute-cpus-across-cores":     &r.spreadCores,
			"align-by-socket":                  &r.bySocket,
			"prefer-align-cpus-by-uncorecache": &r.byCache,
			"strict-cpu-reservation":           nil,
		})
	}
	if r.policy == PolicyUnknown {
		r.unknown = "the exporter cannot read the kubelet's configuration; see its log"
	}
	r.closest = r.closest && r.policy != PolicySingleNUMANode
	r.spreadBySocket = r.bySocket && minor >= 37
	return r
}

func (c *Config) policy() Policy {
	if c.TopologyPolicy == "" {
		return PolicyNone
	}
	return c.TopologyPolicy
}

func (r *rules) expect(field, value string, known ...string) {
	if !slices.Contains(known, value) {
		r.reject(field, value)
	}
}

func (r *rules) reject(field, value string) { r.unknown = fmt.Sprintf(unknownSetting, field, value) }

// readOptions sets the switches of the known options. A nil switch is an option that is read elsewhere, or has no effect.
func (r *rules) readOptions(options map[string]string, switches map[string]*bool) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		on, err := strconv.ParseBool(options[name])
		target, known := switches[name]
		switch {
		case target != nil:
			*target = on
		case !known && (on || err != nil):
			r.reject("policy option", name)
		}
	}
}

// strict reports whether the policy refuses a pod that it cannot align.
func (r *rules) strict() bool {
	return r.policy == PolicyRestricted || r.policy == PolicySingleNUMANode
}
