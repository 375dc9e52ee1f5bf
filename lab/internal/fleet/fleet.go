// Package fleet has what the lab adds to the fleets of package machine: its own limits,
// the kubelet's own check of a group's settings, and a group's hardware as the managers take it.
package fleet

import (
	"cmp"
	_ "embed" // for the default fleet
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// Fleet is a lab's worker nodes.
type Fleet = machine.Fleet

// Group is a number of like nodes.
type Group = machine.Group

const (
	// MaxNodes is bound by the two processes that each node runs.
	MaxNodes = 500
	// maxZones is bound by the kubelet's managers, whose work doubles with each zone.
	maxZones = 16
	// ControlPlane is the name of the lab's own group of nodes.
	ControlPlane = "control-plane"
)

//go:embed default.yaml
var defaultFile string

// Default returns the fleet of a lab that is given none.
func Default() (Fleet, error) { return Parse(defaultFile) }

// Parse reads and checks the text of a fleet file.
func Parse(text string) (Fleet, error) {
	groups, err := machine.ReadFleet("the fleet", strings.NewReader(text))
	if err := cmp.Or(err, checkForLab(groups)); err != nil {
		return nil, err
	}
	return groups, nil
}

// Load reads a fleet file, and checks that a lab can run it.
func Load(file string) (Fleet, error) {
	groups, err := machine.LoadFleet(file)
	if err != nil {
		return nil, err
	}
	if err := checkForLab(groups); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return groups, nil
}

// Check returns the first reason why a lab cannot run the fleet, naming the group and the field.
func Check(groups Fleet) error {
	if err := groups.Validate(); err != nil {
		return err
	}
	return checkForLab(groups)
}

func checkForLab(groups Fleet) error {
	for i := range groups {
		if err := checkGroup(&groups[i], groups[:i+1].Size()); err != nil {
			return fmt.Errorf("%s: %w", machine.Locate(i, groups[i].Name), err)
		}
	}
	return nil
}

func checkGroup(g *Group, nodesSoFar int) error {
	switch {
	case g.Name == ControlPlane:
		return errors.New("name: the lab's own nodes have this name; choose another")
	case g.Pool == ControlPlane || g.Pool == "master":
		return errors.New("pool: the lab's own nodes have this role; choose another")
	case nodesSoFar > MaxNodes:
		return fmt.Errorf("count: brings the fleet to %d nodes, and a lab runs at most %d", nodesSoFar, MaxNodes)
	case g.Zones > maxZones:
		return fmt.Errorf("zones: a lab runs at most %d; `kubectl numa --fleet` reads this file as it is", maxZones)
	case g.Machine().CompareVersion() != 0:
		return fmt.Errorf("kubeletVersion: lab nodes run the managers of %s; remove the field to try the group with those", machine.KubeletVersion)
	}
	if err := managers.Check(Hardware(g), &g.Kubelet); err != nil {
		return fmt.Errorf("kubelet: %s", strings.ReplaceAll(err.Error(), "invalid configuration: ", ""))
	}
	return nil
}

// Hardware returns that of one of a group's nodes.
func Hardware(g *Group) managers.Machine {
	m := g.Machine()
	return managers.Machine{Zones: m.Zones, Storage: m.Storage}
}

// Devices returns the device plugins' devices on one of a group's nodes, by resource.
func Devices(g *Group) map[string][]managers.Device {
	devices := map[string][]managers.Device{}
	for _, pool := range g.Machine().Devices {
		name := string(pool.Resource)
		for _, group := range pool.Groups {
			for index := range group.Healthy {
				devices[name] = append(devices[name], NewDevice(name, group.Zones, index))
			}
		}
	}
	return devices
}

// NewDevice names the second example.com/nic of zone 0 nic-0-1, and the first without a zone nic-none-0.
func NewDevice(resource string, zones numa.Mask, index int) managers.Device {
	return managers.Device{ID: fmt.Sprintf("%s-%s-%d", path.Base(resource), cmp.Or(zones.String(), "none"), index), Zones: zones.IDs()}
}
