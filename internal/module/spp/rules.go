package spp

import (
	"fmt"
	"regexp"
	"slices"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// Fault is a rule that one entry of the spec breaks.
//
// These rules are not in the CRD. Those across processes pass CEL's cost budget. The others would freeze a stored object:
// the API server ratchets an unkeyed list only while all of it is unchanged, and a status update only from Kubernetes 1.33.
type Fault struct {
	// entry and rule identify the fault from one edit to the next, whatever its text.
	entry, rule string
	text        string
}

// ruleReadable is broken by an entry of which no pod can be made.
const ruleReadable = "readable"

// Faults are in a stable order.
type Faults []Fault

// Beyond returns the faults that an earlier spec did not have.
func (faults Faults) Beyond(earlier Faults) Faults {
	known := map[[2]string]bool{}
	for _, f := range earlier {
		known[[2]string{f.entry, f.rule}] = true
	}
	return slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return known[[2]string{f.entry, f.rule}] })
}

// String names the entries, the causes and the remedies.
func (faults Faults) String() string {
	var texts []string
	seen := map[string]bool{}
	for _, f := range faults {
		if !seen[f.text] {
			seen[f.text], texts = true, append(texts, f.text)
		}
	}
	return condition.Sentences(texts)
}

func (s *Stack) fault(entry, rule, format string, args ...any) {
	s.Faults = append(s.Faults, Fault{entry, rule, fmt.Sprintf(format, args...)})
}

// sharedFault gives each entry the fault, so that mending one leaves the others with none that is new.
func (s *Stack) sharedFault(entries []string, rule, what string) {
	for _, entry := range entries {
		s.fault(entry, rule, "%s %s", condition.Names(entries), what)
	}
}

func (s *Stack) checkNfv(p *Process, nfv *v1.Nfv) {
	switch count := p.lcores.Len(); {
	case count > 2:
		s.fault(p.Name, "workers",
			"%s has %d lcores, and all but the first would race on the same ports; give it two, and put more patches in another nfv", p.Name, count)
	case count == 1 && len(nfv.Patches) > 0:
		s.fault(p.Name, "no worker", "%s needs a second lcore to forward on; the first only serves commands", p.Name)
	}
}

func (s *Stack) checkPcap(p *Process) {
	if count := p.lcores.Len(); count == 1 || count == 2 {
		s.fault(p.Name, "workers", "%s would write no file; give it three lcores or more: one serves commands, one receives, and the others write", p.Name)
	}
}

// componentName keeps a name one word of a text command, and one segment of a path.
var componentName = regexp.MustCompile(`^\w[\w.-]*$`)

func (s *Stack) checkComponents(owner string, components []v1.Component) {
	for _, c := range components {
		if !componentName.MatchString(c.Name) {
			s.unreadable(owner, "has a component %.70q; name it with letters, digits and _.-", c.Name)
		}
		if rx, tx := len(c.RxPort), len(c.TxPort); c.Type == v1.ComponentMirror && rx+tx > 0 && (rx != 1 || tx != 2) {
			s.fault(owner, "mirror "+c.Name, "component %s of %s would pass no packets; give a mirror one rx_port and two tx_ports", c.Name, owner)
		}
	}
}

// checkLcores keeps apart the processes that use the primary's packet pool. It has an unlocked cache for each lcore id, whatever CPU that runs on.
func (s *Stack) checkLcores() {
	var all numa.CPUSet
	var sharing []*Process
	for _, p := range s.Processes {
		if ids, limit := p.lcores.IDs(), s.settings.MaxLcores; len(ids) > 0 && slices.Max(ids) >= limit {
			s.fault(p.Name, "lcore id", "%s names lcore %d, which DPDK refuses; keep lcores below %d", p.Name, slices.Max(ids), limit)
		}
		if p.Role != App || !p.ownsMemory {
			all, sharing = all.Union(p.lcores), append(sharing, p)
		}
	}
	for id := range all.All() {
		if users, clash := usersOf(id, sharing); clash {
			s.sharedFault(users, fmt.Sprint("lcore ", id), fmt.Sprintf("share worker lcore %d, which corrupts the packet pool; give each an id of its own", id))
		}
	}
}

// usersOf lets SPP's programs share their lowest lcore, which moves no packets. An app may move packets on any, so only one can join them.
func usersOf(lcore int, processes []*Process) (users []string, clash bool) {
	apps, workers := 0, 0
	for _, p := range processes {
		if !p.lcores.Has(lcore) {
			continue
		}
		users = append(users, p.Name)
		if p.Role == App {
			apps++
		}
		if lcore != p.lcores.IDs()[0] {
			workers++
		}
	}
	return users, apps > 1 || workers > 0 && len(users) > 1
}
