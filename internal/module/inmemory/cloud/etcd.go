package cloud

import (
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
)

// EtcdVersion is what the members call themselves.
const EtcdVersion = "3.6.0"

// Etcd is the state of a cluster's etcd at one moment. Identities are drawn from the cluster's, so they outlast the process and a move.
type Etcd struct {
	ClusterID uint64
	// Leader is zero without a quorum.
	Leader, Term uint64
	Members      []Member
}

// Member is one member of etcd.
type Member struct {
	ID   uint64
	Name string
	// Learner is set from the start of a machine's node to that of its etcd.
	Learner bool
	Down    bool
	Alarm   infrav1.EtcdAlarm
	Latency time.Duration
}

// Etcd returns the state of the cluster's etcd.
func (c *Cluster) Etcd() Etcd {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := Etcd{ClusterID: c.id("")}
	if leader := c.leader(); leader != nil {
		state.Leader = c.id(leader.Name)
	}
	state.Term = c.facts.Term
	if voters, _ := c.votes(nil); voters == 0 {
		return state
	}
	for _, m := range c.controlPlane {
		if faults := m.Faults.Etcd; c.isMember(m) {
			state.Members = append(state.Members, Member{
				ID: c.id(m.Name), Name: m.Name, Learner: !m.Etcd, Down: faults.Down, Alarm: faults.Alarm, Latency: faults.Latency.Value(),
			})
		}
	}
	return state
}

// Listens reports whether a machine's etcd or API server takes connections.
func (c *Cluster) Listens(component, name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.machines[name]
	return m != nil && (component == ComponentEtcd && m.Etcd && !m.Faults.Etcd.Down || component == ComponentAPIServer && m.APIServer)
}

// MoveLeader has the member on one machine hand over to another. Its errors are etcd's.
func (c *Cluster) MoveLeader(from string, to uint64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	leader, target := c.leader(), c.member(to)
	switch {
	case leader == nil || leader.Name != from:
		return rpctypes.ErrGRPCNotLeader
	case target == nil || !c.canLead(target):
		return rpctypes.ErrGRPCBadLeaderTransferee
	case target != leader:
		c.elect(target)
	}
	return nil
}

// RemoveMember takes a member out for good, unless that would cost the quorum. Its errors are etcd's.
func (c *Cluster) RemoveMember(id uint64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.member(id)
	switch {
	case c.leader() == nil:
		return rpctypes.ErrGRPCNoLeader
	case m == nil:
		return rpctypes.ErrGRPCMemberNotFound
	case !isQuorum(c.votes(m)):
		return rpctypes.ErrGRPCUnhealthy
	}
	c.facts.Removed = append(c.facts.Removed, m.Name)
	c.facts.changes++
	return nil
}

// id is never zero, which etcd keeps for "none".
func (c *Cluster) id(name string) uint64 { return Draw(c.Identity, name) | 1 }

func (c *Cluster) isMember(m *machine) bool {
	return m.Node && !slices.Contains(c.facts.Removed, m.Name)
}

func (c *Cluster) canLead(m *machine) bool { return c.isMember(m) && m.Etcd && !m.Faults.Etcd.Down }

func (c *Cluster) member(id uint64) *machine {
	for _, m := range c.controlPlane {
		if c.isMember(m) && c.id(m.Name) == id {
			return m
		}
	}
	return nil
}

// votes counts the voting members and those of them that are up, leaving one out if it is given.
func (c *Cluster) votes(without *machine) (voters, live int) {
	for _, m := range c.controlPlane {
		if m != without && m.Etcd && c.isMember(m) {
			voters++
			if c.canLead(m) {
				live++
			}
		}
	}
	return voters, live
}

func isQuorum(voters, live int) bool { return 2*live > voters }

// leader holds an election if one is due, which the oldest member that can lead wins. It is nil without a quorum.
func (c *Cluster) leader() *machine {
	if !isQuorum(c.votes(nil)) {
		return nil
	}
	if m := c.machines[c.facts.Leader]; m != nil && c.canLead(m) {
		return m
	}
	m := c.controlPlane[slices.IndexFunc(c.controlPlane, c.canLead)]
	c.elect(m)
	return m
}

func (c *Cluster) elect(m *machine) {
	c.facts.Leader = m.Name
	c.facts.Term++
	c.facts.changes++
}
