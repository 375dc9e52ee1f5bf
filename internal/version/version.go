// Package version holds the release that a binary was built from.
package version

import "runtime/debug"

// Version is stamped from git by the Makefile. A binary from `go install` reports its module version.
var Version string

func init() {
	if Version != "" {
		return
	}
	Version = "v0.0.0-dev"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		Version = info.Main.Version
	}
}
