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
	names = u.valid(names)
	nodes, err := u.present(ctx, names)
	if err == nil {
		outOfService, inService := u.split(nodes)
		u.skip(SkipRefused, outOfService...)
		err = u.apply(ctx, inService)
	}
	return u.result(), cannot("ask nodes to register", err)
}

func (c *Client) takeOut(ctx context.Context, names []string, state, reason string, reached func(Node) bool) (Outcome, error) {
	reason = CleanReason(reason)
	if reason == "" {
		return Outcome{}, cannot(state+" nodes", errors.New("a reason is required"))
	}
	u := nodeUpdate{client: c, args: []string{"state=" + state, "reason=" + quoteReason(reason)}, reached: reached}
	names = u.valid(names)
	err := u.apply(ctx, names)
	return u.result(), cannot(state+" nodes", err)
}

// bringBack reads first: Slurm fails a batch that holds a node in service, without saying which.
func (c *Client) bringBack(ctx context.Context, names []string, state string, reached func(Node) bool) (Outcome, error) {
	u := nodeUpdate{client: c, args: []string{"state=" + state}, reached: reached}
	names = u.valid(names)
	nodes, err := u.present(ctx, names)
	var stayingOut, returning []Node
	for _, n := range nodes {
		if n.Flags.HasAny(FlagInvalidRegistration) || state == "undrain" && n.State == NodeDown {
			stayingOut = append(stayingOut, n)
		} else {
			returning = append(returning, n)
		}
	}
	// A node that will stay out of service keeps its reason.
	if err == nil {
		err = u.applyWhereNeeded(ctx, stayingOut)
	}
	u.args = append(u.args, "reason="+clearedReason)
	if err == nil {
		err = u.applyWhereNeeded(ctx, returning)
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
			return u.recordPartial(ctx, names)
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

// applyWhereNeeded skips the nodes that are in the state already.
func (u *nodeUpdate) applyWhereNeeded(ctx context.Context, nodes []Node) error {
	reached, others := u.split(nodes)
	u.skip(SkipAlready, reached...)
	return u.apply(ctx, others)
}

// recordPartial finds what became of a batch that Slurm applied in part.
func (u *nodeUpdate) recordPartial(ctx context.Context, names []string) error {
	nodes, err := u.present(ctx, names)
	reached, others := u.split(nodes)
	u.done(reached...)
	u.skip(SkipRefused, others...)
	return err
}

// split returns the names of the nodes that have reached the state, and of the others.
func (u *nodeUpdate) split(nodes []Node) (reached, others []string) {
	for _, node := range nodes {
		if u.reached(node) {
			reached = append(reached, node.Name)
		} else {
			others = append(others, node.Name)
		}
	}
	return reached, others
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
			u.skip(SkipNoSuchNode, name)
		}
	}
	return nodes, nil
}

// valid returns the names that are safe to send, sorted and without repeats, and skips the others.
func (u *nodeUpdate) valid(names []string) (safe []string) {
	names = slices.SortedFunc(slices.Values(names), hostlist.Compare)
	for _, name := range slices.Compact(names) {
		if checkName("node", name) != nil {
			u.skip(SkipInvalidName, name)
			continue
		}
		safe = append(safe, name)
	}
	return safe
}

func (u *nodeUpdate) done(names ...string) { u.outcome.Done = append(u.outcome.Done, names...) }

func (u *nodeUpdate) skip(why SkipCause, names ...string) {
	for _, name := range names {
		u.outcome.Skipped = append(u.outcome.Skipped, Skip{Name: name, Why: why})
	}
}

func (u *nodeUpdate) result() Outcome {
	slices.SortFunc(u.outcome.Skipped, func(a, b Skip) int { return hostlist.Compare(a.Name, b.Name) })
	return u.outcome
}
