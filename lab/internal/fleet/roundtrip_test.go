package fleet_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/kubectl/survey"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// fleet has three valid groups, which their labels tell apart.
func (d dice) fleet() (groups fleet.Fleet) {
	for len(groups) < 3 {
		g := d.group(fmt.Sprint("group", len(groups)))
		g.Labels = map[string]string{"example.com/kind": g.Name}
		if d.chance(30) {
			g.Taints = []corev1.Taint{{Key: "dedicated", Value: "no", Effect: corev1.TaintEffectNoSchedule}}
		}
		if g.Validate() == nil {
			groups = append(groups, g)
		}
	}
	return groups
}

// clusterOf gives what each of a fleet's nodes shows, by the node's name.
func clusterOf(s *snapshot.Snapshot) map[string]map[string]string {
	nodes := map[string]map[string]string{}
	for i, node := range s.Nodes {
		seen := published(Must(numa.Decode(&s.Topologies[i])), node.Status.Capacity, node.Status.Allocatable)
		seen["labels"], seen["taints"] = labels.Set(node.Labels).String(), fmt.Sprint(node.Spec.Taints)
		nodes[node.Name] = seen
	}
	return nodes
}

var _ = Describe("a random fleet", func() {
	It("gives the same cluster after it has been written from its snapshot", func() {
		d, fleets, inexact := dice{rand.New(rand.NewPCG(*seed, 2))}, *groups/4, 0
		for range fleets {
			original := d.fleet()
			before := Must(snapshot.OfFleet(original, time.Time{}))
			described, notes, err := survey.Fleet(advisor.New(before), labels.Everything(), func(int) {})
			Expect(err).NotTo(HaveOccurred())
			file := Must(described.YAML())
			after := Must(snapshot.OfFleet(Must(fleet.Parse(string(file))), time.Time{}))
			// Where cores differ, the kubelet can see some caches of a zone and not others.
			if slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "caches") }) {
				inexact++
				continue
			}
			Expect(clusterOf(after)).To(BeComparableTo(clusterOf(before)), "%s\n%s\n%s", Must(original.YAML()), file, notes)
		}
		Expect(inexact).To(BeNumerically("<=", fleets/20))
	})

	It("reads as it was written", func() {
		d := dice{rand.New(rand.NewPCG(*seed, 3))}
		for range *groups / 10 {
			file := Must(d.fleet().YAML())
			Expect(Must(machine.ReadFleet("the file", bytes.NewReader(file))).YAML()).To(BeEquivalentTo(file))
		}
	})
})
