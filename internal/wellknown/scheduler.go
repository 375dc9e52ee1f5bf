package wellknown

const (
	// SchedulerPlugin is the name of our plugin in a scheduler's configuration.
	SchedulerPlugin = "Nearside"
	// SchedulerPluginWeight lets a packing strategy outweigh the stock scores, which spread.
	SchedulerPluginWeight = 3
	// MovesConfigMap is where the scheduler records its recent moves, in its own namespace.
	MovesConfigMap = "nearside-scheduler-moves"
)

// WrappedPlugins are the stock plugins whose work ours does. They must be disabled: they would run first, and bind in any order.
var WrappedPlugins = []string{"DefaultPreemption", "DefaultBinder"}
