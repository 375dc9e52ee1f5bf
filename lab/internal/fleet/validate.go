package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// Limits on a fleet. Each node runs two processes, which is what bounds their number.
const (
	MaxNodes          = 500
	MaxGroups         = 100
	MaxZones          = 16
	MaxCPUs           = 4096
	MaxThreadsPerCore = 8
	MaxDeviceKinds    = 32
	MaxDevicesPerZone = 1024
	maxNameLength     = 40
)

// ControlPlane is the name of the lab's own group of nodes.
const ControlPlane = "control-plane"

var minMemory, maxMemory = resource.MustParse("256Mi"), resource.MustParse("64Ti")

// Validate returns the fleet's first fault, naming the group and the field.
func (f Fleet) Validate() error {
	nodes := 0
	for i := range f {
		group := &f[i]
		err := group.Validate()
		nodes += group.Count
		if err == nil && nodes > MaxNodes {
			err = fmt.Errorf("count: brings the fleet to %d nodes, and a lab runs at most %d", nodes, MaxNodes)
		}
		if other := slices.IndexFunc(f[:i], func(g Group) bool { return g.Name == group.Name }); err == nil && other >= 0 {
			err = fmt.Errorf("name: already used by group %d; give each group its own", other+1)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", describe(i, group.Name), err)
		}
	}
	return nil
}

// Validate returns the group's first fault. The kubelet's own code judges its configuration.
func (g *Group) Validate() error {
	for _, check := range []func() error{g.checkNames, g.checkTaints, g.checkCounts, g.checkMemory, g.checkDevices, g.checkKubelet, g.checkHost} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) checkNames() error {
	switch {
	case g.Name == "":
		return errors.New("name: missing; nodes are named after their group")
	case g.Name == ControlPlane:
		return errors.New("name: the lab's own nodes have this name; choose another")
	case g.Pool == ControlPlane || g.Pool == "master":
		return errors.New("pool: the lab's own nodes have this role; choose another")
	}
	return cmp.Or(checkName("name", g.Name), checkName("pool", g.PoolName()),
		error(metavalidation.ValidateLabels(g.Labels, field.NewPath("labels")).ToAggregate()))
}

func checkName(field, name string) error {
	if len(name) > maxNameLength || len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%s: want up to %d lower-case letters, digits and inner hyphens, found %.60q", field, maxNameLength, name)
	}
	return nil
}

func (g *Group) checkTaints() error {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for i, taint := range g.Taints {
		if faults := append(validation.IsQualifiedName(taint.Key), validation.IsValidLabelValue(taint.Value)...); len(faults) > 0 {
			return fmt.Errorf("taints[%d]: key or value: %s", i, faults[0])
		}
		if slices.ContainsFunc(g.Taints[:i], func(other corev1.Taint) bool { return taint.MatchTaint(&other) }) {
			return fmt.Errorf("taints[%d]: repeats the key and effect of an earlier one", i)
		}
		if !slices.Contains(effects, taint.Effect) {
			return fmt.Errorf("taints[%d].effect: want one of %v, found %.60q", i, effects, taint.Effect)
		}
	}
	return nil
}

func within(field string, value, least, most int) error {
	switch {
	case value == 0 && least > 0:
		return fmt.Errorf("%s: missing or 0; want %d to %d", field, least, most)
	case value < least || value > most:
		return fmt.Errorf("%s: want %d to %d, found %d", field, least, most, value)
	}
	return nil
}

func (g *Group) checkCounts() error {
	threads := cmp.Or(g.ThreadsPerCore, 1)
	if err := cmp.Or(
		within("count", g.Count, 0, MaxNodes),
		within("zones", g.Zones, 1, MaxZones),
		within("sockets", g.Sockets, 0, g.Zones),
		within("coresPerZone", g.CoresPerZone, 1, MaxCPUs),
		within("threadsPerCore", threads, 1, MaxThreadsPerCore),
		within("coresPerL3", g.CoresPerL3, 0, g.CoresPerZone),
	); err != nil {
		return err
	}
	if g.Sockets > 0 && g.Zones%g.Sockets != 0 {
		return fmt.Errorf("sockets: %d zones cannot be shared evenly among %d", g.Zones, g.Sockets)
	}
	if cpus := g.Zones * g.CoresPerZone * threads; cpus > MaxCPUs {
		return fmt.Errorf("coresPerZone: makes %d CPUs in all, and a node has at most %d", cpus, MaxCPUs)
	}
	return nil
}

func (g *Group) checkMemory() error {
	if g.MemoryPerZone.Cmp(minMemory) < 0 || g.MemoryPerZone.Cmp(maxMemory) > 0 || g.MemoryPerZone.Value()%1024 != 0 {
		return fmt.Errorf("memoryPerZone: want whole KiB from %s to %s, such as 64Gi, found %s", &minMemory, &maxMemory, &g.MemoryPerZone)
	}
	left := g.MemoryPerZone.DeepCopy()
	for _, name := range slices.Sorted(maps.Keys(g.HugepagesPerZone)) {
		amount := g.HugepagesPerZone[name]
		size, err := corehelper.HugePageSizeFromResourceName(name)
		if err != nil || !isPageSize(size.Value()) || corehelper.HugePageResourceName(*resource.NewQuantity(size.Value(), resource.BinarySI)) != name {
			return fmt.Errorf("hugepagesPerZone: want a name such as hugepages-2Mi or hugepages-1Gi, found %.60q", name)
		}
		left.Sub(amount)
		if left.Sign() <= 0 {
			return fmt.Errorf("hugepagesPerZone.%s: %s leaves nothing of memoryPerZone, which includes huge pages", name, &amount)
		}
		if amount.Sign() < 0 || amount.Value()%size.Value() != 0 {
			return fmt.Errorf("hugepagesPerZone.%s: want the size of the pool, a multiple of %s, found %s", name, &size, &amount)
		}
	}
	return nil
}

func isPageSize(bytes int64) bool { return bytes >= 64<<10 && bytes&(bytes-1) == 0 }

func (g *Group) checkDevices() error {
	if len(g.DevicesPerZone) > MaxDeviceKinds {
		return fmt.Errorf("devicesPerZone: want at most %d kinds, found %d", MaxDeviceKinds, len(g.DevicesPerZone))
	}
	for _, name := range slices.Sorted(maps.Keys(g.DevicesPerZone)) {
		if !corehelper.IsExtendedResourceName(corev1.ResourceName(name)) {
			return fmt.Errorf("devicesPerZone: want a name with a domain, such as example.com/nic, found %.60q", name)
		}
		if err := within("devicesPerZone."+name, g.DevicesPerZone[name], 1, MaxDevicesPerZone); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) checkKubelet() error {
	if err := managers.Check(g.Machine(), &g.Kubelet); err != nil {
		return fmt.Errorf("kubelet: %s", strings.ReplaceAll(err.Error(), "invalid configuration: ", ""))
	}
	return nil
}
