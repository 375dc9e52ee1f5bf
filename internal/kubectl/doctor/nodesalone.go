package doctor

import (
	"fmt"
	"slices"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module"
)

// checkNodesAlone checks module nodes where it runs in a DaemonSet of its own.
func (e *exam) checkNodesAlone() {
	report, nodes := e.Modules.NodesAlone, module.Module{Name: "nodes"}
	if report == nil {
		return
	}
	health := report.Health(nodes)
	if slices.Contains(e.Modules.Listed, nodes.Name) {
		e.finding(answer.Warning, "module_twice", "module nodes is on in the manager, and in DaemonSet nearside-nodes too",
			"run `kubectl numa disable nodes`, or delete the DaemonSet")
	} else {
		e.health = append(e.health, health)
	}
	logs := fmt.Sprintf("`kubectl logs -n %s -l %s=%s`", e.namespace(), module.AloneLabel, nodes.Name)
	switch {
	case report.Leader == "":
		e.finding(answer.Failure, "no_leader", "no pod of DaemonSet nearside-nodes leads, so it runs no module", "wait a moment; if it lasts, see "+logs)
	case health.Stopped():
		e.finding(answer.Failure, "module_stopped", health.Message, "mend what the message names, and DaemonSet nearside-nodes tries again within a minute")
	case health.State != module.Running:
		e.finding(answer.Warning, "module_starting", "module nodes has not started yet", "wait a moment; if it lasts, see "+logs)
	case health.Message != "":
		e.finding(answer.Warning, "module_warning", "module nodes runs, but: "+health.Message, "mend what the message names; "+logs+" has more")
	}
}
