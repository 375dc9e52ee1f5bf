package sizing

import (
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/placement"
)

// peerWork is the work of telling one class of another's pod.
const peerWork = 20

// nodes are those of one size, while pods come to them.
type nodes struct {
	*planner
	all []node
	// peers has an entry for each class, which is nil unless it is dependent.
	peers []*placement.Peers
}

type node struct {
	load
	group *group
	// object is nil if no class is dependent.
	object *corev1.Node
}

// idleNodes takes the choice of a layout for a node's daemons.
func (p *planner) idleNodes(s size, choose func([]*layout) *layout) *nodes {
	ns := &nodes{planner: p, all: make([]node, 0, s.nodes()), peers: make([]*placement.Peers, len(p.classes))}
	for _, g := range p.groups {
		for range s[g.index] {
			ns.all = append(ns.all, node{load: g.idleLoad(choose(g.idle)), group: g})
		}
	}
	p.work += len(ns.all)
	var members []*placement.Node
	for _, c := range p.classes {
		if !c.dependent {
			continue
		}
		if members == nil {
			members = ns.members(s)
		}
		ns.peers[c.index] = c.query().PeersOn(members)
		p.work += peerWork * len(members)
	}
	return ns
}

// members gives each node an object of its own, and lists them with the other nodes of the cluster.
func (ns *nodes) members(s size) []*placement.Node {
	members := []*placement.Node{}
	for _, g := range ns.groups {
		for len(g.members) < s[g.index] {
			object := *g.node.Object
			object.Name, object.Labels = object.Name+"/"+strconv.Itoa(len(g.members)), maps.Clone(object.Labels)
			object.Labels[corev1.LabelHostname] = object.Name
			g.members = append(g.members, &placement.Node{Object: &object, Name: object.Name, Pods: g.node.Pods})
		}
		members = append(members, g.members[:s[g.index]]...)
	}
	for i, member := range members {
		ns.all[i].object = member.Object
	}
	for i := range ns.request.Others {
		other := &ns.request.Others[i]
		members = append(members, &placement.Node{Object: other, Name: other.Name})
	}
	return members
}

// rule gives the affinity or spread that keeps the class off the node, and its key, or Fits.
func (ns *nodes) rule(n *node, c *class) (placement.Cause, string) {
	if ns.peers[c.index] == nil {
		return placement.Fits, ""
	}
	return ns.peers[c.index].Check(n.object)
}

// add takes a delta of 1 or -1, and the node's layout afterwards.
func (ns *nodes) add(n *node, c *class, delta int, after *layout) {
	n.add(c, int32(delta), after)
	for _, watcher := range c.watchers {
		ns.peers[watcher.index].Count(n.object, delta, c.query().Pod)
		ns.work += peerWork
	}
}

// failure is a class of which some pods may find no node.
type failure struct {
	class         *class
	step, missing int
	// rule is what kept the class off a node that had room.
	rule *placement.Result
}

func (ns *nodes) failure(c *class, step, missing int) *failure {
	f := &failure{class: c, step: step, missing: missing}
	for i := range ns.all {
		if n := &ns.all[i]; len(n.group.admit(&n.load, c)) > 0 {
			cause, key := ns.rule(n, c)
			f.rule = &placement.Result{Stage: placement.StagePods, Cause: cause, About: key}
			break
		}
	}
	return f
}
