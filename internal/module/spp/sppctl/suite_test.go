package sppctl_test

import (
	"context"
	"flag"
	"net"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl/sppctltest"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func TestSppctl(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		NewWithT(t).Expect(seed.Value.Set("1")).To(Succeed())
	}
	RunSpecs(t, "Package sppctl")
}

// rig is the stand-in for spp-ctl with one secondary, and a client of it.
type rig struct {
	sppctl.Client
	*sppctltest.Process
	primary *sppctltest.Process
	ctl     *sppctltest.Ctl
	who     sppctl.Secondary
	kill    func()
}

// newRig adds the arguments to those of a primary with two NICs and a tap.
func newRig(ctx context.Context, kind sppctl.Kind, args ...string) *rig {
	r := &rig{ctl: Must(sppctltest.ListenLocally(ctx)), who: sppctl.Secondary{Kind: kind, ID: 7}}
	DeferCleanup(r.ctl.Close)
	r.primary = Must(sppctltest.NewPrimary(append(strings.Fields("--vdev net_tap0 -- -p 0x7"), args...)))
	r.Client, r.Process = sppctl.Client{Address: r.ctl.Address(), Timeout: time.Minute}, Must(r.primary.NewSecondary(r.who, []int{1, 2, 3, 4}, "-c", "ring:0"))
	r.kill = r.start(r.Process, false)
	Eventually(func() (*v1.Response, error) { return r.Get(ctx, r.who) }).ShouldNot(BeNil())
	return r
}

func (r *rig) start(p *sppctltest.Process, primary bool) (kill func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.Run(ctx, func(ctx context.Context) (net.Conn, error) { return r.ctl.Dial(ctx, primary) })
	}()
	kill = func() { cancel(); <-done }
	DeferCleanup(kill)
	return kill
}

// reach converges, and returns the steps that the process took.
func (r *rig) reach(ctx context.Context, want sppctl.State) (sppctl.Result, []sppctltest.Step) {
	before := len(r.History())
	result := Must(r.Converge(ctx, r.who, Must(r.Get(ctx, r.who)), want))
	return result, r.History()[before:]
}

func commands(steps []sppctltest.Step) string {
	var all []string
	for _, step := range steps {
		all = append(all, step.Command)
	}
	return strings.Join(all, "; ")
}

// nfv reads ports, and patches written as "from>to".
func nfv(text string) sppctl.State {
	var entry v1.Nfv
	for word := range strings.FieldsSeq(text) {
		if src, dst, isPatch := strings.Cut(word, ">"); isPatch {
			entry.Patches = append(entry.Patches, v1.Patch{Src: v1.Port(src), Dst: v1.Port(dst)})
		} else {
			entry.Resources = append(entry.Resources, v1.Port(word))
		}
	}
	return sppctl.DeclaredNfv(&entry)
}
