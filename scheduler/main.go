// Command nearside-scheduler is kube-scheduler with the Nearside plugin.
package main

import (
	"os"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	defaults "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"

	"github.com/nearside-operator/nearside/scheduler/internal/gangs"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
	"github.com/nearside-operator/nearside/scheduler/internal/tuning"
)

func main() {
	tuning.KeepHeapFloor()
	kubeconfig := os.Getenv(clientcmd.RecommendedConfigPathEnvVar)
	extendDefaults(kubeconfig)

	command := newCommand(&plugin.Replica{Namespace: os.Getenv("NAMESPACE")})
	for _, name := range []string{"authentication-kubeconfig", "authorization-kubeconfig"} {
		if err := command.Flags().Set(name, kubeconfig); err != nil {
			panic(err)
		}
	}
	os.Exit(cli.Run(command))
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
			gangs.CompleteProfile(&config.Profiles[i])
		}
		defaults.SetObjectDefaults_KubeSchedulerConfiguration(config)
	})
}
