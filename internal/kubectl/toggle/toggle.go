// Package toggle turns the manager's modules on and off, under OLM or without it.
//
// Commands take no lock. Each write is held to the version that was read, and a command plans again after its
// last write until nothing is left to do. So whichever command writes last for a module leaves it wholly on or wholly off.
package toggle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/guard"
)

// Request says which modules to turn on or off.
type Request struct {
	Modules []module.Module
	On      bool
	// Namespace is the manager's. If it is empty, the manager is looked for in all.
	Namespace string
	// Progress, if set, is told each new reason for waiting.
	Progress func(reason string)
	// ByChart says that the Helm chart's hook makes the request, from the release's values.
	ByChart bool

	// flagged has the extensions that AddFlags has made, by module.
	flagged map[string]flaggedExtension
}

// Change is the writes that meet a request. Rights come first and go last,
// so a change that stops half-way does no harm and can be repeated.
type Change struct {
	modules []string
	steps   []Step
	// later are steps that wait until pod runsIn, and any other like it, has stopped.
	later  []Step
	runsIn string
}

// maxPasses is far more than a dozen commands at once need.
const maxPasses = 50

// Run meets a request, and returns the steps that it has taken.
func Run(ctx context.Context, c client.Client, request Request) (*Change, error) {
	done := &Change{}
	for pass := range maxPasses {
		change, err := Plan(ctx, c, request)
		if err != nil {
			return nil, err
		}
		if len(change.steps)+len(change.later) == 0 {
			done.modules = change.modules
			return done, nil
		}
		taken, err := change.apply(ctx, c)
		done.steps = append(done.steps, taken...)
		if err == nil && change.runsIn != "" {
			err = awaitStop(ctx, c, request)
		}
		if err != nil && !errors.Is(err, errChanged) {
			return nil, err
		}
		// Commands that undo each other's writes must fall out of step.
		if (err != nil || pass > 0) && !guard.Sleep(ctx, wait.Jitter(time.Duration(pass+1)*5*time.Millisecond, 10)) {
			return nil, fmt.Errorf("%w; run the command again", context.Cause(ctx))
		}
	}
	return nil, fmt.Errorf("something else has changed the same objects %d times; see whether a GitOps tool undoes the change, and make it there", maxPasses)
}

// Apply makes one pass of the change, and fails if an object has changed since it was planned.
// The API server checks every step before the first is taken, so that a lack of rights changes nothing; a dry run ends there.
func (c *Change) Apply(ctx context.Context, cli client.Client, dryRun bool) error {
	if dryRun {
		return c.check(ctx, cli)
	}
	_, err := c.apply(ctx, cli)
	return err
}

func (c *Change) check(ctx context.Context, cli client.Client) error {
	_, err := takeAll(ctx, client.NewDryRunClient(cli), slices.Concat(c.steps, c.later))
	return err
}

func (c *Change) apply(ctx context.Context, cli client.Client) (taken []Step, err error) {
	if err := c.check(ctx, cli); err != nil {
		return nil, err
	}
	return takeAll(ctx, cli, c.steps)
}

// Answer describes the change.
func (c *Change) Answer() *answer.ModuleChange {
	result := &answer.ModuleChange{Header: answer.NewHeader("ModuleChange"), Modules: append([]string{}, c.modules...), Steps: []answer.Step{}}
	for _, s := range slices.Concat(c.steps, c.later) {
		result.Steps = append(result.Steps, s.answer())
	}
	return result
}

// Listed returns the names in the manager's list, whether or not they are modules of this release.
func Listed(ctx context.Context, c client.Reader, namespace string) (module.Registry, error) {
	m, err := findManager(ctx, c, namespace)
	if err != nil {
		return nil, err
	}
	var listed module.Registry
	for _, name := range m.modules {
		listed = append(listed, module.Module{Name: name})
	}
	return listed, nil
}
