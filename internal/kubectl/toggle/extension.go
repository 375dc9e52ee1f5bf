package toggle

import (
	"context"
	"fmt"
	"slices"
	"sync"

	olmv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/spf13/pflag"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
)

// extensions has, by module, a function that is called once for each command.
var extensions = map[string]func() Extension{
	"autoscaling": autoscalingExtension,
	"inmemory":    inMemoryExtension,
	"kueue":       kueueExtension,
}

// Extension is what a module adds to enable and disable. Every field is optional.
type Extension struct {
	// AddToScheme registers the kinds that Plan uses, beyond the built-in ones.
	AddToScheme func(*runtime.Scheme) error
	// Flags adds flags to enable if on is set, and otherwise to disable.
	Flags func(flags *pflag.FlagSet, on bool)
	// Plan only reads. It returns the steps that are still to be taken while the module has its binding, or refuses the request.
	// It is called again after they are taken, until it returns none.
	Plan func(ctx context.Context, c client.Reader, t Target) ([]Step, error)
	// AfterStop makes disable hold back those steps, and keep the binding, until no pod of the manager runs the module.
	AfterStop bool
}

// Target is what a command is to make of one module.
type Target struct {
	// WasOn says whether the manager's list has the module now.
	On, WasOn bool
	// Account is the manager's ServiceAccount.
	Account rbacv1.Subject
	// Exact says that the flags have all that is wanted, so that what earlier commands have added goes.
	Exact bool
}

func (e Extension) plan(ctx context.Context, c client.Reader, t Target) ([]Step, error) {
	if e.Plan == nil {
		return nil, nil
	}
	return e.Plan(ctx, c, t)
}

var (
	scheme     = runtime.NewScheme()
	fillScheme sync.Once
)

// Scheme has the kinds that a change reads and writes.
func Scheme() *runtime.Scheme {
	fillScheme.Do(func() { utilruntime.Must(AddToScheme(scheme)) })
	return scheme
}

// AddToScheme registers those kinds.
func AddToScheme(s *runtime.Scheme) error {
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, olmv1alpha1.AddToScheme)
	for _, extend := range extensions {
		if add := extend().AddToScheme; add != nil {
			builder.Register(add)
		}
	}
	return builder.AddToScheme(s)
}

type flaggedExtension struct {
	Extension
	flags *pflag.FlagSet
}

// AddFlags adds the modules' own flags to a command. On must already be set.
func (r *Request) AddFlags(flags *pflag.FlagSet) {
	r.flagged = map[string]flaggedExtension{}
	for name, extend := range extensions {
		if e := extend(); e.Flags != nil {
			own := pflag.NewFlagSet(name, pflag.ContinueOnError)
			e.Flags(own, r.On)
			flags.AddFlagSet(own)
			r.flagged[name] = flaggedExtension{e, own}
		}
	}
}

// checkFlags refuses a flag that would have no effect.
func (r Request) checkFlags() (err error) {
	for name, e := range r.flagged {
		e.flags.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && !slices.Contains(r.Modules, module.Module{Name: name}) {
				err = fmt.Errorf("--%s is for module %s, which the command does not name", flag.Name, name)
			}
		})
	}
	return err
}

func (r Request) extension(m module.Module) Extension {
	if e, flagged := r.flagged[m.Name]; flagged {
		return e.Extension
	}
	if extend := extensions[m.Name]; extend != nil {
		return extend()
	}
	return Extension{}
}

// stopFirst returns the modules that must have stopped before they lose their rights.
func (r Request) stopFirst() []module.Module {
	return slices.DeleteFunc(slices.Clone(r.Modules), func(m module.Module) bool { return !r.extension(m).AfterStop })
}
