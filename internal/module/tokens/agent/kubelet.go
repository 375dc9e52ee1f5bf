package agent

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

const (
	callTimeout  = 15 * time.Second
	maxReplySize = 16 << 20
)

// call uses a connection of its own, so that it never waits out the back-off after an earlier kubelet.
func call(ctx context.Context, socket string, use func(context.Context, *grpc.ClientConn) error) error {
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplySize)))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return use(ctx, conn)
}

// heldTokens returns the IDs of the devices that containers hold, by resource.
func heldTokens(ctx context.Context, socket string) (map[corev1.ResourceName]sets.Set[string], error) {
	var reply *podresources.ListPodResourcesResponse
	err := call(ctx, socket, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		reply, err = podresources.NewPodResourcesListerClient(conn).List(ctx, &podresources.ListPodResourcesRequest{})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("asking the kubelet which tokens are held: %w", err)
	}
	held := map[corev1.ResourceName]sets.Set[string]{}
	for _, pod := range reply.GetPodResources() {
		for _, container := range pod.GetContainers() {
			for _, devices := range container.GetDevices() {
				resource := corev1.ResourceName(devices.GetResourceName())
				held[resource] = held[resource].Union(sets.New(devices.GetDeviceIds()...))
			}
		}
	}
	return held, nil
}
