package controllers

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

const noReportsYet = "no selected node has a report yet"

// policyGrace is how long a new exporter may take to reach its kubelet, whose certificate may not be signed yet.
const policyGrace = 30 * time.Second

// nodeReport is a node's report, with the pool whose exporter runs there.
type nodeReport struct {
	report
	node *corev1.Node
	pool *pool
}

// reported lists the report of each node whose pool publishes.
func (seen *observation) reported() []nodeReport {
	var reports []nodeReport
	for _, p := range seen.pools {
		if p.paused() {
			continue
		}
		for _, node := range p.nodes {
			if r, ok := seen.reports[node.Name]; ok {
				reports = append(reports, nodeReport{r, node, p})
			}
		}
	}
	return reports
}

func (r nodeReport) policyUnknown() bool { return r.Config.TopologyPolicy == numa.PolicyUnknown }

// inexactness gives the cause and the remedy. The exporter's own text has both.
func (r nodeReport) inexactness() string {
	if r.Opaque {
		return r.Inexact + "; this release's exporter replaces the report once it runs there"
	}
	return fmt.Sprintf("%s (pool %s)", r.Inexact, r.pool.name)
}

// reportExactness names the nodes on which the scheduler has to be cautious.
func reportExactness(conditions *condition.Set, seen *observation) {
	var inexact condition.Findings
	reports := seen.reported()
	for _, r := range reports {
		if r.Inexact != "" {
			inexact.Add(r.node.Name, r.inexactness())
		}
	}
	switch {
	case slices.ContainsFunc(reports, nodeReport.policyUnknown):
		conditions.Warn(v1.ConditionPredictionExact, v1.ReasonPolicyUnknown, inexact.String())
	case inexact.Any():
		conditions.Warn(v1.ConditionPredictionExact, v1.ReasonInexactReports, inexact.String())
	case len(reports) == 0:
		conditions.Put(v1.ConditionPredictionExact, metav1.ConditionUnknown, v1.ReasonNoReports, noReportsYet)
	default:
		conditions.Mark(v1.ConditionPredictionExact, true, "")
	}
}

// policyOutcome keeps the resource from being Available while a node's policy is unknown,
// because its exporter is Ready and yet the node takes no pod that needs alignment.
func policyOutcome(seen *observation) error {
	var lasting condition.Findings
	var early []string
	for _, r := range seen.reported() {
		isNew := func(pod *corev1.Pod) bool { return seen.graces.running(pod.CreationTimestamp.Time, policyGrace) }
		switch {
		case !r.policyUnknown():
		case slices.ContainsFunc(seen.exporters[r.node.Name], isNew):
			early = append(early, r.node.Name)
		default:
			lasting.Add(r.node.Name, "no pod that needs alignment is scheduled, because "+r.inexactness())
		}
	}
	var errs []error
	if lasting.Any() {
		errs = append(errs, condition.Blocked(v1.ReasonPolicyUnknown, "%s", lasting.String()))
	}
	if len(early) > 0 {
		errs = append(errs, condition.Waiting(v1.ReasonPolicyUnknown, "%s: the exporter has not read the kubelet's configuration yet", condition.Names(early)))
	}
	return errors.Join(errs...)
}
