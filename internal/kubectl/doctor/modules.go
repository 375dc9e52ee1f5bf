package doctor

import (
	"fmt"
	"slices"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// checkModules compares the manager's list of modules, their bindings and what the leader reports.
func checkModules(e *exam) {
	m := e.Modules
	if m == nil {
		return
	}
	e.checkNodesAlone()
	if m.ListError != "" {
		e.finding(answer.Failure, "unknown_module", "the manager's list of modules has an "+m.ListError,
			"enable the module that was meant, and take the name out with `kubectl numa disable NAME`; until then every module with a binding runs")
	}
	on := slices.Clone(m.Listed)
	for _, health := range m.Modules {
		on = append(on, health.Name)
	}
	slices.Sort(on)
	for _, name := range slices.Compact(slices.Clone(on)) {
		health := m.Health(module.Module{Name: name})
		e.health = append(e.health, health)
		// The role of a module that is newer than this plugin was not looked for.
		unbound := slices.Contains(module.Known.Names(), name) && !slices.Contains(m.Bound, name) && !e.Lacks(snapshot.ResourceBindings)
		if unbound {
			e.reportUnbound(health)
		}
		if !unbound || health.State != module.LacksRights {
			e.checkHealth(health)
		}
	}
	for _, name := range m.Bound {
		if !slices.Contains(on, name) {
			e.finding(answer.Warning, "module_rights_left", fmt.Sprintf("module %s is off, but its ClusterRole is bound to the manager", name),
				fmt.Sprintf("run `kubectl numa disable %s` or `kubectl numa enable %[1]s`, or delete a binding that you made yourself", name))
		}
	}
}

// reportUnbound only warns while the module runs, as its rights may come from another role.
func (e *exam) reportUnbound(health module.Health) {
	severity, role := answer.Failure, module.Module{Name: health.Name}.ClusterRole()
	if health.State == module.Running {
		severity = answer.Warning
	}
	e.finding(severity, "module_unbound", fmt.Sprintf("module %s is in %s, but ClusterRole %s is not bound to the manager", health.Name, module.EnvVar, role),
		fmt.Sprintf("run `kubectl numa enable %s` or `kubectl numa disable %[1]s`", health.Name))
}

func (e *exam) checkHealth(health module.Health) {
	manager := fmt.Sprintf("-n %s deployment/%s", e.namespace(), wellknown.ManagerName)
	switch m := e.Modules; {
	case m.Leader == "" && m.Silent:
		e.finding(answer.Warning, "modules_unreported", "the manager has not reported on its modules",
			"wait a moment; if it lasts, upgrade the manager to this plugin's release")
	case m.Leader == "":
		e.finding(answer.Failure, "no_leader", "no manager leads and is ready, so no module runs",
			"scale the manager up, or mend the error in `kubectl logs "+manager+"`; after a crash, the next takes over within 3 minutes")
	case health.Stopped():
		e.finding(answer.Failure, "module_stopped", health.Message,
			"mend what the message names, and the manager tries again within a minute; `kubectl logs "+manager+"` has the stack of a panic")
	case health.State != module.Running:
		e.finding(answer.Warning, "module_starting", "module "+health.Name+" has not started yet",
			"run `kubectl numa enable "+health.Name+" --wait`, which says what it waits for")
	case health.Message != "":
		e.finding(answer.Warning, "module_warning", "module "+health.Name+" runs, but: "+health.Message,
			"mend what the message names; `kubectl logs "+manager+"` has the stack of a panic, whose warning lasts until the manager restarts")
	}
}
