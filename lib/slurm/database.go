package slurm

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// ErrDatabaseDown means that slurmdbd did not answer, or has lost its database. A change may have taken effect all the same.
var ErrDatabaseDown = errors.New("the accounting database did not answer")

// ErrNoSuchCluster means that the database answered, and that the cluster's slurmctld has never registered with it.
var ErrNoSuchCluster = errors.New("the accounting database does not have the cluster")

// ReadDatabase returns all that the accounting database holds for a cluster, or an error.
func (c *Client) ReadDatabase(_ context.Context, _ string) (slurmdb.Database, error) {
	return slurmdb.Database{}, errors.ErrUnsupported
}

// ChangeDatabase makes changes, given in any order, to the database that was read as db.
func (c *Client) ChangeDatabase(_ context.Context, _ slurmdb.Database, _ []slurmdb.Change) (slurmdb.Outcome, error) {
	return slurmdb.Outcome{}, errors.ErrUnsupported
}
