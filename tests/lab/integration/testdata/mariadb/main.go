// A charm that provides mysql_client from Debian's MariaDB, for the integration tests.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"regexp"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/juju"
)

// settings keep the server small and quick to start.
const settings = `[mysqld]
bind-address = 0.0.0.0
skip-name-resolve
innodb_buffer_pool_size = 32M
innodb_log_file_size = 16M
innodb_flush_log_at_trx_commit = 2
`

var identifier = regexp.MustCompile(`^\w{1,64}$`)

func main() { juju.Main(juju.ReconcileFunc(reconcile)) }

func reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	if leaving, err := unit.TearingDown(ctx); leaving || err != nil {
		return juju.Result{}, err
	}
	if err := install(ctx, unit.Host()); err != nil {
		return juju.Result{}, err
	}
	relations, err := unit.Relations(ctx, "database")
	for _, relation := range relations {
		err = errors.Join(err, provide(ctx, unit, relation))
	}
	return juju.Result{Status: juju.Active("ready")}, err
}

// install leaves an installed server alone, so that a test can stop it.
func install(ctx context.Context, h host.Host) error {
	if _, err := h.FS.Stat("/usr/sbin/mariadbd"); err == nil {
		return nil
	}
	if _, err := h.WriteFile(host.File{Path: "/etc/mysql/mariadb.conf.d/90-charm.cnf", Data: []byte(settings)}); err != nil {
		return err
	}
	_, err := h.Run(ctx, host.Command{
		Name: "apt-get", Args: []string{"--yes", "--no-install-recommends", "--option=DPkg::Lock::Timeout=300", "install", "mariadb-server"},
		Env: []string{"DEBIAN_FRONTEND=noninteractive"},
	})
	return err
}

func provide(ctx context.Context, unit *juju.Unit, relation *juju.Relation) error {
	var request mysqlclient.Request
	bag, err := relation.AppData(ctx)
	if err := errors.Join(err, bag.Decode(&request)); err != nil || request.Database == "" {
		return err
	}
	if !identifier.MatchString(request.Database) {
		return juju.Blocked("%s asks for a database named %q", relation.App, request.Database)
	}
	user := fmt.Sprint("relation", relation.ID)
	secret, err := unit.Secret(ctx, user)
	if errors.Is(err, juju.ErrSecretNotFound) {
		secret, err = createUser(ctx, unit, user, request.Database)
	}
	if err != nil {
		return err
	}
	network, err := relation.Network(ctx)
	if err != nil {
		return err
	}
	offer := mysqlclient.Offer{Endpoints: net.JoinHostPort(network.IngressAddress(), "3306"), UserSecretID: secret.ID}
	return errors.Join(secret.Grant(ctx, relation), relation.SetAppData(ctx, offer))
}

func createUser(ctx context.Context, unit *juju.Unit, user, database string) (*juju.Secret, error) {
	// The password has characters that slurmdbd.conf must escape.
	credentials := mysqlclient.Credentials{Username: user, Password: "#= " + rand.Text()}
	statements := fmt.Sprintf("CREATE DATABASE IF NOT EXISTS `%[1]s`; CREATE OR REPLACE USER '%[2]s' IDENTIFIED BY '%[3]s'; GRANT ALL ON `%[1]s`.* TO '%[2]s';",
		database, user, credentials.Password)
	if _, err := unit.Host().Run(ctx, host.Command{Name: "mariadb", Stdin: []byte(statements)}); err != nil {
		return nil, err
	}
	return unit.AddSecret(ctx, juju.SecretSpec{Label: user}, credentials)
}
