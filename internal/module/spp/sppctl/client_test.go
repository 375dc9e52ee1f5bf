package sppctl_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var _ = Describe("the client", func() {
	It("finds by reading back that a call failed behind a 204, and stops when a round changes nothing", func(ctx SpecContext) {
		r := newRig(ctx, sppctl.Nfv)
		result, steps := r.reach(ctx, nfv("phy:0>phy:5 phy:1>phy:0"))
		Expect(commands(steps)).To(Equal("patch phy:0 phy:5; patch phy:1 phy:0; forward; patch phy:0 phy:5"))
		Expect(result.Refusal).NotTo(HaveOccurred())
		Expect(result.Left).To(ConsistOf(HaveField("String()", "patch phy:0 to phy:5")))
	})

	It("names a refused call, and still makes the others", func(ctx SpecContext) {
		r := newRig(ctx, sppctl.Vf)
		result, _ := r.reach(ctx, vf(`components: [{name: a, core: 9, type: forward}, {name: b, core: 2, type: forward, rx_port: [{port: "phy:0"}], tx_port: [{port: "phy:1"}]}]`))
		Expect(result.Refusal).To(MatchError(`start forward a on lcore 9: refused with 400 "command error: error occur"`))
		Expect(r.Paths()).To(HaveLen(1))
	})

	It("drains a process before it tells it to exit", func(ctx SpecContext) {
		r := newRig(ctx, sppctl.Nfv)
		_, steps := r.reach(ctx, nfv("vhost:1 phy:0>vhost:1"))
		Expect(r.Retire(ctx, r.who)).To(Succeed())
		Expect(commands(r.History()[len(steps):])).To(Equal("stop; patch reset; del vhost:1; exit"))
		Expect(r.Get(ctx, r.who)).Error().To(MatchError(sppctl.ErrAbsent))
	})

	It("tells a dead secondary from one that was swept or is of another kind", func(ctx SpecContext) {
		r := newRig(ctx, sppctl.Vf)
		Expect(r.Get(ctx, sppctl.Secondary{Kind: sppctl.Nfv, ID: r.who.ID})).Error().To(MatchError(sppctl.ErrAbsent))
		r.kill()
		Expect(r.Get(ctx, r.who)).Error().To(MatchError(sppctl.ErrDead))
		Expect(r.Sweep(ctx)).To(Succeed())
		Expect(r.Get(ctx, r.who)).Error().To(MatchError(sppctl.ErrAbsent))
	})

	It("sees the death of a primary, which stays listed", func(ctx SpecContext) {
		r := newRig(ctx, sppctl.Nfv)
		Expect(r.Primary(ctx)).Error().To(MatchError(sppctl.ErrAbsent))
		r.reach(ctx, nfv("ring:9 phy:1>ring:9"))
		r.Carry(1<<63, 4)
		kill := r.start(r.primary, true)
		Eventually(r.Primary).WithContext(ctx).Should(And(
			HaveField("PhyPorts", ContainElement(sppctl.Counters{ID: 1, Rx: 1<<63 + 4})),
			HaveField("RingPorts", ContainElement(sppctl.Counters{ID: 9, Tx: 1 << 63, TxDrop: 4}))))
		kill()
		Expect(r.Sweep(ctx)).To(Succeed())
		Expect(r.Primary(ctx)).Error().To(MatchError(sppctl.ErrDead))
	})

	It("gives up on a process that hangs, and tells that from a hung spp-ctl", func(ctx SpecContext) {
		r := newRig(ctx, sppctl.Nfv)
		impatient := sppctl.Client{Address: r.Address, Timeout: 50 * time.Millisecond}
		defer r.Hang()()
		Expect(impatient.Get(ctx, r.who)).Error().To(MatchError(sppctl.ErrTimeout))
		Expect(r.Ping(ctx)).To(Succeed())
		defer r.ctl.Hang()()
		Expect(impatient.Ping(ctx)).To(MatchError(sppctl.ErrTimeout))
	})

	DescribeTable("takes no odd answer for a state",
		func(ctx SpecContext, code int, body string, want types.GomegaMatcher) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if code == 0 {
					panic(http.ErrAbortHandler)
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(code)
				_, _ = io.WriteString(w, body)
			}))
			defer server.Close()
			client := sppctl.Client{Address: netip.MustParseAddrPort(server.Listener.Addr().String()), Timeout: time.Minute}
			Expect(client.Get(ctx, sppctl.Secondary{Kind: sppctl.Nfv, ID: 1})).Error().To(MatchError(want))
		},
		Entry("an empty object", 200, "{}", ContainSubstring("is that of 0")),
		Entry("no JSON", 200, "<html>", ContainSubstring("cannot read the answer")),
		Entry("no body", 204, "", ContainSubstring("cannot read the answer")),
		Entry("an endless body", 200, strings.Repeat(" ", 1<<20), ContainSubstring("longer than")),
		Entry("a redirect", 302, "", ContainSubstring("refused with 302")),
		Entry("a route that this version lacks", 404, "Not found: '/v1/nfvs/1'", ContainSubstring("refused with 404")),
		Entry("a broken connection", 0, "", Equal(sppctl.ErrUnreachable.Error())),
	)
})

var _ = DescribeTable("the stand-in's errors",
	func(ctx SpecContext, method, path, body string, code int, text string) {
		r := newRig(ctx, sppctl.Nfv)
		request := Must(http.NewRequestWithContext(ctx, method, "http://"+r.Address.String()+"/v1"+path, strings.NewReader(body)))
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		Expect(err).NotTo(HaveOccurred())
		defer response.Body.Close()
		Expect(response).To(And(HaveHTTPStatus(code), HaveHTTPBody(text)))
	},
	EntryDescription("%s %s %s gives %d %s"),
	Entry(nil, "PUT", "/nfvs/7/ports", `{"action":"add"}`, 400, "key(port) required."),
	Entry(nil, "PUT", "/nfvs/7/ports", `{`, 400, "Not in json format."),
	Entry(nil, "PUT", "/nfvs/7/ports", `{"action":"add","port":"foo:0"}`, 500, "Internal Server Error"),
	Entry(nil, "PUT", "/nfvs/7/forward", `{}`, 500, "Internal Server Error"),
	Entry(nil, "PUT", "/nfvs/7/patches", `{"src":"ring:3","dst":"phy:0"}`, 204, ""),
	Entry(nil, "GET", "/vfs/7", "", 404, "sec_id 7 not found."),
	Entry(nil, "GET", "/primary/status", "", 404, "primary not found."),
	Entry(nil, "GET", "/nothing", "", 404, "Not found: '/v1/nothing'"),
	Entry(nil, "POST", "/processes", "", 405, "Method not allowed."),
)
