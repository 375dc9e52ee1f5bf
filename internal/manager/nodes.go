//go:build !nocloud

package manager

import "github.com/nearside-operator/nearside/controllers/nodes"

var nodesModule, nodesCommand = nodes.Module, nodes.Command
