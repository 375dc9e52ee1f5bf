package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MakeRoomMode is what the scheduler does for a pod that waits because free capacity is split.
// +kubebuilder:validation:Enum=Disabled;Hold;Suggest;Move
type MakeRoomMode string

const (
	// MakeRoomDisabled does nothing, and keeps the other settings for later.
	MakeRoomDisabled MakeRoomMode = "Disabled"
	// MakeRoomHold keeps new pods off the node that is closest to a free zone, and evicts nothing.
	MakeRoomHold MakeRoomMode = "Hold"
	// MakeRoomSuggest puts a plan of moves in an event.
	MakeRoomSuggest MakeRoomMode = "Suggest"
	// MakeRoomMove holds the room, and moves pods of the namespaces that have opted in.
	MakeRoomMove MakeRoomMode = "Move"
)

// MakeRoom says how the scheduler makes room for a pod or a gang.
type MakeRoom struct {
	// Mode is Hold, to keep new pods off the node that is closest to a free zone; Suggest, to put a plan of
	// moves in an event; Move, to move pods of namespaces labelled nearside.dev/move=enabled; or Disabled.
	Mode MakeRoomMode `json:"mode"`

	// After is how long a pod waits before anything is done for it. The default is 1m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s') && duration(self) <= duration('24h')",message="use a duration from 0s to 24h, such as 1m"
	After *metav1.Duration `json:"after,omitempty"`

	// Deadline is the longest that nodes are held for one pod or gang. The default is 10m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="use a duration from 1s to 24h, such as 10m"
	Deadline *metav1.Duration `json:"deadline,omitempty"`

	// MinPodAge is how long a pod must have run before it is moved. The default is 10m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="use a duration of 0s or more, such as 10m"
	MinPodAge *metav1.Duration `json:"minPodAge,omitempty"`

	// MaxMovesPerPlan is the most pods that are moved for one pod or gang at a time. The default is 4.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=6
	MaxMovesPerPlan int32 `json:"maxMovesPerPlan,omitempty"`

	// MaxMovesPerHour is the most pods that are moved in any hour. The default is 10.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	MaxMovesPerHour int32 `json:"maxMovesPerHour,omitempty"`

	// MaxMovesPerOwner is the most pods of one controller that are moved in any hour. The default is 2.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	MaxMovesPerOwner int32 `json:"maxMovesPerOwner,omitempty"`
}
