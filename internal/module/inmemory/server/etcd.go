package server

import (
	"context"
	"net"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
)

// etcdService answers the calls with which a control plane looks after its members. It holds no keys.
type etcdService struct {
	pb.UnimplementedClusterServer
	pb.UnimplementedMaintenanceServer
}

func newEtcdServer() *grpc.Server {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(64<<10), grpc.UnaryInterceptor(recoverCall))
	pb.RegisterClusterServer(server, etcdService{})
	pb.RegisterMaintenanceServer(server, etcdService{})
	return server
}

// recoverCall makes a panic fail only its call, as net/http does for the API. No streaming call is implemented.
func recoverCall(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
	err = guard.Task(func() (err error) {
		response, err = handle(ctx, request)
		return err
	})()
	return response, err
}

// etcdCall is a call to one member.
type etcdCall struct {
	cloud.Etcd
	cluster *cloud.Cluster
	self    cloud.Member
}

// reach waits out the member's latency, and fails if the member cannot answer.
func reach(ctx context.Context) (*etcdCall, error) {
	c := connOf(ctx)
	call := &etcdCall{cluster: c.endpoint.cluster, Etcd: c.endpoint.cluster.Etcd()}
	i := slices.IndexFunc(call.Members, func(m cloud.Member) bool { return m.Name == c.member })
	if i < 0 {
		return nil, status.Errorf(codes.FailedPrecondition, "member %s has been removed from the cluster", c.member)
	}
	call.self = call.Members[i]
	if call.self.Down {
		return nil, rpctypes.ErrGRPCStopped
	}
	if !guard.Sleep(ctx, call.self.Latency) {
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	return call, nil
}

func (c *etcdCall) header() *pb.ResponseHeader {
	return &pb.ResponseHeader{ClusterId: c.ClusterID, MemberId: c.self.ID, Revision: 1, RaftTerm: c.Term}
}

func (c *etcdCall) members() []*pb.Member {
	var members []*pb.Member
	for _, m := range c.cluster.Etcd().Members {
		address := cloud.Address(c.cluster.Key.Namespace, m.Name)
		members = append(members, &pb.Member{
			ID: m.ID, Name: m.Name, IsLearner: m.Learner,
			ClientURLs: []string{"https://" + net.JoinHostPort(address, "2379")}, PeerURLs: []string{"https://" + net.JoinHostPort(address, "2380")},
		})
	}
	return members
}

func (c *etcdCall) alarms() []*pb.AlarmMember {
	var alarms []*pb.AlarmMember
	for _, m := range c.Members {
		if m.Alarm != "" {
			alarms = append(alarms, &pb.AlarmMember{MemberID: m.ID, Alarm: pb.AlarmType(pb.AlarmType_value[string(m.Alarm)])})
		}
	}
	return alarms
}

func (etcdService) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	call, err := reach(ctx)
	if err != nil {
		return nil, err
	}
	response := &pb.StatusResponse{Header: call.header(), Version: cloud.EtcdVersion, Leader: call.Leader, RaftTerm: call.Term}
	if call.Leader == 0 {
		response.Errors = append(response.Errors, rpctypes.ErrNoLeader.Error())
	}
	for _, alarm := range call.alarms() {
		response.Errors = append(response.Errors, alarm.String())
	}
	return response, nil
}

func (etcdService) Alarm(ctx context.Context, request *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	call, err := reach(ctx)
	switch {
	case err != nil:
		return nil, err
	case request.GetAction() != pb.AlarmRequest_GET:
		return nil, status.Error(codes.Unimplemented, "alarms follow spec.faults.etcd.alarm of the InMemoryMachine; change that")
	case call.Leader == 0:
		return nil, rpctypes.ErrGRPCNoLeader
	}
	return &pb.AlarmResponse{Header: call.header(), Alarms: call.alarms()}, nil
}

func (etcdService) MoveLeader(ctx context.Context, request *pb.MoveLeaderRequest) (*pb.MoveLeaderResponse, error) {
	call, err := reach(ctx)
	if err != nil {
		return nil, err
	}
	return &pb.MoveLeaderResponse{Header: call.header()}, call.cluster.MoveLeader(call.self.Name, request.GetTargetID())
}

func (etcdService) MemberList(ctx context.Context, request *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	call, err := reach(ctx)
	if err != nil {
		return nil, err
	}
	if request.GetLinearizable() && call.Leader == 0 {
		return nil, rpctypes.ErrGRPCNoLeader
	}
	return &pb.MemberListResponse{Header: call.header(), Members: call.members()}, nil
}

func (etcdService) MemberRemove(ctx context.Context, request *pb.MemberRemoveRequest) (*pb.MemberRemoveResponse, error) {
	call, err := reach(ctx)
	if err == nil {
		err = call.cluster.RemoveMember(request.GetID())
	}
	if err != nil {
		return nil, err
	}
	return &pb.MemberRemoveResponse{Header: call.header(), Members: call.members()}, nil
}
