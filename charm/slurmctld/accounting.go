package slurmctld

import (
	"context"
	"errors"
	"regexp"

	"github.com/muster-hpc/muster/lib/interfaces/slurmdbd"
	"github.com/muster-hpc/muster/lib/juju"
)

var hostOrAddress = regexp.MustCompile(`^[\w:][\w.:-]*$`)

// readAccounting returns where slurmdbd is. While one is related and has not said, what Slurm has is kept.
func (c *controller) readAccounting(ctx context.Context) (address string, keep bool) {
	relation, err := c.unit.Relation(ctx, slurmdbdEndpoint)
	if err != nil {
		return "", !errors.Is(err, juju.ErrRelationNotFound)
	}
	bag, err := relation.AppData(ctx)
	if err != nil {
		return "", true
	}
	var daemon slurmdbd.Daemon
	if err := bag.Decode(&daemon); err != nil || len(daemon.Hostname) > 253 || daemon.Hostname != "" && !hostOrAddress.MatchString(daemon.Hostname) {
		c.note(juju.Blocked("%s published %.80q, which is not a host name or an address; check its charm", relation.App, bag["hostname"]))
		return "", true
	}
	return daemon.Hostname, daemon.Hostname == ""
}
