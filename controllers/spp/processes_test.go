package spp

import (
	"context"
	"net"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl/sppctltest"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var _ = Describe("configuring", func() {
	var s *switchSync
	var processes map[spp.Role]*sppctltest.Process

	// Every pod runs, and every secondary has connected to the stand-in.
	BeforeEach(func(ctx SpecContext) {
		object := read("../../internal/module/spp/testdata/switch.yaml")
		stack, err := spp.NewStack(object, spp.Settings{CaptureRoot: "/captures"})
		Expect(err).NotTo(HaveOccurred())
		ctl, err := sppctltest.ListenLocally(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(ctl.Close)
		running, stop := context.WithCancel(context.Background())
		DeferCleanup(func() { stop() })
		r := &ReconcileSpp{changes: &events.FakeRecorder{}, settings: settings{interval: time.Hour, timeout: time.Minute}}
		s = &switchSync{ReconcileSpp: r, object: object, history: &history{backoffs: map[string]backoff{}}, ctl: &sppctl.Client{Address: ctl.Address(), Timeout: time.Minute}}
		processes = map[spp.Role]*sppctltest.Process{}
		primary := Must(sppctltest.NewPrimary([]string{"-p", "3"}))
		for _, process := range stack.Processes {
			proc := &liveProcess{Process: process, pod: stack.Pod(process, spp.Site{}), current: true, ready: process.Secondary().ID == 0}
			proc.pod.UID = types.UID(proc.PodName)
			proc.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: proc.pod.Spec.Containers[0].Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
			s.processes = append(s.processes, proc)
			if !proc.ready {
				processes[proc.Role] = Must(primary.NewSecondary(proc.Secondary(), []int{1, 3, 5}, "-c", "ring:3"))
				go processes[proc.Role].Run(running, func(ctx context.Context) (net.Conn, error) { return ctl.Dial(ctx, false) })
				Eventually(s.ctl.Get, time.Minute).WithContext(ctx).WithArguments(proc.Secondary()).ShouldNot(BeNil())
			}
		}
	})

	It("gets past a secondary that hangs, and names it", func(ctx SpecContext) {
		defer processes[spp.Nfv].Hang()()
		s.ctl.Timeout = 500 * time.Millisecond
		Eventually(func() []string {
			s.configure(ctx)
			_, reason, message := condition.Summarize(s.problems())
			return []string{reason, message}
		}, time.Minute).Should(Equal([]string{v1.ReasonNotAnswering, "nfv:1: no answer in time; see the log of pod edge-nfv-1-pod, and delete that pod to restart it"}))
		Expect(processes[spp.Mirror].Paths()).To(HaveLen(2))
	})

	It("takes a ring from one process before it gives it to another", func(ctx SpecContext) {
		s.configure(ctx)
		s.replaced = Must(spp.NewStack(s.object.DeepCopy(), spp.Settings{CaptureRoot: "/captures"}))
		s.object.Spec.Vfs[0].Components[0].RxPort[0].Port, s.object.Spec.Mirrors[0].Components[0].RxPort[0].Port = "ring:1", "ring:0"
		s.stack = Must(spp.NewStack(s.object, spp.Settings{CaptureRoot: "/captures"}))
		for i, proc := range s.processes {
			proc.Process = s.stack.Processes[i]
		}
		s.handOver(ctx)
		Expect(processes[spp.Vf].Paths()).To(BeEmpty())
		Expect(processes[spp.Mirror].Paths()).To(BeEmpty())
		Expect(processes[spp.Nfv].Paths()).To(HaveLen(2))
		s.configure(ctx)
		Expect(processes[spp.Vf].Paths()).To(HaveEach(HavePrefix("ring:1>")))
		Expect(processes[spp.Mirror].Paths()).To(HaveEach(HavePrefix("ring:0>")))
	})

	It("names the remedy for an nfv whose first port was overwritten", func(ctx SpecContext) {
		request := Must(http.NewRequestWithContext(ctx, http.MethodPut, "http://"+s.ctl.Address.String()+"/v1/nfvs/1/ports",
			strings.NewReader(`{"action": "add", "port": "tap:0"}`)))
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		Expect(err).NotTo(HaveOccurred())
		Expect(response.Body.Close()).To(Succeed())
		s.configure(ctx)
		Expect(s.problems()).To(MatchError(ContainSubstring("nfv:1 has lost its first port, as it was once told to add a tap or a pipe; delete pod edge-nfv-1-pod")))
	})

	It("backs off from a call that does not work, but not from repairing other damage", func(ctx SpecContext) {
		vf := processes[spp.Vf]
		vf.Fail("classifier_table add vlan")
		s.configure(ctx)
		Expect(s.problems()).To(MatchError(ContainSubstring("vf:2 is not as declared: it would not add the entry for fa:16:3e:00:00:01 on ring:2")))
		wait := s.history.backoffs["configure vf:2"]
		wait.until = wait.until.Add(time.Hour)
		s.history.backoffs["configure vf:2"] = wait
		sent := vf.Commands()
		s.configure(ctx)
		Expect(vf.Commands()).To(Equal(sent))

		vf.Forget()
		s.configure(ctx)
		Expect(vf.Paths()).To(HaveLen(1))
	})
})
