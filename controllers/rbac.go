package controllers

// The manager's rights. Objects outside its namespace can be written only by name, wherever the
// name is fixed. A server-side apply that creates an object needs both patch and create, and
// taking over an object's owner references needs delete.

// Our own kinds.
// +kubebuilder:rbac:groups=nodetopology.openshift.io,resources=numaresourcesoperators;numaresourcesschedulers,verbs=get;list;watch
// +kubebuilder:rbac:groups=nodetopology.openshift.io,resources=numaresourcesoperators/status;numaresourcesschedulers/status,verbs=patch
// +kubebuilder:rbac:groups=nodetopology.openshift.io,resources=numaresourcesoperators/finalizers;numaresourcesschedulers/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

// What the controllers observe. The ConfigMaps are those of openshift-config-managed, a namespace
// in which OLM cannot grant a Role.
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=namespaces;configmaps,verbs=list;watch
// +kubebuilder:rbac:groups=resource.k8s.io,resources=deviceclasses,verbs=list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,resourceNames=kubernetes,verbs=list;watch
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,resourceNames="0e2a6bd3.openshift-kni.io",verbs=list;watch
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools;kubeletconfigs,verbs=list;watch

// What they write outside the namespace.
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigs,verbs=list;watch;create;delete
// +kubebuilder:rbac:groups=topology.node.k8s.io,resources=noderesourcetopologies,verbs=delete
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=noderesourcetopologies.topology.node.k8s.io,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=security.openshift.io,resources=securitycontextconstraints,verbs=list;watch
// +kubebuilder:rbac:groups=security.openshift.io,resources=securitycontextconstraints,resourceNames=resource-topology-exporter;resource-topology-exporter-v2,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles;clusterrolebindings,verbs=list;watch
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles;clusterrolebindings,resourceNames=rte;topology-aware-scheduler,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterrolebindings,resourceNames=topology-aware-scheduler-as-kube-scheduler;topology-aware-scheduler-as-volume-scheduler,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames="system:kube-scheduler";"system:volume-scheduler",verbs=bind
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterrolebindings,resourceNames=nearside-scheduler-planner;nearside-scheduler-mover,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames=nearside-scheduler-planner;nearside-scheduler-mover,verbs=bind
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings;mutatingadmissionpolicies;mutatingadmissionpolicybindings,verbs=list;watch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,resourceNames=nearside-exporter-own-node;nearside-exporter-selinux,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingadmissionpolicies;mutatingadmissionpolicybindings,resourceNames=nearside-routing,verbs=get;create;patch;delete

// What they write inside it.
// +kubebuilder:rbac:namespace=nearside,groups="",resources=configmaps;resourcequotas;serviceaccounts;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:namespace=nearside,groups=apps,resources=daemonsets;deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:namespace=nearside,groups=networking.k8s.io,resources=networkpolicies,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:namespace=nearside,groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=get;list;watch;create;patch;delete

// What the manager must hold to grant it to the exporter and the scheduler, since it cannot escalate.
// +kubebuilder:rbac:groups=topology.node.k8s.io,resources=noderesourcetopologies,verbs=get;list;watch;create;update;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=nodes/configz,verbs=get
// +kubebuilder:rbac:groups=scheduling.k8s.io;scheduling.x-k8s.io;scheduling.volcano.sh,resources=podgroups,verbs=list;watch
// +kubebuilder:rbac:groups=storage.k8s.io,resources=volumeattachments,verbs=get;list;watch
// +kubebuilder:rbac:namespace=nearside,groups="",resources=pods/status,verbs=patch
// +kubebuilder:rbac:namespace=nearside,groups="",resources=pods,verbs=delete
// +kubebuilder:rbac:namespace=nearside,groups=coordination.k8s.io,resources=leases,resourceNames=numa-scheduler-leader,verbs=get;update
