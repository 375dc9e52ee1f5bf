// Package autoscaling_test runs module autoscaling under the real Karpenter, and under the Cluster Autoscaler's own main loop.
// Each buys its nodes from its kwok provider, and the lab adopts them. `make test-autoscaling` builds both.
package autoscaling_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

// programsEnv names the directory of the programs karpenter and cluster-autoscaler.
const programsEnv = "NEARSIDE_AUTOSCALERS"

const (
	machines = "testdata/machines.yaml"
	// base is the one worker that the lab starts with. It has two zones of 8 CPUs for pods.
	base = "small-0"
)

var (
	lab   *cluster.Lab
	cloud *cluster.Cloud
)

func TestAutoscaling(t *testing.T) {
	NeedsKubernetes(t)
	if os.Getenv(programsEnv) == "" {
		t.Skip("`make test-autoscaling` runs these specs")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(500 * time.Millisecond)
	RunSpecs(t, "Autoscaling")
}

// autoscaler is what the specs need to know of one.
type autoscaler struct {
	// name is that of its program, and the label of its specs.
	name string
	// guard is the annotation that keeps it from removing a node.
	guard string
	// toAdd and toRemove are longer than it takes to decide on each.
	toAdd, toRemove time.Duration
	// prepare gives the cluster what the program needs to sell these types, and returns how to run it.
	prepare func(ctx context.Context, types fleet.Fleet) (args, env []string)
}

// start gives the autoscaler a lab of its own, with the module off.
func (a autoscaler) start(ctx context.Context) {
	types := Must(fleet.Load(machines))
	lab = Must(cluster.Start(ctx, cluster.Options{Fleet: types[:1], Log: GinkgoWriter}))
	DeferCleanup(lab.Stop)
	cloud = &cluster.Cloud{Types: types, Boot: 3 * time.Second}
	DeferCleanup(lab.Adopt(ctx, cloud))

	args, env := a.prepare(ctx, types)
	running := Must(process.Start(process.Spec{
		Path: filepath.Join(os.Getenv(programsEnv), a.name), Args: args, Env: append(env, "KUBECONFIG="+lab.Kubeconfig), Log: lab.LogFile(a.name),
	}))
	DeferCleanup(running.Kill)
	ended = running.Done()
}

// ended is closed with the end of the autoscaler, after which every spec that expects it to do nothing would pass.
var ended <-chan struct{}

func (a autoscaler) printState(ctx context.Context) {
	GinkgoWriter.Println(kubectl(ctx, "", "get pods,nodes -A -o wide"))
	GinkgoWriter.Println(kubectl(ctx, "", "get events -A --sort-by .metadata.resourceVersion -o custom-columns=:.involvedObject.name,:.reason,:.message"))
	GinkgoWriter.Printf("Ordered: %v\n%s--- %s\n%s\n", cloud.Ordered(), lab.Logs(), a.name, process.Tail(lab.LogFile(a.name), 40))
}

// idleNode returns the Node of an empty machine of a type, which is all that an autoscaler knows of that type.
func idleNode(kind *fleet.Group) corev1.Node {
	return kind.Node(kind.Name, Must(kind.Machine().Idle()))
}
