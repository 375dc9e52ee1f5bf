package v1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DiskConfig gives the pods that it selects a volume, grows that volume before it fills,
// and adds another when it can grow no more. With claimSelector it only grows claims that exist.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || size(self.metadata.name) <= 63",optionalOldSelf=true,message="the name becomes a label's value, so it takes at most 63 characters"
// +kubebuilder:validation:XValidation:rule="has(self.spec) || (oldSelf.hasValue() && !has(oldSelf.value().spec))",optionalOldSelf=true,message="give a spec with storageClassName and podSelector"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !has(oldSelf.status.diskCount) || oldSelf.status.diskCount == 0 || !has(self.spec) || !has(self.spec.podSelector) || !has(oldSelf.spec.podSelector) || self.spec.podSelector == oldSelf.spec.podSelector",fieldPath=".spec.podSelector",message="podSelector cannot be changed while there are disks, since pods could start without them; delete the DiskConfig and create it again under its name, which keeps them"
// +kubebuilder:printcolumn:name="Class",type=string,JSONPath=`.spec.storageClassName`
// +kubebuilder:printcolumn:name="Disks",type=integer,JSONPath=`.status.diskCount`
// +kubebuilder:printcolumn:name="Used%",type=integer,JSONPath=`.status.highestUsedPercent`
// +kubebuilder:printcolumn:name="Full in",type=string,JSONPath=`.status.shortestTimeUntilFull`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Can grow",type=string,JSONPath=`.status.conditions[?(@.type=="CanGrow")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +operator-sdk:csv:customresourcedefinitions:displayName="Disk Config",resources={{PersistentVolumeClaim,v1,discoblocks},{MutatingWebhookConfiguration,v1,nearside-disks}}
type DiskConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DiskConfigSpec   `json:"spec,omitempty"`
	Status DiskConfigStatus `json:"status,omitzero"`
}

// DiskConfigList is a list of DiskConfig.
// +kubebuilder:object:root=true
type DiskConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DiskConfig `json:"items"`
}

// AvailabilityMode says which pods share a family: a first disk and those that were added to it.
// +kubebuilder:validation:Enum=ReadWriteOnce;ReadWriteSame;ReadWriteDaemon;ReadWriteOrdinal
type AvailabilityMode string

// The availability modes.
const (
	// ReadWriteOnce gives each new pod an empty disk.
	ReadWriteOnce AvailabilityMode = "ReadWriteOnce"
	// ReadWriteSame gives all pods one family.
	ReadWriteSame AvailabilityMode = "ReadWriteSame"
	// ReadWriteDaemon gives each DaemonSet one family on each node.
	ReadWriteDaemon AvailabilityMode = "ReadWriteDaemon"
	// ReadWriteOrdinal gives each ordinal of a StatefulSet one family.
	ReadWriteOrdinal AvailabilityMode = "ReadWriteOrdinal"
)

// DiskConfigSpec says which pods get which disks.
// +kubebuilder:validation:XValidation:rule="has(self.claimSelector) || has(self.storageClassName) && size(self.storageClassName) > 0",fieldPath=".storageClassName",message="name the StorageClass of the disks"
// +kubebuilder:validation:XValidation:rule="has(self.claimSelector) || sign(quantity(string(self.policy.maximumCapacityOfDisk))) == 0 || !quantity(string(self.capacity)).isGreaterThan(quantity(string(self.policy.maximumCapacityOfDisk)))",fieldPath=".capacity",message="capacity is above policy.maximumCapacityOfDisk; raise that, or set it to 0 for no limit"
// +kubebuilder:validation:XValidation:rule="!self.policy.hotAdd || self.mountPointPattern.matches('^/[^%]+/[^/]+$')",fieldPath=".mountPointPattern",message="with policy.hotAdd the disks need a parent directory of their own, as in /data/disk-%d"
// +kubebuilder:validation:XValidation:rule="has(self.podSelector) != has(self.claimSelector)",fieldPath=".podSelector",message="give either podSelector, to give pods disks, or claimSelector, to grow claims that exist"
// +kubebuilder:validation:XValidation:rule="has(self.claimSelector) == has(oldSelf.claimSelector)",fieldPath=".claimSelector",message="podSelector and claimSelector cannot replace each other, since pods would lose or gain disks; make another DiskConfig"
// +kubebuilder:validation:XValidation:rule="!has(self.claimSelector) || !(has(self.storageClassName) || has(self.nodeSelector) || self.policy.hotAdd || self.policy.maximumNumberOfDisks > 1)",fieldPath=".claimSelector",message="claimSelector makes no claim and changes no pod; leave out storageClassName, nodeSelector, policy.hotAdd and policy.maximumNumberOfDisks"
type DiskConfigSpec struct {
	// StorageClassName is the class of every claim. It cannot be changed.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9.-]*$') && size(self) <= 253",message="no StorageClass can have this name; see kubectl get storageclasses"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="storageClassName cannot be changed, since a claim keeps its class; make another DiskConfig"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Storage class",xDescriptors={"urn:alm:descriptor:io.kubernetes:StorageClass"}
	StorageClassName string `json:"storageClassName,omitempty"`

	// Capacity is the size of each new disk. Raising it leaves existing disks alone.
	// +optional
	// +kubebuilder:default="1Gi"
	// +kubebuilder:validation:XValidation:rule="!quantity(string(self)).isLessThan(quantity('1Mi')) && !quantity(string(self)).isGreaterThan(quantity('1Ei'))",message="capacity must be from 1Mi to 1Ei; give it a unit, as in 10Gi"
	// +kubebuilder:validation:XValidation:rule="!quantity(string(self)).isLessThan(quantity(string(oldSelf)))",message="capacity cannot be lowered"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Capacity"
	Capacity resource.Quantity `json:"capacity,omitzero"`

	// MountPointPattern is where the disks are mounted. %d stands for a disk's index, and <name> for
	// the name of this object. Without %d, every disk but the first gets -1, -2 and so on appended.
	// +optional
	// +kubebuilder:default="/media/discoblocks/<name>-%d"
	// +kubebuilder:validation:XValidation:rule=`self.matches(r'^(/([\pL\pN_@=,~-]|%d|<name>)+)+/?$')`,message="the pattern must be an absolute path of letters, digits and _@=,~- with, optionally, %d and <name>"
	// +kubebuilder:validation:XValidation:rule="size(self) <= 190 && !self.matches('%d.*%d')",message="the pattern takes at most one %d and 190 characters"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="mountPointPattern cannot be changed, since pods would not find their data; make another DiskConfig"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Mount point pattern",xDescriptors={"urn:alm:descriptor:com.tectonic.ui:text"}
	MountPointPattern string `json:"mountPointPattern,omitempty"`

	// AccessModes are copied to each claim.
	// +optional
	// +kubebuilder:default={ReadWriteOnce}
	// +kubebuilder:validation:XValidation:rule="size(self) in [1, 2, 3] && (self == ['ReadWriteOncePod'] || sets.contains(['ReadWriteOnce', 'ReadWriteMany', 'ReadOnlyMany'], self))",message="list some of ReadWriteOnce, ReadWriteMany and ReadOnlyMany, or ReadWriteOncePod alone"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Access modes"
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`

	// AvailabilityMode says which pods share disks: none (ReadWriteOnce), all (ReadWriteSame), those of
	// one DaemonSet on one node (ReadWriteDaemon), or those of one StatefulSet ordinal (ReadWriteOrdinal).
	// It cannot be changed.
	// +optional
	// +kubebuilder:default=ReadWriteOnce
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="availabilityMode cannot be changed, since pods would get other disks than they have, and leaving it out means ReadWriteOnce; keep the stored mode, or make another DiskConfig"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Availability mode"
	AvailabilityMode AvailabilityMode `json:"availabilityMode,omitempty"`

	// NodeSelector becomes required node affinity of the selected pods.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Node selector"
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// PodSelector lists the labels that a pod must have. {} selects every pod of the namespace.
	// It cannot be changed while there are disks.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Pod selector"
	PodSelector map[string]string `json:"podSelector,omitzero"`

	// ClaimSelector, in place of podSelector, picks claims that exist, such as a StatefulSet's, and has
	// them grown by the policy. Their pods are left as they are. {} selects every claim of the namespace.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Claim selector"
	ClaimSelector *metav1.LabelSelector `json:"claimSelector,omitempty"`

	// Policy says when and how far the disks grow.
	// +optional
	// +kubebuilder:default={}
	// +operator-sdk:csv:customresourcedefinitions:type=spec,displayName="Policy"
	Policy Policy `json:"policy,omitzero"`
}

// Policy says when and how far disks grow.
type Policy struct {
	// UpscaleTriggerPercentage is how full, in bytes or in inodes, a disk must be to grow.
	// +optional
	// +kubebuilder:default=80
	// +kubebuilder:validation:Minimum=50
	// +kubebuilder:validation:Maximum=100
	UpscaleTriggerPercentage int32 `json:"upscaleTriggerPercentage,omitempty"`

	// MaximumCapacityOfDisk is the most that is requested for one disk. 0 means no limit.
	// +optional
	// +kubebuilder:default="1000Gi"
	// +kubebuilder:validation:XValidation:rule="sign(quantity(string(self))) >= 0 && !quantity(string(self)).isGreaterThan(quantity('1Ei'))",message="maximumCapacityOfDisk must be from 0, for no limit, to 1Ei"
	MaximumCapacityOfDisk *resource.Quantity `json:"maximumCapacityOfDisk,omitempty"`

	// MaximumNumberOfDisks limits one family, its first disk included.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=150
	MaximumNumberOfDisks int32 `json:"maximumNumberOfDisks,omitempty"`

	// MaximumAbandonedClaims is how many claims may be left by pods that never started. Further pods wait for theirs.
	// +optional
	// +kubebuilder:default=20
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	MaximumAbandonedClaims int32 `json:"maximumAbandonedClaims,omitempty"`

	// ExtendCapacity is the step. A disk that would fill before it may grow again gets a multiple of it.
	// +optional
	// +kubebuilder:default="1Gi"
	// +kubebuilder:validation:XValidation:rule="!quantity(string(self)).isLessThan(quantity('1Mi')) && !quantity(string(self)).isGreaterThan(quantity('1Ei'))",message="extendCapacity must be from 1Mi to 1Ei; give it a unit, as in 10Gi"
	ExtendCapacity resource.Quantity `json:"extendCapacity,omitzero"`

	// ExtendPercentage makes the step this part of the disk's size, rounded up to a multiple of extendCapacity.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	ExtendPercentage int32 `json:"extendPercentage,omitempty"`

	// KeepSameSize grows the disks of a workload's replicas to the size of the largest.
	// +optional
	KeepSameSize bool `json:"keepSameSize,omitempty"`

	// CoolDown is how long a disk is left alone after a change, and after its pod was created.
	// +optional
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('10s') && duration(self) <= duration('8760h')",message="coolDown must be from 10s to 8760h, in the units s, m and h"
	CoolDown metav1.Duration `json:"coolDown,omitzero"`

	// MaximumResizesPerDay is how often the provider lets one disk change in any 24 hours.
	// The default is 4 for Amazon EBS, and otherwise 0, which means no limit.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=24
	MaximumResizesPerDay *int32 `json:"maximumResizesPerDay,omitempty"`

	// Pause stops measuring and growing. New pods still get their disks.
	// +optional
	// +kubebuilder:default=false
	Pause bool `json:"pause,omitempty"`

	// RecommendOnly measures, and says in status and events what would be done, but does not do it.
	// +optional
	// +kubebuilder:default=false
	RecommendOnly bool `json:"recommendOnly,omitempty"`

	// HotAdd mounts an added disk into running pods that were created while it was set. It covers the
	// disks' parent directory with a read-only volume, and needs the consent of the cluster's administrator.
	// +optional
	// +kubebuilder:default=false
	HotAdd bool `json:"hotAdd,omitempty"`
}
