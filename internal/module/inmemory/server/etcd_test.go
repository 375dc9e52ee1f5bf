package server_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport/spdy"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/inmemorytest"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// forward opens a connection to a port of a pod in kube-system.
func (w *workload) forward(pod, port string) (net.Conn, error) {
	transport, upgrader, err := spdy.RoundTripperFor(w.config)
	if err != nil {
		return nil, err
	}
	target := &url.URL{Scheme: "https", Host: w.address.String(), Path: "/api/v1/namespaces/kube-system/pods/" + pod + "/portforward"}
	session, _, err := spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, target).Dial("portforward.k8s.io")
	if err != nil {
		return nil, err
	}
	var stream io.ReadWriter
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, port)
		if stream, err = session.CreateStream(headers); err != nil {
			return nil, err
		}
	}
	near, far := net.Pipe()
	pump := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		_, _ = far.Close(), session.Close()
	}
	go pump(far, stream)
	go pump(stream, far)
	return near, nil
}

type etcdClient struct {
	pb.ClusterClient
	pb.MaintenanceClient
}

// etcd reaches a member as the kubeadm control plane does, through a port-forward.
func (w *workload) etcd(machine string) etcdClient {
	return dialEtcd(machine, w.etcdCA, w.etcdCA, func(context.Context, string) (net.Conn, error) { return w.forward("etcd-"+machine, "2379") })
}

func dialEtcd(machine string, server, client *inmemorytest.Authority, dial func(context.Context, string) (net.Conn, error)) etcdClient {
	config := client.Config("")
	config.CAData = server.Cert
	conn := Must(grpc.NewClient("passthrough:///etcd-"+machine, grpc.WithContextDialer(dial), grpc.WithTransportCredentials(credentials.NewTLS(Must(rest.TLSConfigFor(config))))))
	DeferCleanup(conn.Close)
	return etcdClient{pb.NewClusterClient(conn), pb.NewMaintenanceClient(conn)}
}

func (c etcdClient) status(ctx context.Context) *pb.StatusResponse {
	GinkgoHelper()
	return Must(c.Status(ctx, &pb.StatusRequest{}))
}

// members gives the ID of each by name.
func (c etcdClient) members(ctx context.Context) map[string]uint64 {
	GinkgoHelper()
	ids := map[string]uint64{}
	for _, m := range Must(c.MemberList(ctx, &pb.MemberListRequest{Linearizable: true})).GetMembers() {
		ids[m.GetName()] = m.GetID()
	}
	return ids
}

var _ = Describe("etcd", func() {
	var (
		w        *workload
		one, two etcdClient
		ids      map[string]uint64
	)
	down := infrav1.Faults{Etcd: infrav1.EtcdFaults{Down: true}}
	BeforeEach(func(ctx SpecContext) {
		w = serve(ctx, "a", nil, "one", "two", "three")
		one, two = w.etcd("one"), w.etcd("two")
		ids = one.members(ctx)
	})

	It("names its cluster, the member that answers, and the leader", func(ctx SpecContext) {
		Expect(ids).To(And(HaveLen(3), HaveEach(Not(BeZero()))))
		Expect(two.status(ctx)).To(And(HaveField("Leader", ids["one"]), HaveField("Header.MemberId", ids["two"]), HaveField("Header.ClusterId", Not(BeZero()))))
	})

	It("is on the cluster's own port too, for clients of its own authority", func(ctx SpecContext) {
		direct := func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", w.address.String())
		}
		Expect(dialEtcd("two", w.etcdCA, w.etcdCA, direct).status(ctx)).To(HaveField("Header.MemberId", ids["two"]))
		for _, stranger := range []*inmemorytest.Authority{w.ca, serve(ctx, "b", nil).etcdCA, {}} {
			Expect(dialEtcd("two", w.etcdCA, stranger, direct).Status(ctx, &pb.StatusRequest{})).Error().To(WithTransform(status.Code, Equal(codes.Unavailable)))
		}
	})

	It("moves the lead only from the leader, and only to a member", func(ctx SpecContext) {
		Expect(two.MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: ids["three"]})).Error().To(MatchError(rpctypes.ErrGRPCNotLeader))
		Expect(one.MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: 42})).Error().To(MatchError(rpctypes.ErrGRPCBadLeaderTransferee))
		Must(one.MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: ids["three"]}))
		Expect(two.status(ctx).GetLeader()).To(Equal(ids["three"]))
	})

	It("elects another when the leader is removed, which does not come back", func(ctx SpecContext) {
		term := two.status(ctx).GetRaftTerm()
		Must(two.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: ids["one"]}))
		w.runControlPlane("one", infrav1.Faults{})
		Expect(two.members(ctx)).NotTo(HaveKey("one"))
		Expect(two.status(ctx)).To(And(HaveField("Leader", ids["two"]), HaveField("RaftTerm", term+1)))
		Expect(one.Status(ctx, &pb.StatusRequest{})).Error().To(MatchError(ContainSubstring("has been removed")))
		Expect(two.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: ids["one"]})).Error().To(MatchError(rpctypes.ErrGRPCMemberNotFound))
	})

	It("survives one dead member of three, guards its quorum, and takes the API down without one", func(ctx SpecContext) {
		w.runControlPlane("one", down)
		Expect(w.etcd("one").Status(ctx, &pb.StatusRequest{})).Error().To(HaveOccurred())
		Expect(two.members(ctx)).To(HaveLen(3))
		Expect(two.status(ctx).GetLeader()).To(Equal(ids["two"]))
		Expect(two.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: ids["three"]})).Error().To(MatchError(rpctypes.ErrGRPCUnhealthy))

		w.runControlPlane("three", down)
		Expect(two.status(ctx).GetLeader()).To(BeZero())
		Expect(two.MemberList(ctx, &pb.MemberListRequest{Linearizable: true})).Error().To(MatchError(rpctypes.ErrGRPCNoLeader))
		Expect(w.listNodes(ctx)).To(Satisfy(apierrors.IsServiceUnavailable))
		w.runControlPlane("three", infrav1.Faults{})
		Expect(w.listNodes(ctx)).To(Succeed())
	})

	It("lists a joining member as a learner", func(ctx SpecContext) {
		w.run(cloud.Machine{Name: "four", ControlPlane: true, Node: true})
		Expect(Must(one.MemberList(ctx, &pb.MemberListRequest{})).GetMembers()).To(ContainElement(And(HaveField("Name", "four"), HaveField("IsLearner", true))))
		Expect(one.MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: one.members(ctx)["four"]})).Error().To(MatchError(rpctypes.ErrGRPCBadLeaderTransferee))
	})

	It("raises alarms and answers late on demand", func(ctx SpecContext) {
		Expect(Must(one.Alarm(ctx, &pb.AlarmRequest{})).GetAlarms()).To(BeEmpty())
		w.runControlPlane("two", infrav1.Faults{Etcd: infrav1.EtcdFaults{Alarm: infrav1.AlarmNoSpace, Latency: "1h"}})
		Expect(Must(one.Alarm(ctx, &pb.AlarmRequest{})).GetAlarms()).To(ConsistOf(And(HaveField("MemberID", ids["two"]), HaveField("Alarm", pb.AlarmType_NOSPACE))))
		brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		Expect(two.Status(brief, &pb.StatusRequest{})).Error().To(WithTransform(status.Code, Equal(codes.DeadlineExceeded)))
	})
})
