package advisor

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/placement/sizing"
	"github.com/nearside-operator/nearside/internal/text"
)

// claimUsers counts the pods that name each ResourceClaim. A DaemonSet stands for two.
func claimUsers(subjects []Subject) map[types.NamespacedName]int {
	users := map[types.NamespacedName]int{}
	for _, s := range subjects {
		for _, part := range s.Parts() {
			pods := part.Wanted
			if part.PerNode {
				pods = 2
			}
			for _, name := range part.namedClaims() {
				users[name] += pods
			}
		}
	}
	return users
}

func (p *Part) namedClaims() (names []types.NamespacedName) {
	for _, ref := range p.Pod.Spec.ResourceClaims {
		if ref.ResourceClaimName != nil {
			names = append(names, types.NamespacedName{Namespace: p.Pod.Namespace, Name: *ref.ResourceClaimName})
		}
	}
	return names
}

// claimBlockers say why no plan can be made for the part's claims.
func (p *planning) claimBlockers(part *Part) []string {
	var n notes
	fault := p.newQuery(part.Pod).ClaimFault()
	n.add(fault != "", "%s", fault)
	for _, name := range part.namedClaims() {
		n.add(p.claimUsers[name] > 1, "several pods share ResourceClaim %s, which ties them to one node; "+
			"try them with `kubectl numa explain --fleet`, or give each a claim from a template", name.Name)
	}
	return n
}

// addDevices counts the misaligned pods of the plan's example, and says what the tokens module does or would do.
func (p *planning) addDevices(result *answer.FleetPlan, subjects []Subject, plan *sizing.Plan) error {
	for _, n := range slices.Concat(plan.Example...) {
		result.Misaligned += n.Misaligned()
	}
	n, steerable := notes(result.Notes), false
	n.addAll(misalignedNotes(result.Misaligned)...)
	for _, s := range subjects {
		for _, part := range s.Parts() {
			q := p.newQuery(part.Pod).Query
			steerable = steerable || followsCPUs(q)
			for _, note := range tokenNotes(q) {
				n.add(true, "%s: %s", titleOf(s), note)
			}
		}
	}
	result.Notes = n
	perfect := result.Fits && result.Misaligned == 0 && result.Nodes == result.ByTotals
	if p.Steers() || !steerable || perfect {
		return nil
	}
	steered, err := p.withTokens().Plan(subjects, p.PlanOptions)
	if err == nil && gains(steered, result) {
		result.Notes = append(result.Notes, fmt.Sprintf("with the tokens module, %s would run %s, %d of them misaligned; %s",
			text.Count(steered.Nodes, "node"), text.Count(steered.Pods, "pod"), steered.Misaligned, tryTokens))
	}
	return err
}

func gains(steered, plain *answer.FleetPlan) bool {
	return steered.Pods > plain.Pods || steered.Pods == plain.Pods && (steered.Nodes < plain.Nodes || steered.Misaligned < plain.Misaligned)
}
