package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/amount"
	"github.com/muster-hpc/muster/internal/typed"
)

// ChangeOptions are the options of the commands that change a cluster.
type ChangeOptions struct {
	NoPrompt, DryRun, Abort bool
	Timeout                 time.Duration
}

// Define adds --no-prompt, --dry-run and --timeout.
func (o *ChangeOptions) Define(flags *pflag.FlagSet) {
	flags.BoolVar(&o.NoPrompt, "no-prompt", false, "Do not ask for confirmation")
	flags.BoolVar(&o.DryRun, "dry-run", false, "Show what would be done, and change nothing")
	flags.DurationVar(&o.Timeout, "timeout", 0, "Stop waiting after this long, such as 2h30m")
}

// DefineAbort adds --abort.
func (o *ChangeOptions) DefineAbort(flags *pflag.FlagSet) {
	flags.BoolVar(&o.Abort, "abort", false, "Give up an unfinished run, and lift its drains")
}

// ParseMaxUnavailable reads the value of --max-unavailable.
func ParseMaxUnavailable(text string) (amount.Amount, error) {
	limit, ok := amount.Parse(text)
	if !ok || limit.IsZero() || !limit.IsWhole() {
		return amount.Amount{}, Usagef("--max-unavailable: give a number of nodes from 1 up, or a share from 1%% to 100%%")
	}
	return limit, nil
}

// Change runs an operation, and reports where it has left things even if it fails. An operation that has
// nothing to report returns a nil result.
func (c *Call) Change(ctx context.Context, options ChangeOptions, operate func(engine.Session) (engine.Result, error)) error {
	if options.Timeout < 0 {
		return Usagef("--timeout is negative")
	}
	connected, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	result, err := operate(c.newSession(connected, options))
	if result == nil {
		return err
	}
	c.Epilogue = result.Unfinished(c.Stderr)
	showErr := c.Show(nil, result)
	return errors.Join(err, showErr)
}

func (c *Call) newSession(connected *cluster.Cluster, options ChangeOptions) engine.Session {
	session := engine.Session{
		Cluster: connected, Preview: c.Stdout, Progress: c.Progress, DryRun: options.DryRun, Timeout: options.Timeout, Program: c.Name,
	}
	if !options.NoPrompt {
		session.Confirm = c.confirm
	}
	if c.Format != view.Tabular {
		session.Preview = c.Stderr
	}
	if c.modelName != "" {
		session.Options = append(session.Options, "-m", c.modelName)
	}
	if c.application != "" {
		session.Options = append(session.Options, "--cluster", c.application)
	}
	return session
}

func (c *Call) confirm(ctx context.Context) error {
	fmt.Fprint(c.Stderr, "Continue [y/N]? ")
	// A read from a terminal cannot be cancelled, so Ctrl-C leaves the goroutine behind.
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
		switch word := strings.ToLower(typed.Trim(answer)); {
		case word == "y" || word == "yes":
			return nil
		case answer == "":
			return errors.New("nothing was changed: no answer came; use --no-prompt in a script")
		}
		return errors.New("nothing was changed")
	}
}
