// Package module names the optional modules and their health, for the manager that runs them and the
// kubectl plugin that turns them on.
package module

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// EnvVar holds the manager's list of modules when --modules is not given.
const EnvVar = "MODULES"

// Module is a set of controllers that runs only when it is asked for.
type Module struct {
	Name string
}

// Is reports whether a user's spelling names the module.
func (m Module) Is(name string) bool { return strings.EqualFold(m.Name, name) }

// ClusterRole names the role that holds the module's rights. It ships unbound.
func (m Module) ClusterRole() string { return "nearside-module-" + m.Name }

// ClusterRoleBinding names the binding that gives those rights to the manager.
func (m Module) ClusterRoleBinding() string { return m.ClusterRole() }

// WebhookService names the Service that leads to the module's webhook, if it has one.
func (m Module) WebhookService() string { return "nearside-" + m.Name }

// WebhookProbePath answers anyone who reaches that Service.
const WebhookProbePath = "/ping"

// Registry is a list of modules.
type Registry []Module

// Known are the modules of this release.
var Known = Registry{{Name: "disks"}, {Name: "nodes"}, {Name: "inmemory"}, {Name: "spp"}, {Name: "kueue"}, {Name: "tokens"}, {Name: "autoscaling"}}

// Names lists the modules' names.
func (r Registry) Names() []string {
	names := make([]string, len(r))
	for i, m := range r {
		names[i] = m.Name
	}
	return names
}

// Parse reads a list of names, all of which must be known.
func (r Registry) Parse(list string) ([]Module, error) {
	chosen, err := r.Select(list)
	if err != nil {
		return nil, err
	}
	return chosen, nil
}

// Select returns the modules that a list names, and an error if it has other names too. It ignores case and repeats.
func (r Registry) Select(list string) (chosen []Module, err error) {
	for _, name := range Split(list) {
		i := slices.IndexFunc(r, func(m Module) bool { return m.Is(name) })
		switch {
		case i < 0:
			err = cmp.Or(err, fmt.Errorf("unknown module %.80q; known modules: %s", name, strings.Join(r.Names(), ", ")))
		case !slices.Contains(chosen, r[i]):
			chosen = append(chosen, r[i])
		}
	}
	return chosen, err
}

// Split returns the names in a list, which commas or spaces separate.
func Split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
