package scheduling_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apitypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// members are the pods of one gang.
type members []podBuilder

// gangOf makes a gang that needs all of its pods, which have these numbers of CPUs and can go to the given nodes.
func gangOf(name string, nodes []string, cpus ...int) (all members) {
	for i, count := range cpus {
		pod := pinned(fmt.Sprint(name, "-", i), "", count).onAnyOf(nodes...)
		pod.Labels[gang.NameLabel], pod.Labels[gang.MinimumLabel] = name, fmt.Sprint(len(cpus))
		all = append(all, pod)
	}
	return all
}

func on(nodes ...string) []string { return nodes }

// replacement is a new pod like one that has been created.
func (b podBuilder) replacement() podBuilder {
	pod := &corev1.Pod{Spec: b.Spec}
	pod.Namespace, pod.Name, pod.Labels = b.Namespace, b.Name+"-again", b.Labels
	return podBuilder{pod}
}

func (m members) with(change func(podBuilder)) members {
	for _, pod := range m {
		change(pod)
	}
	return m
}

func (m members) urgent() members { return m.with(func(pod podBuilder) { pod.urgent() }) }

func (m members) create(ctx context.Context) members {
	GinkgoHelper()
	return m.with(func(pod podBuilder) { pod.create(ctx) })
}

func (m members) run(ctx context.Context) members {
	GinkgoHelper()
	m.create(ctx).eventually(ctx).Should(HaveEach(beRunning()))
	return m
}

func (m members) remove(ctx context.Context) {
	GinkgoHelper()
	m.with(func(pod podBuilder) { remove(ctx, pod.Pod, client.GracePeriodSeconds(0)) })
}

func (m members) fates(ctx context.Context) (all []string, err error) {
	for _, pod := range m {
		one, err := fate(ctx, pod.Pod)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}

func (m members) eventually(ctx context.Context) types.AsyncAssertion {
	return Eventually(func() ([]string, error) { return m.fates(ctx) })
}

func (m members) consistently(ctx context.Context) types.AsyncAssertion {
	return Consistently(func() ([]string, error) { return m.fates(ctx) })
}

func allWaitWith(text string) types.GomegaMatcher { return HaveEach(waitWith(text)) }

func mergePatch(ctx context.Context, object client.Object, format string, args ...any) {
	GinkgoHelper()
	Expect(lab.Client.Patch(ctx, object, client.RawPatch(apitypes.MergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
}

// forSpec creates an object, and deletes it when the spec ends.
func forSpec(ctx context.Context, object client.Object) {
	GinkgoHelper()
	Expect(lab.Client.Create(ctx, object)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(lab.Client.Delete(ctx, object)) })
}
