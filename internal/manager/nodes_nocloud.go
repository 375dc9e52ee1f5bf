//go:build nocloud

package manager

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
)

// `make demo` leaves out module nodes, which it never turns on, because the clouds' SDKs are a third of the manager's compile time.
var errNoCloud = errors.New("this manager was built with the tag nocloud, and lacks module nodes; build it with `make bin/nearside`")

var nodesModule = host.Definition{
	Module:      module.Module{Name: "nodes"},
	AddToScheme: func(*runtime.Scheme) error { return nil },
	Setup:       func(context.Context, ctrl.Manager, host.Env) error { return errNoCloud },
}

func nodesCommand([]string) error { return errNoCloud }
