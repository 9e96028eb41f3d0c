package slurm

import (
	"context"
	"strconv"
	"strings"
)

// AccountingBacklog returns how many records slurmctld has yet to hand to slurmdbd.
func (c *Client) AccountingBacklog(ctx context.Context) (int, error) {
	const what = "read the backlog of accounting records"
	out, err := c.request(ctx, requestTimeout, "sdiag")
	if err != nil {
		return 0, cannot(what, err)
	}
	_, rest, _ := strings.Cut(string(out.Stdout), "\nDBD Agent queue size:")
	number, _, _ := strings.Cut(rest, "\n")
	backlog, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil {
		return 0, cannot(what, badOutput("no DBD Agent queue size", string(out.Stdout)))
	}
	return backlog, nil
}
