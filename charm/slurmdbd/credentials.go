package slurmdbd

import (
	"context"
	"errors"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/juju"
)

// typedCredentials reads the secret that the option database-credentials names.
func (p pass) typedCredentials(ctx context.Context) (mysqlclient.Credentials, error) {
	var found mysqlclient.Credentials
	id := typed.Trim(p.config.Credentials)
	if id == "" {
		return found, juju.Blocked("database-credentials: set it to the ID from `juju add-secret slurm-database username=USER password#file=FILE`, "+
			"after `juju grant-secret slurm-database %s`", p.unit.App())
	}
	err := p.unit.ReadSecret(ctx, id, &found)
	switch {
	case errors.Is(err, juju.ErrNotSecretID):
		return found, juju.Blocked("database-credentials: %v", juju.ErrNotSecretID)
	case errors.Is(err, juju.ErrSecretNotFound), errors.Is(err, juju.ErrPermissionDenied):
		// No hook tells of a grant.
		return found, daemon.Watch(juju.Blocked("database-credentials: run `juju grant-secret %s %s`; the secret is not granted, or does not exist", id, p.unit.App()))
	case err != nil:
		return found, juju.Waiting("database-credentials: cannot read the secret: %v", err)
	}
	found.Username = typed.Trim(found.Username)
	// A password from a file ends in a line break. Its spaces may be meant.
	found.Password = strings.TrimRight(typed.Text(found.Password), "\r\n")
	if found.Username == "" || found.Password == "" {
		return found, juju.Blocked("database-credentials: the secret needs the keys username and password; give both with `juju update-secret`")
	}
	if _, err := (storage{Credentials: found}).credentialParams().Lines(); err != nil {
		return found, juju.Blocked("database-credentials: slurmdbd.conf cannot hold them: %v", err)
	}
	return found, nil
}

// credentialsInForce returns the last credentials that the server in force has accepted, or else the typed ones.
func (p pass) credentialsInForce(ctx context.Context) (mysqlclient.Credentials, error) {
	good, err := credentialsFile.Load(p.unit.Host())
	if err != nil || good.Server == p.shared.Source {
		return good.credentials(), err
	}
	return p.typedCredentials(ctx)
}

// followCredentials puts the typed credentials in force once the server accepts them. Its error is why they are not.
func (p pass) followCredentials(ctx context.Context) error {
	h := p.unit.Host()
	inForce := p.shared.location()
	if !inForce.source.isServer() {
		_, err := h.RemoveFile(credentialsFile.Path)
		return err
	}
	good, err := credentialsFile.Load(h)
	if err != nil {
		return err
	}
	// While the option database names something else, the secret may be meant for that.
	if wanted, _ := parseSource(p.config.Database); wanted != inForce.source && good.Server == inForce.source {
		return nil
	}
	credentials, err := p.typedCredentials(ctx)
	if err != nil {
		return err
	}
	next := acceptedCredentials{Server: inForce.source, Username: credentials.Username, Password: credentials.Password}
	if next == good {
		return nil
	}
	db, err := p.connect(ctx, serverStorage(inForce, credentials))
	if err != nil {
		return err
	}
	if _, err := db.exists(ctx); err != nil {
		return daemon.Watch(juju.Blocked("database-credentials: they do not work at %s yet: %v", inForce.source, err))
	}
	return credentialsFile.Save(h, next)
}
