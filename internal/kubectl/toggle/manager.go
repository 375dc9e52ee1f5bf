package toggle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	olmv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// manager is the installed manager, and where its list of modules is set.
type manager struct {
	deployment *appsv1.Deployment
	// subscription is nil unless OLM owns the Deployment, and so would undo a change to it.
	subscription *olmv1alpha1.Subscription
	modules      []string
}

func findManager(ctx context.Context, c client.Reader, namespace string) (*manager, error) {
	var list appsv1.DeploymentList
	if err := c.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{metav1.ObjectNameField: wellknown.ManagerName}); err != nil {
		return nil, fmt.Errorf("looking for the manager: %w", err)
	}
	switch {
	case len(list.Items) == 0 && namespace != "":
		return nil, fmt.Errorf("there is no Deployment %s in namespace %s; leave out -n to look in all", wellknown.ManagerName, namespace)
	case len(list.Items) == 0:
		return nil, fmt.Errorf("there is no Deployment %s; install Nearside first", wellknown.ManagerName)
	case len(list.Items) > 1:
		return nil, fmt.Errorf("namespaces %s and %s both have a manager; choose one with -n", list.Items[0].Namespace, list.Items[1].Namespace)
	}
	m := &manager{deployment: &list.Items[0]}
	if err := m.findSubscription(ctx, c); err != nil {
		return nil, err
	}
	return m, m.readModules()
}

func (m *manager) findSubscription(ctx context.Context, c client.Reader) error {
	owners := m.deployment.OwnerReferences
	i := slices.IndexFunc(owners, func(owner metav1.OwnerReference) bool { return owner.Kind == olmv1alpha1.ClusterServiceVersionKind })
	if i < 0 {
		return nil
	}
	var list olmv1alpha1.SubscriptionList
	if err := c.List(ctx, &list, client.InNamespace(m.deployment.Namespace)); err != nil {
		return fmt.Errorf("looking for the manager's Subscription: %w", err)
	}
	// In an upgrade the Subscription names the next version before that owns the Deployment.
	sameOperator := func(csv string) bool {
		operator, _, _ := strings.Cut(csv, ".")
		return csv == owners[i].Name || strings.HasPrefix(owners[i].Name, operator+".")
	}
	for _, s := range list.Items {
		if s.Spec != nil && (sameOperator(s.Status.InstalledCSV) || sameOperator(s.Status.CurrentCSV)) {
			m.subscription = &s
			return nil
		}
	}
	return fmt.Errorf("ClusterServiceVersion %s owns the manager but has no Subscription to hold the setting; subscribe to the package", owners[i].Name)
}

// readModules lets the Subscription outrank the Deployment, which OLM may not have updated yet.
func (m *manager) readModules() (err error) {
	var overrides []corev1.EnvVar
	if m.subscription != nil && m.subscription.Spec.Config != nil {
		overrides = m.subscription.Spec.Config.Env
	}
	m.modules, err = module.Listed(&m.deployment.Spec.Template.Spec, overrides...)
	return err
}

// checkEnvFrom fails if the manager has its list from a ConfigMap or Secret. A variable would outrank that, and turn its modules off.
func (m *manager) checkEnvFrom(ctx context.Context, c client.Reader) error {
	container := module.ManagerContainer(&m.deployment.Spec.Template.Spec)
	isList := func(v corev1.EnvVar) bool { return v.Name == module.EnvVar }
	if len(container.EnvFrom) == 0 || len(m.modules) > 0 || slices.ContainsFunc(container.Env, isList) {
		return nil
	}
	pods, err := m.pods(ctx, c)
	if running := module.ReadReport(pods).Modules; len(running) > 0 {
		return fmt.Errorf("the manager runs module %s, which only its envFrom can name; change %s at its source, or give it a plain value",
			running[0].Name, module.EnvVar)
	}
	return err
}

func (m *manager) lists(named module.Module) bool { return slices.ContainsFunc(m.modules, named.Is) }

func (m *manager) pods(ctx context.Context, c client.Reader) ([]corev1.Pod, error) {
	selector, err := metav1.LabelSelectorAsSelector(m.deployment.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(m.deployment.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, fmt.Errorf("listing the manager's pods: %w", err)
	}
	// Other operators in the namespace may have the same label.
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.ServiceAccountName != m.account().Name }), nil
}

func (m *manager) account() rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: m.deployment.Namespace, Name: m.deployment.Spec.Template.Spec.ServiceAccountName}
}

func (m *manager) setModules(names []string) Step {
	if m.subscription == nil {
		after := m.deployment.DeepCopy()
		setVariable(&module.ManagerContainer(&after.Spec.Template.Spec).Env, names)
		return Step{Before: m.deployment, After: after}
	}
	after := m.subscription.DeepCopy()
	if after.Spec.Config == nil {
		after.Spec.Config = &olmv1alpha1.SubscriptionConfig{}
	}
	setVariable(&after.Spec.Config.Env, names)
	return Step{Before: m.subscription, After: after}
}

// setVariable keeps an empty value, which must outrank one in the ClusterServiceVersion.
func setVariable(env *[]corev1.EnvVar, names []string) {
	variable := corev1.EnvVar{Name: module.EnvVar, Value: strings.Join(names, ",")}
	if i := slices.IndexFunc(*env, func(v corev1.EnvVar) bool { return v.Name == variable.Name }); i >= 0 {
		(*env)[i] = variable
	} else {
		*env = append(*env, variable)
	}
}
