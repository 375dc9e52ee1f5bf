package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

const (
	endpoint       = "nearside-e2e.sock"
	zones          = 2
	devicesPerZone = 2
)

// serveDevices registers a device plugin, and again whenever a new kubelet has removed its socket.
func serveDevices(ctx context.Context, resource string) error {
	for ctx.Err() == nil {
		if err := serveOneKubelet(ctx, resource); err != nil {
			fmt.Fprintln(os.Stderr, err)
			time.Sleep(time.Second)
		}
	}
	return nil
}

func serveOneKubelet(ctx context.Context, resource string) error {
	const socket = deviceplugin.DevicePluginPath + endpoint
	_ = os.Remove(socket) // Listen reports one that is still in the way
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	deviceplugin.RegisterDevicePluginServer(server, plugin{})
	go server.Serve(listener) //nolint:errcheck // ends with Stop
	defer server.Stop()

	conn, err := dial(deviceplugin.KubeletSocket)
	if err != nil {
		return err
	}
	defer conn.Close()
	request := &deviceplugin.RegisterRequest{Version: deviceplugin.Version, Endpoint: endpoint, ResourceName: resource}
	_, err = deviceplugin.NewRegistrationClient(conn).Register(ctx, request)
	for err == nil && ctx.Err() == nil {
		time.Sleep(time.Second)
		_, err = os.Stat(socket)
	}
	return err
}

type plugin struct {
	deviceplugin.UnimplementedDevicePluginServer
}

func (plugin) GetDevicePluginOptions(context.Context, *deviceplugin.Empty) (*deviceplugin.DevicePluginOptions, error) {
	return &deviceplugin.DevicePluginOptions{}, nil
}

func (plugin) ListAndWatch(_ *deviceplugin.Empty, stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	reply := &deviceplugin.ListAndWatchResponse{}
	for i := range int64(zones * devicesPerZone) {
		reply.Devices = append(reply.Devices, &deviceplugin.Device{
			ID: fmt.Sprint("device-", i), Health: deviceplugin.Healthy,
			Topology: &deviceplugin.TopologyInfo{Nodes: []*deviceplugin.NUMANode{{ID: i / devicesPerZone}}},
		})
	}
	err := stream.Send(reply)
	<-stream.Context().Done()
	return err
}

func (plugin) Allocate(_ context.Context, request *deviceplugin.AllocateRequest) (*deviceplugin.AllocateResponse, error) {
	reply := &deviceplugin.AllocateResponse{}
	for range request.ContainerRequests {
		reply.ContainerResponses = append(reply.ContainerResponses, &deviceplugin.ContainerAllocateResponse{})
	}
	return reply, nil
}
