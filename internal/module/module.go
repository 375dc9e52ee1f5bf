// Package module names the optional modules, for the manager that runs them and the
// kubectl plugin that turns them on.
package module

import (
	"fmt"
	"slices"
	"strings"
)

// EnvVar holds the manager's list of modules when --modules is not given.
const EnvVar = "MODULES"

// Module is a set of controllers that runs only when it is asked for.
type Module struct {
	Name string
}

// ClusterRole names the role that holds the module's rights. It ships unbound.
func (m Module) ClusterRole() string { return "nearside-module-" + m.Name }

// ClusterRoleBinding names the binding that gives those rights to the manager.
func (m Module) ClusterRoleBinding() string { return m.ClusterRole() }

// Registry is a list of modules.
type Registry []Module

// Known are the modules of this release.
var Known = Registry{{Name: "disks"}, {Name: "nodes"}, {Name: "inmemory"}, {Name: "spp"}, {Name: "kueue"}, {Name: "tokens"}}

// Names lists the modules' names.
func (r Registry) Names() []string {
	names := make([]string, len(r))
	for i, m := range r {
		names[i] = m.Name
	}
	return names
}

// Parse reads a comma-separated list of names. It ignores case, spaces and repeats.
func (r Registry) Parse(list string) ([]Module, error) {
	var chosen []Module
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name == "" {
			continue
		}
		i := slices.IndexFunc(r, func(m Module) bool { return strings.EqualFold(m.Name, name) })
		if i < 0 {
			return nil, fmt.Errorf("unknown module %q; known modules: %s", name, strings.Join(r.Names(), ", "))
		}
		if !slices.Contains(chosen, r[i]) {
			chosen = append(chosen, r[i])
		}
	}
	return chosen, nil
}
