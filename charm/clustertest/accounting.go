package clustertest

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// The applications that [Cluster.DeployAccounting] adds.
const (
	AccountingApp = "slurmdbd"
	DatabaseApp   = "mysql"
)

// Accounting simulates how a record travels from slurmctld through slurmdbd to the database. A record is one word.
type Accounting struct {
	// DatabaseDown makes every database refuse every client.
	DatabaseDown bool
	// Stored holds the records in the database that slurmdbd has last started on, and when each arrived.
	Stored map[string]time.Time
	// Sent holds every record that has ever reached a database.
	Sent map[string]bool

	cluster *Cluster
	// servers holds each server by its HOST:PORT. served is the database of Stored.
	servers map[string]*Server
	served  *database
	// backlog holds the unsent records, in the memory of the slurmctld that runs on sender.
	backlog    []string
	sender     *Machine
	registered bool
}

// providerAddress is that of the server of [DatabaseApp].
const providerAddress = "10.9.9.9:3306"

// DeployAccounting adds slurmdbd and a related database, and relates slurmdbd to the controller.
func (c *Cluster) DeployAccounting() *Accounting {
	a := c.DeployAccountingWith(nil)
	a.RelateDatabase()
	return a
}

// DeployLocalAccounting adds slurmdbd with database=local, and relates it to the controller.
func (c *Cluster) DeployLocalAccounting() *Accounting {
	return c.DeployAccountingWith(Values{"database": "local"})
}

// DeployAccountingWith adds slurmdbd with some options, and relates it to the controller.
func (c *Cluster) DeployAccountingWith(config Values) *Accounting {
	c.accounting = &Accounting{Stored: map[string]time.Time{}, Sent: map[string]bool{}, cluster: c, servers: map[string]*Server{}}
	c.Model.Deploy(AccountingApp, AccountingCharm(), jujutest.WithConfig(config))
	c.Model.Integrate(ControllerApp, AccountingApp)
	return c.accounting
}

// RelateDatabase adds [DatabaseApp], and relates slurmdbd to it.
func (a *Accounting) RelateDatabase() {
	const password = "secret"
	model := a.cluster.Model
	a.AddServer(providerAddress, password)
	model.Deploy(DatabaseApp, jujutest.NewCharm(a.cluster.t, nil, "name: mysql\nprovides: {database: {interface: mysql_client}}"))
	database := model.Integrate(AccountingApp, DatabaseApp)
	model.Settle()
	database.SetData(DatabaseApp, juju.Bag{"endpoints": providerAddress, "username": "slurm", "password": password})
}

// On reports whether the controller in control has accounting in its slurm.conf.
func (a *Accounting) On() bool { return len(a.hosts()) > 0 }

func (a *Accounting) hosts() []string {
	controller := a.cluster.bySlurm[a.cluster.Slurm.InControl()]
	if controller == nil {
		return nil
	}
	return storageHosts(controller.ReadFile(paths.SlurmConf))
}

func storageHosts(slurmConf string) (addresses []string) {
	for line := range strings.Lines(slurmConf) {
		if key, value, _ := strings.Cut(line, "="); key == "AccountingStorageHost" || key == "AccountingStorageBackupHost" {
			addresses = append(addresses, strings.TrimSpace(value))
		}
	}
	return addresses
}

// Works reports whether a record would reach the database now.
func (a *Accounting) Works() bool { return a.answers(a.hosts()) }

func (a *Accounting) answers(addresses []string) bool {
	return slices.ContainsFunc(a.cluster.all, func(m *Machine) bool {
		if !m.System.Running("slurmdbd") || !slices.Contains(addresses, m.Juju.Address()) {
			return false
		}
		_, err := m.openDatabase(m.slurmdbdUses)
		return err == nil
	})
}

// Record gives slurmctld a record to send.
func (a *Accounting) Record(record string) {
	a.Send()
	a.backlog = append(a.backlog, record)
	a.Send()
}

// Send passes the backlog on if slurmdbd answers, as slurmctld's agent does.
func (a *Accounting) Send() {
	controller := a.cluster.bySlurm[a.cluster.Slurm.InControl()]
	if controller != a.sender && a.On() {
		a.sender = controller
		a.backlog = append(a.backlog, controller.loadBacklog()...)
	}
	if a.Works() {
		a.registered = true
		for _, record := range a.backlog {
			a.Stored[record] = a.cluster.Now()
			a.Sent[record] = true
		}
		a.backlog = nil
	}
	a.cluster.Slurm.SetAccountingBacklog(len(a.backlog))
}

// stop is called when the slurmctld on a machine ends. The backlog is saved unless slurmctld was killed.
func (a *Accounting) stop(m *Machine, killed bool) {
	if a == nil || a.sender != m {
		return
	}
	if !killed {
		m.saveBacklog(a.backlog)
	}
	a.backlog = nil
	a.sender = nil
}

var errNoDatabase = errors.New("The database must be up when starting the MYSQL plugin") //nolint:staticcheck // Slurm's words.

// startSlurmdbd opens the database that the machine's files name. Every slurmdbd must be on the same one.
func (a *Accounting) startSlurmdbd(m *Machine) error {
	if a == nil {
		return nil
	}
	m.slurmdbdUses = m.slurmdbdLogin()
	db, err := m.openDatabase(m.slurmdbdUses)
	if err != nil {
		return errNoDatabase
	}
	isAnother := func(other *Machine) bool { return other != m && other.System.Running("slurmdbd") }
	if db != a.served && slices.ContainsFunc(a.cluster.all, isAnother) {
		a.cluster.breach("the slurmdbd on machine %s serves a second database", m.Juju.ID())
	}
	return a.serve(db)
}

func failed(message string) (host.Output, error) {
	return host.Output{Stderr: []byte(message + "\n"), ExitCode: 1}, nil
}
