//go:build nomodules

package manager

import (
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/placement"
)

// `make demo` builds a manager without modules. It turns none on, and they and the clouds' SDKs take long to compile.
var (
	moduleDefinitions []host.Definition
	moduleCommands    map[string]func(args []string) error
	steerByTokens     func(*placement.Cluster) *placement.Cluster
)
