package controllers

// machineConfigFacts are all that decides whether a pool's MachineConfig is created or deleted.
type machineConfigFacts struct {
	exists bool
	// ours says that Nearside made it, for this resource.
	ours bool
	// wanted says that the pool's group asks for the custom SELinux policy.
	wanted bool
	// reachesAllNodes says that every node of the group is in a machine pool that would take it.
	reachesAllNodes bool
	paused          bool
	// mayBeMeant says that no group selects the pool, but that one is invalid and may have been meant to.
	mayBeMeant bool
	// inUse says that the pool's exporters still run under the policy.
	inUse bool
}

type machineConfigAction int

const (
	leaveMachineConfig machineConfigAction = iota
	createMachineConfig
	deleteMachineConfig
	// reportMachineConfig leaves it too, and tells the user that nothing needs it.
	reportMachineConfig
)

// decideMachineConfig is the whole rule for reboots: creating and deleting each cause one, and
// nothing else does, because a MachineConfig that exists is never rewritten.
func decideMachineConfig(f machineConfigFacts) machineConfigAction {
	switch {
	case !f.exists && f.wanted && f.reachesAllNodes && !f.paused:
		return createMachineConfig
	case !f.exists, f.wanted, f.mayBeMeant:
		return leaveMachineConfig
	case !f.ours:
		return reportMachineConfig
	case f.paused, f.inUse:
		return leaveMachineConfig
	default:
		return deleteMachineConfig
	}
}
