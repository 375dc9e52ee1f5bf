package controllers

import (
	"context"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// apiServerEndpoints is the EndpointSlice of the kubernetes Service.
var apiServerEndpoints = client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}

// apiServerPorts are the ports that a network policy may see on traffic to the API server, before
// or after the Service's address is translated. It returns none if the endpoints are unknown.
func apiServerPorts(ctx context.Context, cli client.Reader, cluster platform.Cluster) ([]int32, error) {
	var slice discoveryv1.EndpointSlice
	if err := cli.Get(ctx, apiServerEndpoints, &slice); err != nil || len(slice.Ports) == 0 {
		return nil, client.IgnoreNotFound(err)
	}
	ports := []int32{443}
	if cluster.APIPort != 0 {
		ports = append(ports, cluster.APIPort)
	}
	for _, port := range slice.Ports {
		ports = append(ports, ptr.Deref(port.Port, 443))
	}
	return ports, nil
}

func kubeletPorts(pools []*pool) []int32 {
	ports := []int32{10250}
	for _, p := range pools {
		for _, node := range p.nodes {
			if port := node.Status.DaemonEndpoints.KubeletEndpoint.Port; port != 0 && !slices.Contains(ports, port) {
				ports = append(ports, port)
			}
		}
	}
	return ports
}
