package main

import (
	"context"
	"net"
	"os"

	"google.golang.org/grpc"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

const driverSocket = "/var/lib/kubelet/plugins_registry/nearside-e2e.sock"

// serveDriver stands in for the node's part of a DRA driver, without which a kubelet starts no pod that has its devices.
// It prepares nothing. Each new kubelet finds the socket by itself.
func serveDriver(ctx context.Context, name string) error {
	_ = os.Remove(driverSocket) // Listen reports one that is still in the way
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", driverSocket)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	registration.RegisterRegistrationServer(server, driver{name: name})
	dra.RegisterDRAPluginServer(server, driver{name: name})
	context.AfterFunc(ctx, server.Stop)
	return server.Serve(listener)
}

type driver struct {
	registration.UnimplementedRegistrationServer
	dra.UnimplementedDRAPluginServer
	name string
}

func (d driver) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.DRAPlugin, Name: d.name, Endpoint: driverSocket, SupportedVersions: []string{dra.DRAPluginService}}, nil
}

func (driver) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (driver) NodePrepareResources(_ context.Context, request *dra.NodePrepareResourcesRequest) (*dra.NodePrepareResourcesResponse, error) {
	response := &dra.NodePrepareResourcesResponse{Claims: map[string]*dra.NodePrepareResourceResponse{}}
	for _, claim := range request.GetClaims() {
		response.Claims[claim.GetUid()] = &dra.NodePrepareResourceResponse{}
	}
	return response, nil
}

func (driver) NodeUnprepareResources(_ context.Context, request *dra.NodeUnprepareResourcesRequest) (*dra.NodeUnprepareResourcesResponse, error) {
	response := &dra.NodeUnprepareResourcesResponse{Claims: map[string]*dra.NodeUnprepareResourceResponse{}}
	for _, claim := range request.GetClaims() {
		response.Claims[claim.GetUid()] = &dra.NodeUnprepareResourceResponse{}
	}
	return response, nil
}
