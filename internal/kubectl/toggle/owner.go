package toggle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// OLM v1 puts these labels on every object that it installs, with either of its runtimes.
const (
	olmOwnerKindLabel = "olm.operatorframework.io/owner-kind"
	olmOwnerNameLabel = "olm.operatorframework.io/owner-name"
)

// checkOwner refuses a change of the list that whatever installed the manager would undo, and says where to make it.
// OLM v1 keeps only the Deployment, so the other steps can be taken once that has the right list.
func (m *manager) checkOwner(request Request) error {
	wanted, labels := request.applyTo(m.modules), m.deployment.Labels
	switch {
	case slices.Equal(wanted, m.modules):
	case labels[olmOwnerKindLabel] == "ClusterExtension":
		return fmt.Errorf("OLM v1 manages the manager, and would undo this; set %s to %q in spec.config.inline.deploymentConfig.env of ClusterExtension %s, "+
			"which needs OLM's feature gate DeploymentConfig, and then run this command again for the modules' rights",
			module.EnvVar, strings.Join(wanted, ","), labels[olmOwnerNameLabel])
	case m.keptByChart(request):
		return m.errChart(request)
	}
	return nil
}

// keptByChart reports whether the chart's hooks would undo any step of the request.
func (m *manager) keptByChart(request Request) bool {
	return wellknown.FromChart(m.deployment.Labels) && !request.ByChart
}

func (m *manager) errChart(request Request) error {
	var settings []string
	for _, named := range request.Modules {
		settings = append(settings, fmt.Sprintf("modules.%s.enabled=%t", named.Name, request.On))
	}
	return fmt.Errorf("a Helm release manages the modules, and its next upgrade would undo this; change its values, as with "+
		"`helm upgrade %s CHART --namespace %s --reuse-values --set %s`",
		m.deployment.Labels[wellknown.ReleaseLabel], m.deployment.Namespace, strings.Join(settings, ","))
}
