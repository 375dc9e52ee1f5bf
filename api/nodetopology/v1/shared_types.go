package v1

// LogLevel is the verbosity of a component.
// +kubebuilder:validation:Enum="";Normal;Debug;Trace;TraceAll
type LogLevel string

// The log levels, from quiet to loud.
const (
	LogLevelNormal   LogLevel = "Normal"
	LogLevelDebug    LogLevel = "Debug"
	LogLevelTrace    LogLevel = "Trace"
	LogLevelTraceAll LogLevel = "TraceAll"
)

// Verbosity is the level as a value of the -v flag.
func (l LogLevel) Verbosity() int {
	switch l {
	case LogLevelDebug:
		return 4
	case LogLevelTrace:
		return 6
	case LogLevelTraceAll:
		return 8
	default:
		return 2
	}
}

// Toggle turns a feature on or off.
// +kubebuilder:validation:Enum=Disabled;Enabled
type Toggle string

// The two positions of a Toggle.
const (
	Disabled Toggle = "Disabled"
	Enabled  Toggle = "Enabled"
)

// NamespacedName names an object.
type NamespacedName struct {
	// Namespace of the object.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name of the object.
	// +optional
	Name string `json:"name,omitempty"`
}

// RelatedObject points support tools at something worth collecting.
type RelatedObject struct {
	// Group is the API group; empty for the core group.
	Group string `json:"group"`
	// Resource is the plural name of the kind.
	Resource string `json:"resource"`
	// Namespace is empty for a cluster-scoped kind.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is empty to mean every object of the kind.
	Name string `json:"name"`
}
