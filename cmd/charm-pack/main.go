// Command charm-pack packs a Juju charm that is written in Go.
//
//	charm-pack [-arch ARCH] [-main FOLDER] [-charm-version VERSION] [-o FILE] [FOLDER]
//
// See package [github.com/muster-hpc/muster/lib/juju/pack] for what the folder holds.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster-hpc/muster/internal/version"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/pack"
)

func main() {
	var options pack.Options
	flag.StringVar(&options.Architecture, "arch", "", "the `architecture` to build for: amd64, arm64, ppc64el, riscv64 or s390x (default: this machine's)")
	flag.StringVar(&options.Main, "main", "", "the `folder` of the main package (default: the charm's folder)")
	flag.StringVar(&options.Version, "charm-version", "", "the `version` that the charm reports")
	showVersion := flag.Bool("version", false, "print the version of charm-pack")
	output := flag.String("o", "", "the `file` to write (default: NAME.charm)")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: charm-pack [flags] [folder]\n\nPacks the charm whose charmcraft.yaml is in the folder (default: .).")
		flag.PrintDefaults()
	}
	flag.Parse()
	if *showVersion {
		fmt.Println(version.String())
		return
	}
	if flag.NArg() > 1 {
		fmt.Fprintln(os.Stderr, "charm-pack: give one folder, after any flags")
		os.Exit(2)
	}
	options.Dir = flag.Arg(0)
	if err := run(options, *output); err != nil {
		fmt.Fprintln(os.Stderr, "charm-pack:", err)
		os.Exit(1)
	}
}

func run(options pack.Options, output string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	archive, err := pack.Charm(ctx, options)
	if err != nil {
		return err
	}
	output = cmp.Or(output, archive.Name+".charm")
	// Writing replaces the file, which must not happen to a device such as /dev/null.
	if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: -o takes a regular file", output)
	}
	if _, err := host.Local().WriteFile(host.File{Path: output, Data: archive.Data}); err != nil {
		return err
	}
	_, err = fmt.Println(output)
	return err
}
