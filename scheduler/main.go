// Command nearside-scheduler is kube-scheduler with the Nearside plugin.
package main

import (
	"os"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/cli"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	defaults "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"

	"github.com/nearside-operator/nearside/scheduler/internal/heapfloor"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
)

// leastHeap is about a quarter of the memory that the scheduler's pod requests.
const leastHeap = 128 << 20

func main() {
	lighten()
	kubeconfig := os.Getenv(clientcmd.RecommendedConfigPathEnvVar)
	extendDefaults(kubeconfig)

	command := app.NewSchedulerCommand(app.WithPlugin(plugin.Name, plugin.Factory(os.Getenv("NAMESPACE"))))
	command.Use = "nearside-scheduler"
	command.Long = "A kube-scheduler that binds a pod only where the kubelet's NUMA managers will admit it."
	for _, name := range []string{"authentication-kubeconfig", "authorization-kubeconfig"} {
		if err := command.Flags().Set(name, kubeconfig); err != nil {
			panic(err)
		}
	}
	os.Exit(cli.Run(command))
}

// lighten wins back the CPU time that the plugin adds to each pod. GOGC and --feature-gates can undo it.
func lighten() {
	if os.Getenv("GOGC") == "" {
		heapfloor.Keep(leastHeap)
	}
	// With this gate, kube-scheduler makes a new logger for every node that it tries for a pod, at any verbosity.
	utilruntime.Must(utilfeature.DefaultMutableFeatureGate.OverrideDefault(logsapi.ContextualLogging, false))
}

// extendDefaults completes a configuration as it is loaded. kube-scheduler has
// no other hook for that, and ignores both KUBECONFIG and --kubeconfig once it
// is given a configuration file.
func extendDefaults(kubeconfig string) {
	scheme.Scheme.AddTypeDefaultingFunc(&configv1.KubeSchedulerConfiguration{}, func(obj any) {
		config := obj.(*configv1.KubeSchedulerConfiguration)
		if config.ClientConnection.Kubeconfig == "" {
			config.ClientConnection.Kubeconfig = kubeconfig
		}
		for i := range config.Profiles {
			plugin.CompleteProfile(&config.Profiles[i])
		}
		defaults.SetObjectDefaults_KubeSchedulerConfiguration(config)
	})
}
