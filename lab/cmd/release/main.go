// Command release does the steps of the Makefile's packaging targets that no other tool does.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/lab/internal/release"
)

func main() {
	root := &cobra.Command{Use: "release", Short: "Package Nearside", SilenceUsage: true}
	root.AddCommand(imageCommand(), pinnedCommand(), bundleCommand(), catalogCommand(), packCommand())
	if root.Execute() != nil {
		os.Exit(1)
	}
}

func imageCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "image", Short: "Build the last stage of a Dockerfile, with no container engine", Args: cobra.NoArgs}
	var build release.Build
	flags := cmd.Flags()
	flags.StringVar(&build.Dockerfile, "file", "Dockerfile", "the Dockerfile")
	flags.StringVar(&build.Context, "context", "dist", "the directory to copy from")
	flags.StringVar(&build.Tag, "tag", "", "the image's full name")
	flags.StringToStringVar(&build.Args, "build-arg", nil, "the value of an ARG")
	platforms := flags.String("platforms", "linux/amd64", "platforms, separated by spaces")
	seconds := flags.Int64("time", 0, "the image's time, in seconds since 1970")
	output := flags.String("output", "dist/oci/nearside", "the OCI layout to write")
	push := flags.Bool("push", false, "also push the image")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build.Platforms, build.Time = strings.Fields(*platforms), time.Unix(*seconds, 0)
		image, err := build.Run()
		if err != nil {
			return err
		}
		if err := image.Save(*output); err != nil {
			return err
		}
		if *push {
			if err := image.Push(cmd.Context()); err != nil {
				return err
			}
		}
		return printPinned(image)
	}
	return cmd
}

func pinnedCommand() *cobra.Command {
	return &cobra.Command{
		Use: "pinned LAYOUT", Short: "Print a built image's name by digest", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			image, err := release.Load(args[0])
			if err != nil {
				return err
			}
			return printPinned(image)
		},
	}
}

func printPinned(image *release.Image) error {
	pinned, err := image.Pinned()
	if err == nil {
		fmt.Println(pinned)
	}
	return err
}

func bundleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bundle", Short: "Stamp a bundle with a version and an image", Args: cobra.NoArgs}
	var stamp release.Stamp
	flags := cmd.Flags()
	flags.StringVar(&stamp.Version, "version", "", "the release")
	flags.StringVar(&stamp.Image, "image", "", "the operator's image")
	seconds := flags.Int64("time", 0, "the release's time, in seconds since 1970; 0 leaves it out")
	from := flags.String("from", "bundle", "the bundle to read")
	output := flags.String("output", "dist/bundle", "the bundle to write")
	cmd.RunE = func(*cobra.Command, []string) error {
		if *seconds != 0 {
			stamp.Time = time.Unix(*seconds, 0)
		}
		return stamp.Apply(*from, *output)
	}
	return cmd
}

func catalogCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "catalog", Short: "Add a package and upgrade edges to opm's output, read from standard input", Args: cobra.NoArgs}
	bundle := cmd.Flags().String("bundle", "bundle", "the new bundle")
	output := cmd.Flags().String("output", "catalog/nearside/catalog.yaml", "the file to write")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		catalog, err := release.Catalog(cmd.InOrStdin(), *bundle)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(*output), 0o755); err != nil {
			return err
		}
		return os.WriteFile(*output, catalog, 0o644)
	}
	return cmd
}

func packCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pack [FILE...]", Short: "Archive the kubectl plugin, and list the checksums of the archives and the files"}
	dir := cmd.Flags().String("dir", "dist", "where the programs and files are")
	version := cmd.Flags().String("version", "", "the release")
	platforms := cmd.Flags().String("platforms", "linux/amd64", "platforms, separated by spaces")
	seconds := cmd.Flags().Int64("time", 0, "the files' time, in seconds since 1970")
	cmd.RunE = func(_ *cobra.Command, files []string) error {
		for platform := range strings.FieldsSeq(*platforms) {
			archive, err := release.PackPlugin(*dir, *version, platform, "LICENSE", time.Unix(*seconds, 0))
			if err != nil {
				return err
			}
			files = append(files, archive)
		}
		return release.WriteChecksums(*dir, files)
	}
	return cmd
}
