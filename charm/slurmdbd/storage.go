package slurmdbd

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/slurmdbd/internal/mariadb"
	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const databaseEndpoint = "database"

// storage is a database, with the way to reach it.
type storage struct {
	location
	mysqlclient.Endpoint
	mysqlclient.Credentials
	// provider is the related application that serves the database, if any does.
	provider string
	// id differs between any two databases. For a provider's, it names the relation, such as "database:3".
	id string
}

func localStorage(at location) storage {
	return storage{
		location: at, id: at.String(),
		Endpoint: mysqlclient.Endpoint{Socket: mariadb.Socket}, Credentials: mysqlclient.Credentials{Username: mariadb.Client},
	}
}

func serverStorage(at location, credentials mysqlclient.Credentials) storage {
	return storage{location: at, id: at.String(), Endpoint: at.source.endpoint(), Credentials: credentials}
}

// storageInForce returns the database that the record names.
func (p pass) storageInForce(ctx context.Context) (storage, error) {
	inForce := p.shared.location()
	switch {
	case p.hostsDatabase():
		return localStorage(inForce), nil
	case inForce.source == fromLocal:
		return storage{}, fmt.Errorf("the local database is that of %s", inForce.unit)
	case inForce.source.isServer():
		credentials, err := p.credentialsInForce(ctx)
		return serverStorage(inForce, credentials), err
	}
	relation, err := p.unit.Relation(ctx, databaseEndpoint)
	if err != nil {
		return storage{}, fmt.Errorf("no database is related: %w", err)
	}
	store, err := p.readOffer(ctx, relation)
	if err != nil {
		return storage{}, err
	}
	store.name, err = p.databaseName()
	return store, err
}

// wantedStorage returns a database of a provider or a site's server that is not in force yet.
func (p pass) wantedStorage(ctx context.Context, target location) (storage, error) {
	if target.source.isServer() {
		credentials, err := p.typedCredentials(ctx)
		return serverStorage(target, credentials), err
	}
	relation, err := p.unit.OptionalRelation(ctx, databaseEndpoint)
	if relation == nil {
		return storage{}, cmp.Or(err, error(daemon.Unrelated(p.unit, databaseEndpoint, "mysql")))
	}
	store, err := p.readOffer(ctx, relation)
	// The provider has made the database that it was first asked for. Only the leader can read which that was.
	request, _ := relation.OwnAppData(ctx)
	store.name = cmp.Or(request["database"], target.name)
	return store, err
}

// readOffer returns the database that a provider has made, without its name.
func (p pass) readOffer(ctx context.Context, relation *juju.Relation) (storage, error) {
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
	store := storage{Endpoint: endpoint, Credentials: offer.Credentials, provider: relation.App, id: relation.String()}
	if _, err := store.credentialParams().Lines(); err != nil {
		return storage{}, juju.Blocked("slurmdbd.conf cannot hold the credentials from %s: %v; have it issue others", relation.App, err)
	}
	return store, nil
}

func (s storage) credentialParams() slurmconf.Params {
	params := slurmconf.Params{{Key: "StorageUser", Value: s.Username}}
	if s.Password == "" {
		return params
	}
	return params.With("StoragePass", s.Password)
}

func (s storage) params() slurmconf.Params {
	params := slurmconf.Params{{Key: "StorageType", Value: "accounting_storage/mysql"}, {Key: "StorageLoc", Value: s.name}}
	params = append(params, s.credentialParams()...)
	if s.Socket != "" {
		return params.With("StorageHost", "localhost")
	}
	return params.With("StorageHost", s.Host).With("StoragePort", strconv.Itoa(s.Port))
}
