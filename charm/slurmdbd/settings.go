package slurmdbd

import (
	"context"
	"errors"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	databaseEndpoint = "database"

	confPath = "/etc/slurm/slurmdbd.conf"
	// environmentPath is how slurmdbd learns of a database's socket, for which its own file has no key.
	environmentPath = "/etc/muster/slurmdbd.env"
)

// storage is the database that the provider has made.
type storage struct {
	mysqlclient.Endpoint
	mysqlclient.Credentials
	name string
	// relation is such as "database:3".
	relation string
}

func (a accountant) readStorage(ctx context.Context, relation *juju.Relation) (storage, error) {
	var offer mysqlclient.Offer
	if err := daemon.ReadAppData(ctx, relation, &offer); err != nil {
		return storage{}, err
	}
	if offer.UserSecretID != "" {
		if err := daemon.ReadSecret(ctx, a.unit, "the database's password", offer.UserSecretID, &offer.Credentials); err != nil {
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
	name, err := a.databaseName()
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

// clusterKeys is what the controller has shared.
type clusterKeys struct {
	files []host.File
	// state acknowledges the keys.
	state  string
	hasJWT bool
	// controllerVersion is that of its Slurm, if it has said.
	controllerVersion string
}

func (a accountant) readKeys(ctx context.Context, relation *juju.Relation) (clusterKeys, error) {
	var controller slurmctld.Controller
	if err := daemon.ReadAppData(ctx, relation, &controller); err != nil {
		return clusterKeys{}, err
	}
	auth, state, err := daemon.AuthFile(ctx, a.unit, controller.AuthSecretID, a.version)
	if err != nil || controller.JWTSecretID == "" {
		return clusterKeys{files: []host.File{auth}, state: state, controllerVersion: controller.SlurmVersion}, err
	}
	var jwt slurmctld.JWTKey
	if err := daemon.ReadSecret(ctx, a.unit, "the controller's JWT key", controller.JWTSecretID, &jwt); err != nil {
		return clusterKeys{}, err
	}
	tokens, err := keys.JWTFile(jwt, *auth.Owner)
	return clusterKeys{files: []host.File{auth, tokens}, state: state, hasJWT: true, controllerVersion: controller.SlurmVersion}, err
}

// render returns every file that slurmdbd reads as it starts.
func render(store storage, cluster clusterKeys, typed slurmconf.Params) ([]host.File, error) {
	params := slurmconf.Params{
		{Key: "DbdHost", Value: "localhost"}, {Key: "DbdPort", Value: strconv.Itoa(port)},
		{Key: "SlurmUser", Value: "slurm"}, {Key: "PidFile", Value: "/run/slurmdbd/slurmdbd.pid"},
		{Key: "AuthType", Value: "auth/slurm"},
		// Users need no account on this machine.
		{Key: "AuthInfo", Value: "use_client_ids"},
	}
	if cluster.hasJWT {
		params = params.With("AuthAltTypes", "auth/jwt").With("AuthAltParameters", "jwt_key="+keys.JWTPath)
	}
	for _, key := range []string{"AuthInfo", "AuthAltTypes", "AuthAltParameters"} {
		if ours, theirs := params.Get(key), typed.Get(key); ours != "" && theirs != "" {
			typed = typed.With(key, scalar.MergeLists(ours, theirs))
		}
	}
	lines, err := params.Merge(store.params()).Merge(typed).Lines()
	if err != nil {
		return nil, err
	}
	const header = "# Written by Muster; changes are lost.\n"
	environment := header
	if store.Socket != "" {
		environment += "MYSQL_UNIX_PORT=" + store.Socket + "\n"
	}
	return append([]host.File{
		{Path: confPath, Data: []byte(header + lines), Mode: 0o600, Owner: cluster.files[0].Owner},
		{Path: environmentPath, Data: []byte(environment)},
	}, cluster.files...), nil
}

// removeSettings takes the database's password off the machine.
func (a accountant) removeSettings() error {
	if a.daemon.Managed() {
		return nil
	}
	_, confErr := a.unit.Host().RemoveFile(confPath)
	_, environmentErr := a.unit.Host().RemoveFile(environmentPath)
	return errors.Join(confErr, environmentErr)
}
