package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The conditions that a DiskConfig has besides Available, Upgradeable, Progressing and Degraded.
const (
	// ConditionMeasured is False while a kubelet does not give the usage of a mounted disk.
	ConditionMeasured = "Measured"
	// ConditionCanGrow is False while a disk that needs room cannot get it.
	ConditionCanGrow = "CanGrow"
	// ConditionDisksMounted is False while a selected pod lacks its disks.
	ConditionDisksMounted = "DisksMounted"
	// ConditionDisksSeparate is False while two DaemonSets share a claim.
	ConditionDisksSeparate = "DisksSeparate"
)

// The reasons for DisksMounted and DisksSeparate.
const (
	ReasonPodsWithoutDisks = "PodsWithoutDisks"
	ReasonClaimShared      = "ClaimShared"
)

// The reasons for Degraded.
const (
	ReasonInvalidSpec        = "InvalidSpec"
	ReasonClassMissing       = "StorageClassMissing"
	ReasonClassNotExpandable = "StorageClassNotExpandable"
	ReasonTooManySelectors   = "TooManySelectors"
	ReasonHotAddNotAllowed   = "HotAddNotAllowed"

	ReasonModeChanged            = "AvailabilityModeChanged"
	ReasonMountPathConflict      = "MountPathConflict"
	ReasonClaimConflict          = "ClaimConflict"
	ReasonTooManyAbandonedClaims = "TooManyAbandonedClaims"
)

// DiskState says in a word where a disk stands.
type DiskState string

// The states of a disk.
const (
	// DiskPending has no volume yet.
	DiskPending DiskState = "Pending"
	// DiskLost has lost its volume.
	DiskLost DiskState = "Lost"
	// DiskUnused is mounted by no running pod.
	DiskUnused DiskState = "Unused"
	// DiskPaused is not measured, because the policy says so.
	DiskPaused DiskState = "Paused"
	// DiskMeasuring waits for a sample that can be believed.
	DiskMeasuring DiskState = "Measuring"
	// DiskUnmeasured gets no sample from its kubelet.
	DiskUnmeasured DiskState = "Unmeasured"
	// DiskReady is below the trigger.
	DiskReady DiskState = "Ready"
	// DiskCoolingDown needs room, and gets it once it may change again.
	DiskCoolingDown DiskState = "CoolingDown"
	// DiskRecommended would be changed but for policy.recommendOnly.
	DiskRecommended DiskState = "Recommended"
	// DiskResizing has asked for more than it has.
	DiskResizing DiskState = "Resizing"
	// DiskResizeFailed was refused a change by the API server, the provider or the node.
	DiskResizeFailed DiskState = "ResizeFailed"
	// DiskResizeStuck has been resizing for too long.
	DiskResizeStuck DiskState = "ResizeStuck"
	// DiskNotExpandable has no StorageClass that lets it grow.
	DiskNotExpandable DiskState = "NotExpandable"
	// DiskSuperseded has reached the maximum, and a later disk takes over.
	DiskSuperseded DiskState = "Superseded"
	// DiskAtMaximum needs room, and the policy allows no more.
	DiskAtMaximum DiskState = "AtMaximum"
	// DiskAboveMaximum is larger than the policy allows, and is left so.
	DiskAboveMaximum DiskState = "AboveMaximum"
)

// DiskConfigStatus is the state of the disks.
type DiskConfigStatus struct {
	// Conditions say whether pods get their disks and the disks grow, and what to change if not.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Conditions",xDescriptors={"urn:alm:descriptor:io.kubernetes.conditions"}
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Served is true once the module has taken this DiskConfig on. From then on, a pod that it
	// selects is refused unless it has its disks, also while the module is off.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Served"
	Served bool `json:"served,omitempty"`

	// DiskCount counts all disks, listed or not.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Number of disks"
	DiskCount int32 `json:"diskCount,omitempty"`

	// HighestUsedPercent is that of the fullest disk, in bytes or in inodes.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Highest usage"
	HighestUsedPercent *int32 `json:"highestUsedPercent,omitempty"`

	// ShortestTimeUntilFull is that of the disk that would fill first.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Shortest time until full"
	ShortestTimeUntilFull *metav1.Duration `json:"shortestTimeUntilFull,omitempty"`

	// Disks lists up to 100 disks: those in trouble first, then the fullest.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,displayName="Disks"
	Disks []Disk `json:"disks,omitempty"`
}

// Disk is the state of one claim.
type Disk struct {
	// Claim is the name of the PersistentVolumeClaim.
	Claim string `json:"claim"`
	// Index is the disk's place in its family.
	Index int32 `json:"index"`
	// Workload lists the workloads that the claim is for, each as Kind/name.
	// +optional
	Workload string `json:"workload,omitempty"`
	// Pod names the pod that it is for, in the modes ReadWriteOnce and ReadWriteOrdinal.
	// +optional
	Pod string `json:"pod,omitempty"`
	// Node names the node that it is for, in mode ReadWriteDaemon.
	// +optional
	Node string `json:"node,omitempty"`
	// State says in a word where the disk stands.
	State DiskState `json:"state"`
	// Message explains the state.
	// +optional
	Message string `json:"message,omitempty"`
	// Capacity is what the provider has given.
	// +optional
	Capacity *resource.Quantity `json:"capacity,omitempty"`
	// RecommendedCapacity is what would be requested but for policy.recommendOnly.
	// +optional
	RecommendedCapacity *resource.Quantity `json:"recommendedCapacity,omitempty"`
	// UsedPercent is the part of the bytes in use, as df shows it.
	// +optional
	UsedPercent *int32 `json:"usedPercent,omitempty"`
	// InodesUsedPercent is the part of the inodes in use, if the filesystem counts them.
	// +optional
	InodesUsedPercent *int32 `json:"inodesUsedPercent,omitempty"`
	// TimeUntilFull is a rounded estimate, at the present size and the recent rate. It is absent past 30 days.
	// +optional
	TimeUntilFull *metav1.Duration `json:"timeUntilFull,omitempty"`
}
