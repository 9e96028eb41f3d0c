package clustertest

import (
	"errors"
	"regexp"
	"slices"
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
	// DatabaseDown makes the database refuse every client.
	DatabaseDown bool
	// Stored holds the records in the database, and when each arrived.
	Stored map[string]time.Time
	// Sent holds every record that has ever reached the database.
	Sent map[string]bool

	cluster *Cluster
	// backlog holds the unsent records, in the memory of the slurmctld that runs on sender.
	backlog    []string
	sender     *Machine
	registered bool
}

// DeployAccounting adds slurmdbd and a database, and relates them to the controller.
func (c *Cluster) DeployAccounting() *Accounting {
	c.accounting = &Accounting{Stored: map[string]time.Time{}, Sent: map[string]bool{}, cluster: c}
	c.Model.Deploy(AccountingApp, AccountingCharm())
	c.Model.Deploy(DatabaseApp, jujutest.NewCharm(c.t, nil, "name: mysql\nprovides: {database: {interface: mysql_client}}"))
	database := c.Model.Integrate(AccountingApp, DatabaseApp)
	c.Model.Integrate(ControllerApp, AccountingApp)
	c.Model.Settle()
	database.SetData(DatabaseApp, juju.Bag{"endpoints": "10.9.9.9:3306", "username": "slurm", "password": "secret"})
	return c.accounting
}

// On reports whether the controller in control has accounting in its slurm.conf.
func (a *Accounting) On() bool { return len(a.hosts()) > 0 }

var storageHost = regexp.MustCompile(`(?m)^AccountingStorage(?:Backup)?Host=(\S+)`)

func (a *Accounting) hosts() []string {
	controller := a.cluster.bySlurm[a.cluster.Slurm.InControl()]
	if controller == nil {
		return nil
	}
	return storageHosts(controller.ReadFile(paths.SlurmConf))
}

func storageHosts(slurmConf string) (addresses []string) {
	for _, match := range storageHost.FindAllStringSubmatch(slurmConf, -1) {
		addresses = append(addresses, match[1])
	}
	return addresses
}

// Works reports whether a record would reach the database now.
func (a *Accounting) Works() bool { return a.answers(a.hosts()) }

func (a *Accounting) answers(addresses []string) bool {
	return !a.DatabaseDown && slices.ContainsFunc(a.cluster.all, func(m *Machine) bool {
		return m.System.Running("slurmdbd") && slices.Contains(addresses, m.Juju.Address())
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

func (a *Accounting) startSlurmdbd() error {
	if a != nil && a.DatabaseDown {
		return errNoDatabase
	}
	return nil
}

func failed(message string) (host.Output, error) {
	return host.Output{Stderr: []byte(message + "\n"), ExitCode: 1}, nil
}
