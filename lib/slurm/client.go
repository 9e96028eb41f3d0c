package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

// A frozen slurmctld hangs the clients on its machine for good, so every call has a deadline.
const (
	// requestTimeout outlasts Slurm's own 10 s of retries.
	requestTimeout     = 30 * time.Second
	reconfigureTimeout = 2 * time.Minute
	localTimeout       = 15 * time.Second
)

// Client runs Slurm's programs on one machine. It is safe for concurrent use.
type Client struct {
	runner  host.Runner
	env     []string
	timeout time.Duration
	// concurrent says that the runner can run several programs at once.
	concurrent bool
	// input is what the programs read on their standard input.
	input []byte
}

// Option changes how a [Client] runs programs.
type Option func(*Client)

// WithConfigFile makes the programs read this slurm.conf instead of looking for one.
func WithConfigFile(path string) Option {
	return func(c *Client) {
		c.env = slices.DeleteFunc(slices.Clone(c.env), func(pair string) bool { return strings.HasPrefix(pair, "SLURM_CONF=") })
		c.env = append(c.env, "SLURM_CONF="+path)
	}
}

// WithTimeout sets the deadline of each program. The defaults are 30 s for a request to slurmctld,
// 2 minutes for a reconfigure and 15 s for a local query.
func WithTimeout(d time.Duration) Option {
	return func(c *Client) { c.timeout = d }
}

// NewClient returns a client for the Slurm of a machine. The programs inherit no environment,
// since variables such as SQUEUE_PARTITION would hide records.
func NewClient(h host.Host, options ...Option) *Client {
	c := &Client{runner: h.Runner, concurrent: h.Concurrent, env: []string{"SLURM_TIME_FORMAT=%s"}}
	for _, option := range options {
		option(c)
	}
	return c
}

// run returns an error only if the program did not run to its end.
func (c *Client) run(ctx context.Context, timeout time.Duration, name string, args ...string) (host.Output, error) {
	return c.runner.Run(ctx, host.Command{Name: name, Args: args, Env: slices.Clip(c.env), Stdin: c.input, Timeout: cmp.Or(c.timeout, timeout)})
}

// request runs a program that talks to slurmctld. The output is returned beside an error too.
func (c *Client) request(ctx context.Context, timeout time.Duration, name string, args ...string) (host.Output, error) {
	out, err := c.run(ctx, timeout, name, args...)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return host.Output{}, fmt.Errorf("%w: %w", ErrUnreachable, err)
	case err != nil:
		return host.Output{}, err
	case out.ExitCode != 0 || errors.Is(causeOf(out.Stderr), ErrUnreachable):
		// Some commands report a lost connection and still exit with 0.
		return out, failure(name, out)
	}
	return out, nil
}

func (c *Client) scontrol(ctx context.Context, args ...string) (string, error) {
	out, err := c.request(ctx, requestTimeout, "scontrol", args...)
	return string(out.Stdout), err
}

// cannot wraps an error as "cannot <what>: <err>". It returns nil for nil.
func cannot(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s: %w", what, err)
}

// checkName refuses a name that Slurm would read as a list, an option or everything.
func checkName(kind, name string) error {
	plain := name != "" && name[0] != '-' && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r == 0x7f || strings.ContainsRune(`,[]{}*="'/`, r)
	})
	if !plain || kind == "node" && strings.EqualFold(name, "ALL") {
		return fmt.Errorf("%.80q is not a %s name", name, kind)
	}
	return nil
}
