package controllers

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("the rule for reboots",
	func(facts machineConfigFacts, want machineConfigAction) {
		Expect(decideMachineConfig(facts)).To(Equal(want))
	},
	Entry("creates what a group asks for", machineConfigFacts{wanted: true, reachesAllNodes: true}, createMachineConfig),
	Entry("creates nothing unasked", machineConfigFacts{reachesAllNodes: true}, leaveMachineConfig),
	Entry("creates nothing that some of the group's nodes would not get", machineConfigFacts{wanted: true}, leaveMachineConfig),
	Entry("creates nothing for a paused pool", machineConfigFacts{wanted: true, reachesAllNodes: true, paused: true}, leaveMachineConfig),
	Entry("keeps ours while it is asked for", machineConfigFacts{exists: true, ours: true, wanted: true, reachesAllNodes: true}, leaveMachineConfig),
	Entry("keeps ours when a node that lacks it joins", machineConfigFacts{exists: true, ours: true, wanted: true}, leaveMachineConfig),
	Entry("keeps another's while it is asked for", machineConfigFacts{exists: true, wanted: true, reachesAllNodes: true}, leaveMachineConfig),
	Entry("deletes ours once nothing asks for it", machineConfigFacts{exists: true, ours: true}, deleteMachineConfig),
	Entry("keeps ours until the exporters have left it", machineConfigFacts{exists: true, ours: true, inUse: true}, leaveMachineConfig),
	Entry("keeps ours while the pool is paused", machineConfigFacts{exists: true, ours: true, paused: true}, leaveMachineConfig),
	Entry("keeps ours after a typo in a group", machineConfigFacts{exists: true, ours: true, mayBeMeant: true}, leaveMachineConfig),
	Entry("never deletes another's", machineConfigFacts{exists: true}, reportMachineConfig),
	Entry("reports another's in a paused pool too", machineConfigFacts{exists: true, paused: true}, reportMachineConfig),
)
