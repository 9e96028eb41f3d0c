package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/operation"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

// call is one run of the plugin.
type call struct {
	Environment
	progress *view.Progress

	modelName, application string
	format                 view.Format
	// typedFormat lies apart, since cobra keeps a flag that has a completion for good, with all that it points into.
	typedFormat *string

	model cluster.Model
	// helpErr is set if --help came with an unknown command. cobra lets a help function return no error.
	helpErr error
	// epilogue follows any error.
	epilogue []string
}

var formats = []string{string(view.Tabular), string(view.JSON), string(view.YAML)}

// defineSharedFlags adds the options of all commands, which may come before the command's name too.
func (c *call) defineSharedFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVarP(&c.modelName, "model", "m", "", "The `model` to work in, as [CONTROLLER:]MODEL")
	flags.StringVar(&c.application, "cluster", "", "The slurmctld `application`, if the model has several")
	c.typedFormat = flags.String("format", string(view.Tabular), "The output's `format`: tabular, json or yaml")
	flags.BoolP("help", "h", false, "Show this help")
	_ = root.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
}

func (c *call) connect(ctx context.Context) (*cluster.Cluster, error) {
	model, err := c.Connect(ctx, c.modelName)
	if err != nil {
		return nil, err
	}
	c.model = model
	return cluster.New(model, c.Clock, cluster.Options{Application: c.application, Notify: c.progress.Event}), nil
}

// changeOptions are those of the commands that change a cluster.
type changeOptions struct {
	noPrompt, dryRun, abort bool
	timeout                 time.Duration
}

func (o *changeOptions) define(flags *pflag.FlagSet) {
	o.defineWithoutAbort(flags)
	flags.BoolVar(&o.abort, "abort", false, "Give up an unfinished run, and lift its drains")
}

func (o *changeOptions) defineWithoutAbort(flags *pflag.FlagSet) {
	flags.BoolVar(&o.noPrompt, "no-prompt", false, "Do not ask for confirmation")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Show what would be done, and change nothing")
	flags.DurationVar(&o.timeout, "timeout", 0, "Stop waiting after this long, such as 2h30m")
}

// change runs an operation, and reports where it has left things even if it fails.
func (c *call) change(ctx context.Context, options changeOptions, operate func(operation.Session) (*operation.Outcome, error)) error {
	if options.timeout < 0 {
		return usagef("--timeout is negative")
	}
	connected, err := c.connect(ctx)
	if err != nil {
		return err
	}
	session := operation.Session{
		Cluster: connected, Preview: c.Stdout, Progress: c.progress, Confirm: c.confirm, DryRun: options.dryRun, Timeout: options.timeout,
		Program: c.Name,
	}
	if options.noPrompt {
		session.Confirm = func(context.Context) error { return nil }
	}
	if c.format != view.Tabular {
		session.Preview = c.Stderr
	}
	if c.modelName != "" {
		session.Options = append(session.Options, "-m", c.modelName)
	}
	if c.application != "" {
		session.Options = append(session.Options, "--cluster", c.application)
	}
	outcome, err := operate(session)
	if outcome == nil {
		return err
	}
	c.epilogue = outcome.Unfinished(c.Stderr)
	if c.format != view.Tabular {
		err = errors.Join(err, view.Encode(c.Stdout, c.format, outcome))
	}
	return err
}

func (c *call) confirm(ctx context.Context) error {
	fmt.Fprint(c.Stderr, "Continue [y/N]? ")
	// A read from a terminal cannot be cancelled, so it is left behind.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.Stdin).ReadString('\n')
		answers <- line
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if !c.Stderr.Terminal || !strings.HasSuffix(answer, "\n") {
			c.Stderr.Print("")
		}
		switch word := strings.ToLower(strings.TrimSpace(strings.TrimPrefix(answer, "\ufeff"))); {
		case word == "y" || word == "yes":
			return nil
		case answer == "":
			return errors.New("nothing was changed: no answer came; use --no-prompt in a script")
		}
		return errors.New("nothing was changed")
	}
}
