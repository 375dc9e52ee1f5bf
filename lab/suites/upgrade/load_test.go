package upgrade_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	nearsidev1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

const (
	loadNamespace = "load"
	// backlog is how many pods wait. With some always waiting, the nodes stay full and fragmented.
	backlog = 4
)

// load creates and deletes pinned pods without a pause. Its namespace is routed, and half of its pods depend on that.
type load struct {
	random *rand.Rand
	stop   func()

	mu      sync.Mutex
	created int
	ran     int
	faults  []string
}

func startLoad() *load {
	GinkgoHelper()
	kubectl("", "create namespace "+loadNamespace)
	kubectl("", "label namespace "+loadNamespace+" "+nearsidev1.RoutingLabel+"="+nearsidev1.RoutingEnabled)
	Eventually(func() (string, error) {
		pod := pinned(loadNamespace, "probe", 2, "")
		err := lab.Client.Create(ctx, pod, client.DryRunAll)
		return pod.Spec.SchedulerName, err
	}).Should(Equal(cluster.SchedulerName))

	l := &load{random: rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))}
	l.stop = repeat(100*time.Millisecond, l.step)
	return l
}

// repeat calls step in the background, until stop has returned or the container of specs ends.
func repeat(pause time.Duration, step func()) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	group.Go(func() { wait.Until(step, pause, running.Done()) })
	stop = func() {
		cancel()
		group.Wait()
	}
	DeferCleanup(stop)
	return stop
}

func pinned(namespace, name string, cpus int, scheduler string) *corev1.Pod {
	limits := corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(cpus), resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("1Gi")}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PodSpec{
			SchedulerName: scheduler,
			Containers:    []corev1.Container{{Name: "app", Image: "example.com/app", Resources: corev1.ResourceRequirements{Limits: limits}}},
		},
	}
}

func (l *load) step() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.churn(); err != nil {
		l.faults = append(l.faults, err.Error())
	}
}

// churn deletes only pods that run, or that it has noted as refused.
func (l *load) churn() error {
	var pods corev1.PodList
	if err := lab.Client.List(ctx, &pods, client.InNamespace(loadNamespace)); err != nil {
		return err
	}
	byPhase := map[corev1.PodPhase][]*corev1.Pod{}
	for i, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			byPhase[pod.Status.Phase] = append(byPhase[pod.Status.Phase], &pods.Items[i])
		}
	}
	for _, pod := range byPhase[corev1.PodFailed] {
		l.faults = append(l.faults, fmt.Sprintf("%s, from %s, failed on %s: %s", pod.Name, pod.Spec.SchedulerName, pod.Spec.NodeName, pod.Status.Reason))
		if err := lab.Client.Delete(ctx, pod); err != nil {
			return err
		}
	}
	running := byPhase[corev1.PodRunning]
	switch {
	case len(byPhase[corev1.PodPending]) < backlog:
		l.created++
		scheduler := []string{cluster.SchedulerName, ""}[l.created%2]
		return lab.Client.Create(ctx, pinned(loadNamespace, fmt.Sprint("pod-", l.created), 4+2*l.random.IntN(5), scheduler))
	case len(running) > 0 && l.random.IntN(2) == 0:
		l.ran++
		return lab.Client.Delete(ctx, running[l.random.IntN(len(running))])
	}
	return nil
}

func (l *load) tally() (ran int, faults []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ran, l.faults
}

// expectProgress waits until more pods have run than the nodes hold at once, and fails if any was ever refused.
func (l *load) expectProgress() {
	GinkgoHelper()
	const more = 40
	before, _ := l.tally()
	Eventually(func() int {
		ran, faults := l.tally()
		Expect(faults).To(BeEmpty())
		return ran - before
	}).Should(BeNumerically(">=", more))
}

// expectRefusalsWithoutRouting shows that the load is hard enough to tell.
func (l *load) expectRefusalsWithoutRouting() {
	GinkgoHelper()
	kubectl("", "label namespace "+loadNamespace+" "+nearsidev1.RoutingLabel+"-")
	Eventually(func() []string {
		_, faults := l.tally()
		return faults
	}).Should(ContainElement(And(ContainSubstring(corev1.DefaultSchedulerName), ContainSubstring("TopologyAffinityError"))))
}
