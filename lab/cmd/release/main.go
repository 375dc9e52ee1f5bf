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
	root.AddCommand(checkCommand(), imageCommand(), pinnedCommand(), pushCommand(), bundleCommand(), catalogCommand(), packCommand())
	if root.Execute() != nil {
		os.Exit(1)
	}
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Refuse the inputs of a release that could not be published", Args: cobra.NoArgs}
	var stamp release.Stamp
	addStampFlags(cmd, &stamp)
	cmd.RunE = func(*cobra.Command, []string) error { return stamp.CheckForRelease() }
	return cmd
}

func addStampFlags(cmd *cobra.Command, stamp *release.Stamp) {
	flags := cmd.Flags()
	flags.StringVar(&stamp.Version, "version", "", "the release")
	flags.StringVar(&stamp.Image, "image", "", "the operator's image")
	flags.StringVar(&stamp.Maintainer.Name, "maintainer-name", "", "who answers for the release")
	flags.StringVar(&stamp.Maintainer.Email, "maintainer-email", "", "their address")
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

func pushCommand() *cobra.Command {
	return &cobra.Command{
		Use: "push LAYOUT", Short: "Push a built image", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			image, err := release.Load(args[0])
			if err != nil {
				return err
			}
			if err := image.Push(cmd.Context()); err != nil {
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
	addStampFlags(cmd, &stamp)
	flags := cmd.Flags()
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
	cmd := &cobra.Command{Use: "pack [FILE...]", Short: "Archive the kubectl plugin, describe it to krew, and list the checksums of those and the files"}
	var krew release.Krew
	flags := cmd.Flags()
	flags.StringVar(&krew.Version, "version", "", "the release")
	flags.StringVar(&krew.Homepage, "homepage", "", "the project's page")
	flags.StringVar(&krew.DownloadURL, "download-url", "", "where the archives will be")
	dir := flags.String("dir", "dist", "where the programs and files are")
	platforms := flags.String("platforms", "linux/amd64", "platforms, separated by spaces")
	seconds := flags.Int64("time", 0, "the files' time, in seconds since 1970")
	cmd.RunE = func(_ *cobra.Command, files []string) error {
		krew.Platforms = strings.Fields(*platforms)
		for _, platform := range krew.Platforms {
			archive, err := release.PackPlugin(*dir, krew.Version, platform, "LICENSE", time.Unix(*seconds, 0))
			if err != nil {
				return err
			}
			files = append(files, archive)
		}
		if err := krew.Write(*dir); err != nil {
			return err
		}
		return release.WriteChecksums(*dir, append(files, release.KrewManifest))
	}
	return cmd
}
