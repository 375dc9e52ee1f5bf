// Command baseline is the stock kube-scheduler with the tuning of our binary, and nothing else of ours. Only the benchmark runs it.
package main

import (
	"os"

	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/nearside-operator/nearside/scheduler/internal/tuning"
)

func main() {
	tuning.KeepHeapFloor()
	// The command has no other hook between applying the logging flags and building the scheduler.
	os.Exit(cli.Run(app.NewSchedulerCommand(func(runtime.Registry) error {
		tuning.LightenLogging()
		return nil
	})))
}
