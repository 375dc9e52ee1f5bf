package numa

// Cause says why a pod does not fit a node.
type Cause uint8

// The causes. Each has one fixed text, since the scheduler groups nodes by it.
const (
	// Fits means that the kubelet admits the pod in every state that it could be in.
	Fits Cause = iota
	CauseCPU
	CauseMemory
	CauseHugePages
	CauseDevice
	CauseApart
	CauseWidths
	CauseInitZone
	CauseMemoryGroup
	CauseWholeCores
	CauseFreeCores
	CausePartialBytes
	CauseSharedPool
	CauseUncertain
	CauseUnknownSetting
	CauseCrash
	CauseStall
	CauseSplit
	CauseNoAlignment
	CauseBadAnnotation
	CauseOtherZones
)

// The reasons with which the kubelet fails a pod.
const (
	ReasonTopology   = "TopologyAffinityError"
	ReasonSMT        = "SMTAlignmentError"
	ReasonUnexpected = "UnexpectedAdmissionError"
	ReasonSharedPool = "EmptyPodSharedPoolError"
	// Since 1.38, these two replace ReasonUnexpected for a shortage.
	ReasonOutOfCPU    = "OutOfcpu"
	ReasonOutOfMemory = "OutOfmemory"
)

var causes = [...]struct {
	label, text string
	permanent   bool
}{
	Fits:                {"fits", "the kubelet would admit the pod", false},
	CauseCPU:            {"cpu", "too few free CPUs per NUMA zone", false},
	CauseMemory:         {"memory", "too little free memory per NUMA zone", false},
	CauseHugePages:      {"hugepages", "too few free huge pages per NUMA zone", false},
	CauseDevice:         {"device", "too few free devices per NUMA zone", false},
	CauseApart:          {"apart", "free resources are in different NUMA zones", false},
	CauseWidths:         {"widths", "resources need different numbers of NUMA zones", true},
	CauseInitZone:       {"init_zone", "an init container would tie the pod to a NUMA zone without room", false},
	CauseMemoryGroup:    {"memory_group", "other pods' memory groups bar the NUMA zones that the pod needs", false},
	CauseWholeCores:     {"whole_cores", "the CPU request is not a whole number of cores", true},
	CauseFreeCores:      {"free_cores", "too few whole cores are free", false},
	CausePartialBytes:   {"partial_bytes", "a memory request is not a whole number of bytes", true},
	CauseSharedPool:     {"shared_pool", "the pod's own resources leave nothing for its unpinned containers", true},
	CauseUncertain:      {"uncertain", "the kubelet's verdict cannot be foreseen yet", false},
	CauseUnknownSetting: {"unknown_setting", "the kubelet's configuration is not known or not understood", true},
	CauseCrash:          {"kubelet_crash", "the pod would crash the kubelet", true},
	CauseStall:          {"kubelet_stall", "the pod would keep the kubelet busy for too long", false},
	CauseSplit:          {"split", "the kubelet would spread the pod over more NUMA zones than it allows", false},
	CauseNoAlignment:    {"no_alignment", "the kubelet's policies give the pod no alignment", true},
	CauseBadAnnotation:  {"bad_annotation", "the pod's alignment annotation is misspelt", true},
	CauseOtherZones:     {"other_zones", "the kubelet could pin the pod's CPUs away from its DRA devices", false},
}

// String is the cause's fixed text.
func (c Cause) String() string { return causes[c].text }

// Label is a short name for metrics and machine-readable output.
func (c Cause) Label() string { return causes[c].label }

// Permanent reports whether the cause would stand even if every other pod left the node.
func (c Cause) Permanent() bool { return causes[c].permanent }
