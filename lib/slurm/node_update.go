package slurm

import (
	"context"
	"errors"
	"slices"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	// maxListLength is a quarter of what Linux allows one argument.
	maxListLength = 32 * 1024
	// maxAttempts bounds the retries of a batch whose nodes keep vanishing.
	maxAttempts = 5
)

// Outcome says what a node update did, in natural order of names. Beside an error it covers only the
// nodes whose fate is known.
type Outcome struct {
	Done    []string
	Skipped []Skip
}

// Skip is a node that an update left alone.
type Skip struct {
	Name string
	Why  SkipCause
}

// SkipCause is why a node was skipped, worded to follow its name.
type SkipCause string

// The causes of a skip.
const (
	SkipNoSuchNode  SkipCause = "not known to Slurm"
	SkipAlready     SkipCause = "already in that state"
	SkipRefused     SkipCause = "refused by Slurm in its present state"
	SkipInvalidName SkipCause = "not a node name"
)

// Drain keeps new jobs off the nodes. It replaces any reason that they have with [CleanReason] of
// this one.
func (c *Client) Drain(ctx context.Context, names []string, reason string) (Outcome, error) {
	return c.takeOut(ctx, names, "drain", reason, func(n Node) bool { return n.Flags.HasAny(FlagDrain) })
}

// Fail is [Client.Drain] for nodes that are expected to fail.
func (c *Client) Fail(ctx context.Context, names []string, reason string) (Outcome, error) {
	return c.takeOut(ctx, names, "fail", reason, func(n Node) bool { return n.Flags.HasAny(FlagFail) })
}

// Down ends the nodes' jobs at once, requeueing those that allow it, and replaces the reason.
func (c *Client) Down(ctx context.Context, names []string, reason string) (Outcome, error) {
	return c.takeOut(ctx, names, "down", reason, func(n Node) bool { return n.State == NodeDown })
}

// Resume returns nodes to service, whoever took them out. They show [FlagNotResponding] until
// slurmctld has reached them.
func (c *Client) Resume(ctx context.Context, names []string) (Outcome, error) {
	return c.bringBack(ctx, names, "resume", func(n Node) bool {
		return !n.OutOfService() && n.State != NodeFuture && !n.Flags.HasAny(FlagRebootRequested)
	})
}

// Undrain lifts a drain or a fail, whoever set it. A node that is DOWN stays so.
func (c *Client) Undrain(ctx context.Context, names []string) (Outcome, error) {
	return c.bringBack(ctx, names, "undrain", func(n Node) bool { return !n.Drained() })
}

// AskToRegister has slurmctld ask nodes in service for their registration, at which it ends the batch jobs
// that have no process there. Only an undrain does that, so a node that is out of service is skipped.
func (c *Client) AskToRegister(ctx context.Context, names []string) (Outcome, error) {
	u := nodeUpdate{client: c, args: []string{"state=undrain"}, reached: func(n Node) bool { return n.OutOfService() }}
	nodes, err := u.present(ctx, u.valid(names))
	if err == nil {
		err = u.apply(ctx, u.short(nodes, func(name string) { u.skip(name, SkipRefused) }))
	}
	return u.result(), cannot("ask nodes to register", err)
}

func (c *Client) takeOut(ctx context.Context, names []string, state, reason string, reached func(Node) bool) (Outcome, error) {
	reason = CleanReason(reason)
	if reason == "" {
		return Outcome{}, cannot(state+" nodes", errors.New("a reason is required"))
	}
	u := nodeUpdate{client: c, args: []string{"state=" + state, "reason=" + quoteReason(reason)}, reached: reached}
	err := u.apply(ctx, u.valid(names))
	return u.result(), cannot(state+" nodes", err)
}

// bringBack reads first: Slurm fails a batch that holds a node in service, without saying which.
func (c *Client) bringBack(ctx context.Context, names []string, state string, reached func(Node) bool) (Outcome, error) {
	u := nodeUpdate{client: c, args: []string{"state=" + state}, reached: reached}
	nodes, err := u.present(ctx, u.valid(names))
	// A node that will stay out of service keeps its reason.
	staysOut := func(n Node) bool {
		return n.Flags.HasAny(FlagInvalidRegistration) || state == "undrain" && n.State == NodeDown
	}
	already := func(name string) { u.skip(name, SkipAlready) }
	if err == nil {
		err = u.apply(ctx, u.short(slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !staysOut(n) }), already))
	}
	u.args = append(u.args, "reason="+clearedReason)
	if err == nil {
		err = u.apply(ctx, u.short(slices.DeleteFunc(nodes, staysOut), already))
	}
	slices.SortFunc(u.outcome.Done, hostlist.Compare)
	return u.result(), cannot(state+" nodes", err)
}

// nodeUpdate is one change of state on its way to many nodes.
type nodeUpdate struct {
	client  *Client
	args    []string
	reached func(Node) bool
	outcome Outcome
}

func (u *nodeUpdate) apply(ctx context.Context, names []string) error {
	for attempt := 1; len(names) > 0; attempt++ {
		list := hostlist.Compress(names)
		if half := len(names) / 2; len(list) > maxListLength && half > 0 {
			if err := u.apply(ctx, names[:half]); err != nil {
				return err
			}
			return u.apply(ctx, names[half:])
		}
		_, err := u.client.scontrol(ctx, append([]string{"update", "nodename=" + list}, u.args...)...)
		switch {
		case err == nil:
			u.done(names...)
			return nil
		case errors.Is(err, errWrongNodeState):
			return u.sortOut(ctx, names)
		case !errors.Is(err, ErrNoSuchNode) || attempt == maxAttempts:
			return err
		}
		// Slurm stops at the first unknown name, and does not say which it was.
		nodes, err := u.present(ctx, names)
		if err != nil {
			return err
		}
		names = make([]string, len(nodes))
		for i, node := range nodes {
			names[i] = node.Name
		}
	}
	return nil
}

// sortOut finds what became of a batch that Slurm applied in part.
func (u *nodeUpdate) sortOut(ctx context.Context, names []string) error {
	nodes, err := u.present(ctx, names)
	for _, name := range u.short(nodes, func(name string) { u.done(name) }) {
		u.skip(name, SkipRefused)
	}
	return err
}

// short returns the nodes that have not reached the state, and hands the others to there.
func (u *nodeUpdate) short(nodes []Node, there func(name string)) (names []string) {
	for _, node := range nodes {
		if u.reached(node) {
			there(node.Name)
		} else {
			names = append(names, node.Name)
		}
	}
	return names
}

// present reads the named nodes and skips those that Slurm lacks.
func (u *nodeUpdate) present(ctx context.Context, names []string) ([]Node, error) {
	if len(names) == 0 {
		return nil, nil
	}
	what := []string{"nodes"}
	if len(names) == 1 {
		what = []string{"node", names[0]}
	}
	all, err := u.client.showNodes(ctx, what...)
	if err != nil {
		return nil, err
	}
	index := make(map[string]int, len(all))
	for i := range all {
		index[all[i].Name] = i
	}
	var nodes []Node
	for _, name := range names {
		if i, ok := index[name]; ok {
			nodes = append(nodes, all[i])
		} else {
			u.skip(name, SkipNoSuchNode)
		}
	}
	return nodes, nil
}

// valid returns the names that are safe to send, sorted and without repeats.
func (u *nodeUpdate) valid(names []string) []string {
	names = slices.Compact(slices.SortedFunc(slices.Values(names), hostlist.Compare))
	return slices.DeleteFunc(names, func(name string) bool {
		invalid := checkName("node", name) != nil
		if invalid {
			u.skip(name, SkipInvalidName)
		}
		return invalid
	})
}

func (u *nodeUpdate) done(names ...string) { u.outcome.Done = append(u.outcome.Done, names...) }

func (u *nodeUpdate) skip(name string, why SkipCause) {
	u.outcome.Skipped = append(u.outcome.Skipped, Skip{Name: name, Why: why})
}

func (u *nodeUpdate) result() Outcome {
	slices.SortFunc(u.outcome.Skipped, func(a, b Skip) int { return hostlist.Compare(a.Name, b.Name) })
	return u.outcome
}
