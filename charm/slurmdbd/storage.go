package slurmdbd

import (
	"context"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const databaseEndpoint = "database"

// storage is the database that the provider has made.
type storage struct {
	mysqlclient.Endpoint
	mysqlclient.Credentials
	name string
	// relation names the database relation, such as "database:3".
	relation string
}

func (p pass) readStorage(ctx context.Context, relation *juju.Relation) (storage, error) {
	var offer mysqlclient.Offer
	if err := daemon.ReadAppData(ctx, relation, &offer); err != nil {
		return storage{}, err
	}
	if offer.UserSecretID != "" {
		if err := daemon.ReadSecret(ctx, p.unit, "the database's password", offer.UserSecretID, &offer.Credentials); err != nil {
			return storage{}, err
		}
	}
	if offer.Endpoints == "" || offer.Username == "" || offer.Password == "" {
		return storage{}, juju.Waiting("waiting for %s to create the database", relation.App)
	}
	endpoint, err := offer.Primary()
	if err != nil {
		return storage{}, daemon.Malformed(relation, err)
	}
	name, err := p.databaseName()
	if err != nil {
		return storage{}, err
	}
	store := storage{Endpoint: endpoint, Credentials: offer.Credentials, name: name, relation: relation.String()}
	if _, err := store.params().Lines(); err != nil {
		return storage{}, juju.Blocked("slurmdbd.conf cannot hold the credentials from %s: %v; have it issue others", relation.App, err)
	}
	return store, nil
}

func (s storage) params() slurmconf.Params {
	params := slurmconf.Params{
		{Key: "StorageType", Value: "accounting_storage/mysql"}, {Key: "StorageLoc", Value: s.name},
		{Key: "StorageUser", Value: s.Username}, {Key: "StoragePass", Value: s.Password},
	}
	if s.Socket != "" {
		return params.With("StorageHost", "localhost")
	}
	return params.With("StorageHost", s.Host).With("StoragePort", strconv.Itoa(s.Port))
}
