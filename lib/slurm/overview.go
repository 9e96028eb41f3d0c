package slurm

import (
	"context"
	"errors"
	"strings"
)

// Overview is what slurmctld has loaded: its settings, its nodes and its partitions, read in that order.
type Overview struct {
	Config     Config
	Nodes      []Node
	Partitions []Partition
}

// Overview reads it with a program for each part, and stops at the first that fails.
func (c *Client) Overview(ctx context.Context) (o Overview, err error) {
	if o.Config, err = c.Config(ctx); err != nil {
		return Overview{}, err
	}
	if o.Nodes, err = c.Nodes(ctx); err != nil {
		return Overview{}, err
	}
	if o.Partitions, err = c.Partitions(ctx); err != nil {
		return Overview{}, err
	}
	return o, nil
}

var overviewCommands = []string{"show config", "show nodes", "show partitions"}

// QuickOverview is [Client.Overview] with one run of scontrol, whose start costs far more than a query.
// It is for a slurmctld that is thought to be up: scontrol goes on after a failure, so a slurmctld that
// is down makes it wait three times as long.
func (c *Client) QuickOverview(ctx context.Context) (o Overview, err error) {
	scripted := *c
	scripted.input = []byte(strings.Join(overviewCommands, "\n") + "\n")
	text, err := scripted.scontrol(ctx, "--all", "--future")
	if err != nil {
		return Overview{}, cannot("read Slurm's configuration, nodes and partitions", err)
	}
	answers := answersOf(text)
	if answers == nil {
		return c.Overview(ctx)
	}
	var errs [3]error
	var freeText bool
	o.Config, errs[0] = parseConfig(answers[0])
	o.Nodes, freeText, errs[1] = parseNodes(answers[1])
	o.Partitions, errs[2] = parsePartitions(answers[2])
	switch {
	case errors.Join(errs[:]...) != nil:
		return c.Overview(ctx)
	case freeText:
		// A node's comment could imitate a record, which only Nodes can rule out.
		o.Nodes, err = c.Nodes(ctx)
	}
	return o, err
}

// answersOf parts scontrol's output at its prompts, each of which it follows with the command. It returns
// nil unless the prompts are exactly those, so text that imitates one is never believed.
func answersOf(text string) []string {
	const prompt = "scontrol: "
	parts := strings.Split(text, prompt)
	if len(parts) != len(overviewCommands)+2 || parts[0] != "" || strings.TrimSpace(parts[len(parts)-1]) != "" {
		return nil
	}
	answers := make([]string, len(overviewCommands))
	for i, command := range overviewCommands {
		var echoed bool
		if answers[i], echoed = strings.CutPrefix(parts[i+1], command+"\n"); !echoed {
			return nil
		}
	}
	return answers
}
