// Command demo-controllers runs those of kube-controller-manager's own controllers that `make demo` needs.
// It stands in for that program there, since the others take long to compile.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/certificates/rootcacertpublisher"
	"k8s.io/kubernetes/pkg/controller/daemon"
	"k8s.io/kubernetes/pkg/controller/deployment"
	"k8s.io/kubernetes/pkg/controller/replicaset"
	"k8s.io/kubernetes/pkg/controller/serviceaccount"
)

const workers = 2

func main() {
	kubeconfig := pflag.String("kubeconfig", "", "The administrator's kubeconfig")
	rootCAFile := pflag.String("root-ca-file", "", "The certificate that is published in each namespace")
	pflag.CommandLine.ParseErrorsAllowlist.UnknownFlags = true // a lab passes the real program's
	pflag.Parse()
	log.Fatal(run(context.Background(), *kubeconfig, *rootCAFile))
}

func run(ctx context.Context, kubeconfig, rootCAFile string) error {
	rootCA, err := os.ReadFile(rootCAFile)
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	core, apps := factory.Core().V1(), factory.Apps().V1()

	daemonSets, daemonErr := daemon.NewDaemonSetsController(ctx, apps.DaemonSets(), apps.ControllerRevisions(), core.Pods(), core.Nodes(),
		client, flowcontrol.NewBackOff(time.Second, time.Minute))
	deployments, deploymentErr := deployment.NewDeploymentController(ctx, apps.Deployments(), apps.ReplicaSets(), core.Pods(), client)
	replicaSets := replicaset.NewReplicaSetController(ctx, apps.ReplicaSets(), core.Pods(), client, replicaset.BurstReplicas)
	accounts, accountErr := serviceaccount.NewServiceAccountsController(klog.FromContext(ctx), core.ServiceAccounts(), core.Namespaces(),
		client, serviceaccount.DefaultServiceAccountsControllerOptions())
	publisher, publisherErr := rootcacertpublisher.NewPublisher(core.ConfigMaps(), core.Namespaces(), client, rootCA)
	if err := errors.Join(daemonErr, deploymentErr, accountErr, publisherErr); err != nil {
		return err
	}

	factory.Start(ctx.Done())
	for _, run := range []func(context.Context, int){daemonSets.Run, deployments.Run, replicaSets.Run, accounts.Run, publisher.Run} {
		go run(ctx, workers)
	}
	<-ctx.Done()
	return ctx.Err()
}
