package main

import "github.com/nearside-operator/nearside/internal/modules/host"

// moduleDefinitions has an entry for each of modules.Known.
var moduleDefinitions []host.Definition
