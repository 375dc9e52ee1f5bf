package machine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Limits on a fleet.
const (
	MaxNodes          = 5000
	MaxGroups         = 100
	MaxZones          = numa.MaxZones
	MaxCPUs           = 4096
	MaxThreadsPerCore = 8
	MaxDeviceKinds    = 32
	MaxDevicesPerZone = 1024
	MaxNameLength     = 40
)

// Validate returns the fleet's first fault, naming the group and the field.
func (f Fleet) Validate() error {
	for i := range f {
		if err := cmp.Or(f[i].Validate(), f[:i].checkNext(&f[i])); err != nil {
			return fmt.Errorf("%s: %w", Locate(i, f[i].Name), err)
		}
	}
	return nil
}

// checkNext looks at what a group shares with those before it.
func (f Fleet) checkNext(group *Group) error {
	if nodes := f.Size() + group.Count; nodes > MaxNodes {
		return fmt.Errorf("count: brings the fleet to %d nodes, and a fleet has at most %d", nodes, MaxNodes)
	}
	if other := slices.IndexFunc(f, func(g Group) bool { return g.Name == group.Name }); other >= 0 {
		return fmt.Errorf("name: already used by group %d; give each group its own", other+1)
	}
	return f.checkClasses(group)
}

// Validate returns the group's first fault. Of the kubelet's settings it checks those that [Machine.Idle] does.
func (g *Group) Validate() error {
	for _, check := range []func() error{
		g.checkNames, g.checkTaints, g.checkCounts, g.checkCores, g.checkDistances, g.checkMemory, g.checkDevices, g.checkDRA, g.checkKubelet, g.checkHost,
	} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) checkNames() error {
	if g.Name == "" {
		return errors.New("name: missing; nodes are named after their group")
	}
	return cmp.Or(checkName("name", g.Name), checkName("pool", g.PoolName()),
		error(metavalidation.ValidateLabels(g.Labels, field.NewPath("labels")).ToAggregate()))
}

func checkName(field, name string) error {
	if len(name) > MaxNameLength || len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%s: want up to %d lower-case letters, digits and inner hyphens, found %.60q", field, MaxNameLength, name)
	}
	return nil
}

func (g *Group) checkTaints() error {
	for i, taint := range g.Taints {
		if faults := append(validation.IsQualifiedName(taint.Key), validation.IsValidLabelValue(taint.Value)...); len(faults) > 0 {
			return fmt.Errorf("taints[%d]: key or value: %s", i, faults[0])
		}
		if slices.ContainsFunc(g.Taints[:i], func(other corev1.Taint) bool { return taint.MatchTaint(&other) }) {
			return fmt.Errorf("taints[%d]: repeats the key and effect of an earlier one", i)
		}
		err := oneOf(fmt.Sprintf("taints[%d].effect", i), taint.Effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) checkCounts() error {
	return cmp.Or(within("count", g.Count, 0, MaxNodes), within("zones", g.Zones, 1, MaxZones), within("sockets", g.Sockets, 0, g.Zones))
}

func (g *Group) checkKubelet() error {
	if g.KubeletVersion != "" {
		if v, err := version.ParseGeneric(g.KubeletVersion); err != nil || v.Major() != 1 || len(g.KubeletVersion) > validation.LabelValueMaxLength {
			return fmt.Errorf("kubeletVersion: want a version such as %s, found %.60q", KubeletVersion, g.KubeletVersion)
		}
	}
	if _, err := g.Machine().Idle(); err != nil {
		return fmt.Errorf("kubelet: %w", err)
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

// check calls checkZone with each zone's value, and with the name that the file has for that value.
func (p PerZone[T]) check(field string, zones int, checkZone func(field string, zone int, value T) error) error {
	if p.List != nil && len(p.List) != zones {
		return fmt.Errorf("%s: the list has %d values and zones is %d; give one for each zone, or one for all without brackets", field, len(p.List), zones)
	}
	for zone := range zones {
		name := field
		if p.List != nil {
			name = fmt.Sprintf("%s[%d]", field, zone)
		}
		if err := checkZone(name, zone, p.In(zone)); err != nil {
			return err
		}
	}
	return nil
}

// checkRange wants each zone's number to be from 0 to most.
func (g *Group) checkRange(field string, numbers PerZone[int], most int) error {
	return numbers.check(field, g.Zones, func(field string, _, n int) error { return within(field, n, 0, most) })
}

// sum adds up the zones' numbers.
func (g *Group) sum(numbers PerZone[int]) int {
	total := 0
	for zone := range g.Zones {
		total += numbers.In(zone)
	}
	return total
}
