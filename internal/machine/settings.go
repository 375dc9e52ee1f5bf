package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/numa"
)

// The options of the CPU manager and of the Topology Manager.
const (
	optionAcrossZones = "distribute-cpus-across-numa"
	optionAcrossCores = "distribute-cpus-across-cores"
	optionBySocket    = "align-by-socket"
	optionByCache     = "prefer-align-cpus-by-uncorecache"
	optionStrict      = "strict-cpu-reservation"

	optionClosest  = "prefer-closest-numa-nodes"
	optionMaxZones = "max-allowable-numa-nodes"
)

const (
	gateAlphaOptions = "CPUManagerPolicyAlphaOptions"
	gateBetaOptions  = "CPUManagerPolicyBetaOptions"

	defaultMaxZones = 8
)

// cpuOptionGates has each option of the CPU manager, with the feature gate that it needs.
var cpuOptionGates = map[string]string{
	numa.OptionFullCores: "", optionStrict: "", optionByCache: "",
	optionAcrossZones: gateBetaOptions, optionBySocket: gateAlphaOptions, optionAcrossCores: gateAlphaOptions,
}

var exclusiveOptions = [][2]string{
	{numa.OptionFullCores, optionAcrossCores}, {optionAcrossZones, optionAcrossCores},
	{optionByCache, optionAcrossCores}, {optionByCache, optionAcrossZones},
}

func oneOf[T ~string](field string, value T, allowed ...T) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("%s: want one of %v, found %.60q", field, allowed, value)
	}
	return nil
}

func (m *Machine) checkSettings() error {
	c := &m.Kubelet
	if c.MaxPods < 0 || c.PodsPerCore < 0 {
		return fmt.Errorf("maxPods and podsPerCore: want 0 or more, found %d", min(c.MaxPods, c.PodsPerCore))
	}
	if c.ReservedSystemCPUs != "" && c.SystemReservedCgroup+c.KubeReservedCgroup != "" {
		return errors.New("reservedSystemCPUs: cannot be used with systemReservedCgroup or kubeReservedCgroup; remove one")
	}
	return cmp.Or(
		m.checkGates(), m.checkReservations(),
		oneOf("topologyManagerPolicy", m.policy(), numa.PolicyNone, numa.PolicyBestEffort, numa.PolicyRestricted, numa.PolicySingleNUMANode),
		oneOf("topologyManagerScope", cmp.Or(numa.Scope(c.TopologyManagerScope), numa.ScopeContainer), numa.ScopeContainer, numa.ScopePod),
		oneOf("cpuManagerPolicy", cmp.Or(c.CPUManagerPolicy, numa.CPUPolicyNone), numa.CPUPolicyNone, numa.CPUPolicyStatic),
		oneOf("memoryManagerPolicy", cmp.Or(c.MemoryManagerPolicy, numa.MemoryPolicyNone), numa.MemoryPolicyNone, numa.MemoryPolicyStatic),
		m.checkTopologyOptions(), m.checkCPUOptions(),
	)
}

// checkGates knows only the gates that bear on a report.
func (m *Machine) checkGates() error {
	gates := m.Kubelet.FeatureGates
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		if i := slices.IndexFunc(numa.FeatureGates, func(known string) bool { return known != name && strings.EqualFold(known, name) }); i >= 0 {
			return fmt.Errorf("featureGates: there is no gate %s; write %s", name, numa.FeatureGates[i])
		}
	}
	if gates[numa.GatePodLevelManagers] && !m.enabled(numa.GatePodLevelResources, numa.GateAllBeta) {
		return fmt.Errorf("featureGates: %s needs %s; turn that on", numa.GatePodLevelManagers, numa.GatePodLevelResources)
	}
	return nil
}

// checkReservations has the rules for reservedMemory that hold under any memory policy.
func (m *Machine) checkReservations() error {
	entries := m.Kubelet.ReservedMemory
	for i, entry := range entries {
		for _, name := range slices.Sorted(maps.Keys(entry.Limits)) {
			repeats := func(earlier v1beta1.MemoryReservation) bool {
				_, has := earlier.Limits[name]
				return has && earlier.NumaNode == entry.NumaNode
			}
			if amount := entry.Limits[name]; !numa.IsMemory(name) || amount.IsZero() {
				return fmt.Errorf("reservedMemory[%d].limits: want memory above 0, found %s of %.60q", i, &amount, name)
			}
			if slices.ContainsFunc(entries[:i], repeats) {
				return fmt.Errorf("reservedMemory[%d]: repeats zone %d; give each zone one entry", i, entry.NumaNode)
			}
		}
	}
	return nil
}

func (m *Machine) policy() numa.Policy {
	return cmp.Or(numa.Policy(m.Kubelet.TopologyManagerPolicy), numa.PolicyNone)
}

// enabled takes a beta gate to be on by default, and an alpha one to be off.
func (m *Machine) enabled(gate, stage string) bool {
	for _, name := range []string{gate, stage} {
		if on, named := m.Kubelet.FeatureGates[name]; named {
			return on
		}
	}
	return stage == numa.GateAllBeta
}

// CompareVersion compares the kubelet's minor version with that of [KubeletVersion]. One that cannot be read counts as equal.
func (m *Machine) CompareVersion() int {
	own, err := version.ParseGeneric(m.Version)
	if err != nil {
		return 0
	}
	return cmp.Compare(own.Minor(), version.MustParseGeneric(KubeletVersion).Minor())
}

// checkSwitch passes what a newer kubelet may know. The model then says if it does not.
func (m *Machine) checkSwitch(field, name, value string, known ...string) error {
	if m.CompareVersion() > 0 && !slices.Contains(known, name) {
		return nil
	}
	if err := oneOf(field, name, known...); err != nil {
		return err
	}
	if _, err := strconv.ParseBool(value); err != nil {
		return fmt.Errorf("%s.%s: want \"true\" or \"false\", found %.60q", field, name, value)
	}
	return nil
}

func (m *Machine) checkTopologyOptions() error {
	const field = "topologyManagerPolicyOptions"
	if m.policy() == numa.PolicyNone {
		return nil
	}
	options, mostZones := m.Kubelet.TopologyManagerPolicyOptions, defaultMaxZones
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if name == optionMaxZones {
			mostZones, _ = strconv.Atoi(options[name]) // what is no number is 0, which is refused below
		} else if err := m.checkSwitch(field, name, options[name], optionClosest, optionMaxZones); err != nil {
			return err
		}
	}
	if least := max(len(m.Zones), defaultMaxZones); mostZones < least {
		return fmt.Errorf("%s.%s: want \"%d\" or more for a machine of %d zones, found %.60q", field, optionMaxZones, least, len(m.Zones), options[optionMaxZones])
	}
	return nil
}

func (m *Machine) checkCPUOptions() error {
	const field = "cpuManagerPolicyOptions"
	options, on := m.Kubelet.CPUManagerPolicyOptions, map[string]bool{}
	if len(options) > 0 && m.Kubelet.CPUManagerPolicy != numa.CPUPolicyStatic {
		return fmt.Errorf("%s: only cpuManagerPolicy static takes options; set that, or remove them", field)
	}
	stages := map[string]string{gateAlphaOptions: numa.GateAllAlpha, gateBetaOptions: numa.GateAllBeta}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if err := m.checkSwitch(field, name, options[name], slices.Sorted(maps.Keys(cpuOptionGates))...); err != nil {
			return err
		}
		if gate := cpuOptionGates[name]; gate != "" && m.CompareVersion() <= 0 && !m.enabled(gate, stages[gate]) {
			return fmt.Errorf("%s.%s: needs the feature gate %s; turn it on in featureGates", field, name, gate)
		}
		on[name], _ = strconv.ParseBool(options[name]) // checked above
	}
	for _, pair := range exclusiveOptions {
		if on[pair[0]] && on[pair[1]] {
			return fmt.Errorf("%s: %s and %s exclude each other; remove one", field, pair[0], pair[1])
		}
	}
	if on[optionBySocket] && m.policy() == numa.PolicySingleNUMANode {
		return fmt.Errorf("%s: %s cannot be used with topologyManagerPolicy %s; remove it, or use restricted", field, optionBySocket, m.policy())
	}
	return nil
}
