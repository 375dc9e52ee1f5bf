// Command kubectl-numa is the kubectl plugin that shows NUMA zones, says why a pod waits, and what would fix it.
package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as in kubectl

	"github.com/nearside-operator/nearside/internal/kubectl/cli"
	"github.com/nearside-operator/nearside/internal/module"
)

func main() {
	args := os.Args[1:]
	// kubectl asks a program of this name for a plugin's completions, so a link to this one will do.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	os.Exit(cli.Run(context.Background(), args, cli.Environment{
		IOStreams: genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr},
		Now:       time.Now,
		Getenv:    os.Getenv,
		Modules:   module.Known,
	}))
}
