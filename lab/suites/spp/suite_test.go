// Package spp_test checks the spp module in a lab: the real manager under the roles that we ship, the real
// exporter, the default scheduler and the kubelet's managers. SPP's own programs are played by a stand-in.
package spp_test

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/standin/patchpanel"
)

// rack is the label by which each spec keeps to nodes of its own.
const rack = "rack"

var (
	lab     *cluster.Lab
	standIn *patchpanel.StandIn
)

var patience = flag.Duration("patience", 2*time.Minute, "how long a spec waits for what it expects")

func TestSpp(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(*patience)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Module spp")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	// No call times out within a spec, so that a hung switch really holds its worker.
	env := map[string]string{"SPP_INTERVAL": "200ms", "SPP_TIMEOUT": "10m", "SPP_CAPTURE_ROOT": "/srv/captures"}
	var err error
	lab, standIn, err = patchpanel.StartLab(ctx, 2, env, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(lab.Stop)
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() && lab != nil {
		GinkgoWriter.Println(lab.Logs())
	}
})

// panel is an Spp in a namespace of its own.
type panel struct{ *v1.Spp }

type change = func(*v1.SppSpec)

func exclusive(s *v1.SppSpec) { s.Pinning = v1.PinningExclusive }

// small leaves ctl, the primary and the nfv.
func small(s *v1.SppSpec) { s.Vfs, s.Mirrors, s.Pcaps, s.Apps = nil, nil, nil, nil }

func in(name string) change {
	return func(s *v1.SppSpec) { s.NodeSelector = map[string]string{rack: name} }
}

// reported keeps to cnf-0 and cnf-1, the nodes with an exporter.
func reported(s *v1.SppSpec) {
	s.NodeSelector = map[string]string{"node-role.kubernetes.io/worker-cnf": ""}
}

var namespaces int

// newPanel has every kind of process, unless the changes say otherwise. It goes when the spec or its ordered container ends.
func newPanel(ctx context.Context, changes ...change) panel {
	GinkgoHelper()
	p := panel{&v1.Spp{}}
	Expect(Must(yamlfile.Read("../../../internal/module/spp/testdata/switch.yaml", limits.Strict))[0].Decode(p.Spp)).To(Succeed())
	for _, apply := range changes {
		apply(&p.Spec)
	}
	namespaces++
	p.Namespace = fmt.Sprint("team-", namespaces)
	Expect(lab.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.Namespace}})).To(Succeed())
	Expect(client.IgnoreAlreadyExists(lab.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: p.named("default")}))).To(Succeed())
	DeferCleanup(p.delete)
	return p
}

func (p panel) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.Namespace, Name: name}
}

func (p panel) create(ctx context.Context) panel {
	GinkgoHelper()
	Expect(lab.Client.Create(ctx, p.Spp)).To(Succeed())
	return p
}

// delete does not wait for the garbage collector, which takes half a minute to learn of a new kind.
func (p panel) delete(ctx context.Context) {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(lab.Client.Delete(ctx, p.Spp))).To(Succeed())
	Eventually(ctx, func() (map[string]apitypes.UID, error) {
		return p.pods(ctx), lab.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(p.Namespace), client.HasLabels{spp.SwitchLabel})
	}).Should(BeEmpty())
}

func (p panel) edit(ctx context.Context, apply change) {
	GinkgoHelper()
	before := p.DeepCopy()
	apply(&p.Spec)
	Expect(lab.Client.Patch(ctx, p.Spp, client.MergeFrom(before))).To(Succeed())
}

// refuses waits until the webhook does, and stores nothing.
func (p panel) refuses(ctx context.Context, apply change, want string) {
	GinkgoHelper()
	edited := p.DeepCopy()
	apply(&edited.Spec)
	Eventually(ctx, func() error {
		return lab.Client.Patch(ctx, edited.DeepCopy(), client.MergeFrom(p.Spp), client.DryRunAll)
	}).
		Should(MatchError(ContainSubstring(want)))
}

func (p panel) status(ctx context.Context) v1.SppStatus {
	object := &v1.Spp{}
	Expect(lab.Client.Get(ctx, client.ObjectKeyFromObject(p.Spp), object)).To(Succeed())
	return object.Status
}

// settle waits until the latest spec is in effect.
func (p panel) settle(ctx context.Context) (status v1.SppStatus) {
	GinkgoHelper()
	Eventually(ctx, func() []metav1.Condition { status = p.status(ctx); return status.Conditions }).Should(ContainElement(And(
		HaveField("Type", "Available"), HaveField("Status", metav1.ConditionTrue), HaveField("ObservedGeneration", p.Generation))))
	return status
}

func have(conditionType string, status metav1.ConditionStatus, reason, message string) types.GomegaMatcher {
	return HaveField("Conditions", ContainElement(And(
		HaveField("Type", conditionType), HaveField("Status", status), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))))
}

func beDegraded(reason, message string) types.GomegaMatcher {
	return have("Degraded", metav1.ConditionTrue, reason, message)
}

// pods gives the UID of each of the switch's, by name.
func (p panel) pods(ctx context.Context) map[string]apitypes.UID {
	var list corev1.PodList
	Expect(lab.Client.List(ctx, &list, client.InNamespace(p.Namespace), client.HasLabels{spp.SwitchLabel})).To(Succeed())
	uids := map[string]apitypes.UID{}
	for _, pod := range list.Items {
		uids[pod.Name] = pod.UID
	}
	return uids
}

// events gives each as "Reason: note".
func (p panel) events(ctx context.Context) (lines []string) {
	var list eventsv1.EventList
	Expect(lab.Client.List(ctx, &list, client.InNamespace(p.Namespace), client.MatchingFields{"regarding.kind": "Spp"})).To(Succeed())
	for _, event := range list.Items {
		lines = append(lines, event.Reason+": "+event.Note)
	}
	return lines
}

func podName(part string) string { return "edge-" + part + "-pod" }

// run returns the program of a pod, such as "nfv-1", or nil.
func (p panel) run(part string) *patchpanel.Run { return standIn.Running(p.Namespace, podName(part)) }

// paths gives the ways that packets take, by pod.
func (p panel) paths() map[string][]string {
	all := map[string][]string{}
	for _, r := range standIn.Runs(p.Namespace) {
		if r.Alive() && r.Flag(true, "--proc-type") == "secondary" && r.Process != nil {
			all[r.Pod.Name] = r.Process.Paths()
		}
	}
	return all
}

// starts returns a function that lists the pods whose programs have started since.
func (p panel) starts() func() []string {
	before := len(standIn.Runs(p.Namespace))
	return func() (names []string) {
		for _, r := range standIn.Runs(p.Namespace)[before:] {
			names = append(names, r.Pod.Name)
		}
		return names
	}
}

func podNames(parts ...string) (names []string) {
	for _, part := range parts {
		names = append(names, podName(part))
	}
	return names
}

// passes waits until the switch has been looked at that many times more.
func (p panel) passes(ctx context.Context, count int) {
	GinkgoHelper()
	ctl := p.run("ctl").Ctl
	before := len(ctl.Requests())
	Eventually(ctx, func() (seen int) {
		for _, request := range ctl.Requests()[before:] {
			if request == "GET /v1/primary/status" {
				seen++
			}
		}
		return seen
	}).Should(BeNumerically(">", count))
}

// addNode adds one that no exporter covers.
func addNode(ctx context.Context, name, inRack string, changes ...func(*fleet.Group)) {
	GinkgoHelper()
	group := Must(patchpanel.Machines())
	group.Pool, group.Labels = "unreported", map[string]string{rack: inRack}
	for _, apply := range changes {
		apply(&group)
	}
	Must(lab.AddNode(ctx, name, group, standIn.Serve))
}
