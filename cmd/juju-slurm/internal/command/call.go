// Package command is what every command of the plugin gets from the command line and the terminal. Each
// command is a package below this one, with a function Command that package cli lists.
package command

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/lib/host"
)

// Environment is all that the plugin gets from outside.
type Environment struct {
	// Name is how the operator starts the plugin, such as "juju slurm". Help and hints use it.
	Name           string
	Stdin          io.Reader
	Stdout, Stderr view.Screen
	Clock          host.Clock
	// OpenModel opens a model by the name that -m gave, or the current one for "".
	OpenModel func(ctx context.Context, model string) (cluster.Model, error)
}

// UsageError is a command line that makes no sense.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

// Usagef returns a [UsageError].
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Call is one run of the plugin.
type Call struct {
	Environment
	Progress *view.Progress
	// Format is set by [Call.ReadFormat].
	Format view.Format
	// Epilogue is printed last, after any error.
	Epilogue []string

	modelName, application string
	// formatFlag is allocated separately. cobra never frees a flag that has a completion, and a pointer into
	// the Call would keep all of it alive.
	formatFlag *string
	model      cluster.Model
}

// NewCall returns a call whose progress goes to standard error.
func NewCall(env Environment) *Call {
	return &Call{Environment: env, Progress: &view.Progress{Screen: env.Stderr, Now: env.Clock.Now}}
}

var formats = []view.Format{view.Tabular, view.JSON, view.YAML}

// DefineSharedFlags adds the options of all commands, which may come before the command's name too.
func (c *Call) DefineSharedFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVarP(&c.modelName, "model", "m", "", "The `model` to work in, as [CONTROLLER:]MODEL")
	flags.StringVar(&c.application, "cluster", "", "The slurmctld `application`, if the model has several")
	c.formatFlag = flags.String("format", string(view.Tabular), "The output's `format`: tabular, json or yaml")
	flags.BoolP("help", "h", false, "Show this help")
	_ = root.RegisterFlagCompletionFunc("format", Choices(formats))
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
}

// ReadFormat checks --format, once the flags are parsed.
func (c *Call) ReadFormat() error {
	return c.setFormat(*c.formatFlag, formats, "tabular, json or yaml")
}

func (c *Call) setFormat(text string, offered []view.Format, listed string) error {
	c.Format = view.Format(strings.ToLower(text))
	if !slices.Contains(offered, c.Format) {
		return Usagef("--format is %q, not %s", c.Format, listed)
	}
	return nil
}

// OfferCSV gives a command a --format of its own, which takes csv too. The command must write that format itself.
func (c *Call) OfferCSV(cmd *cobra.Command) {
	const listed = "tabular, json, yaml or csv"
	offered := append(slices.Clone(formats), view.CSV)
	flag := cmd.Flags().String("format", string(view.Tabular), "The output's `format`: "+listed)
	_ = cmd.RegisterFlagCompletionFunc("format", Choices(offered))
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error { return c.setFormat(*flag, offered, listed) }
}

// Choices offers a shell the values of a flag.
func Choices[T ~string](values []T) cobra.CompletionFunc {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return cobra.FixedCompletions(texts, cobra.ShellCompDirectiveNoFileComp)
}

// Connect opens the cluster that -m and --cluster name.
func (c *Call) Connect(ctx context.Context) (*cluster.Cluster, error) {
	model, err := c.OpenModel(ctx, c.modelName)
	if err != nil {
		return nil, err
	}
	c.model = model
	return cluster.New(model, c.Clock, cluster.Options{Application: c.application, Notify: c.Progress.Event}), nil
}

// Close ends the connection to Juju, if there is one.
func (c *Call) Close() {
	if c.model != nil {
		_ = c.model.Close() // The command's work is done, however the connection ends.
	}
}

// Show prints the lines, or the document if --format asks for JSON or YAML.
func (c *Call) Show(lines []string, document any) error {
	if c.Format != view.Tabular {
		return view.Encode(c.Stdout, c.Format, document)
	}
	c.Stdout.Print(lines...)
	return nil
}

// completionTimeout keeps a shell from hanging on a Juju controller that does not answer.
const completionTimeout = 5 * time.Second

// CompleteTargets offers a shell the compute applications and their units. It offers nothing if Juju cannot be
// reached, since a shell has no place for the error.
func (c *Call) CompleteTargets(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	connected, err := c.Connect(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	targets, units, _ := connected.Targets(ctx)
	targets = append(targets, units...)
	unsuited := func(target string) bool { return !strings.HasPrefix(target, prefix) || slices.Contains(given, target) }
	return slices.DeleteFunc(targets, unsuited), cobra.ShellCompDirectiveNoFileComp
}
