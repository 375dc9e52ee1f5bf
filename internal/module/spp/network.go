package spp

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
)

var ctlPorts = []corev1.ContainerPort{
	{Name: "primary", ContainerPort: sppctl.PrimaryPort, Protocol: corev1.ProtocolTCP},
	{Name: "secondary", ContainerPort: sppctl.SecondaryPort, Protocol: corev1.ProtocolTCP},
	{Name: "cli", ContainerPort: sppctl.APIPort, Protocol: corev1.ProtocolTCP},
}

func ctlRequests() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("128Mi")}
}

func (s *Stack) makeCtl(pod *corev1.Pod, c *corev1.Container) {
	pod.Labels[s.Name] = string(s.Spec.Ctl.Name)
	c.Ports, c.SecurityContext = append(c.Ports, ctlPorts...), unprivileged()
	c.Resources.Requests = ctlRequests()
	apiPort := &corev1.TCPSocketAction{Port: intstr.FromInt32(sppctl.APIPort)}
	c.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: apiPort}, PeriodSeconds: 2}
}

// Service leads the processes to spp-ctl. They take only an IPv4 address. An empty vip asks for any.
func (s *Stack) Service(vip string) *corev1.Service {
	ctl := string(s.Spec.Ctl.Name)
	service := &corev1.Service{ObjectMeta: s.meta(s.Name + "-" + ctl + "-service"), Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeClusterIP, ClusterIP: vip, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}, Selector: map[string]string{s.Name: ctl},
	}}
	for _, port := range ctlPorts {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: port.Name, Protocol: port.Protocol, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort),
		})
	}
	return service
}

// NetworkPolicy opens each port of spp-ctl only to those that it is for: the primary, the secondaries and the manager.
func (s *Stack) NetworkPolicy() *networkingv1.NetworkPolicy {
	open := func(port int32, from networkingv1.NetworkPolicyPeer) networkingv1.NetworkPolicyIngressRule {
		return networkingv1.NetworkPolicyIngressRule{
			Ports: []networkingv1.NetworkPolicyPort{{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(port))}},
			From:  []networkingv1.NetworkPolicyPeer{from},
		}
	}
	return &networkingv1.NetworkPolicy{ObjectMeta: s.meta(s.Name + "-spp-ctl"), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: *s.selector(Ctl), PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{
			open(sppctl.PrimaryPort, networkingv1.NetworkPolicyPeer{PodSelector: s.selector(Primary)}),
			open(sppctl.SecondaryPort, networkingv1.NetworkPolicyPeer{PodSelector: s.selector(Secondaries...)}),
			open(sppctl.APIPort, networkingv1.NetworkPolicyPeer{
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.settings.Namespace}},
				PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{"control-plane": "controller-manager"}},
			}),
		},
	}}
}

func (s *Stack) selector(roles ...Role) *metav1.LabelSelector {
	among := metav1.LabelSelectorRequirement{Key: RoleLabel, Operator: metav1.LabelSelectorOpIn}
	for _, role := range roles {
		among.Values = append(among.Values, string(role))
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{SwitchLabel: s.Name}, MatchExpressions: []metav1.LabelSelectorRequirement{among}}
}
