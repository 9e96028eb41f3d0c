package labtest

import "strings"

// The cluster's slurmdbd.
const (
	AccountingApp  = "slurmdbd"
	AccountingUnit = AccountingApp + "/0"
)

// AddAccounting deploys slurmdbd with database=local on a machine, which may be the controller's. It waits until
// slurmctld has registered there.
func (c *Cluster) AddAccounting(machine *Machine) {
	c.t.Helper()
	c.Deploy(c.Model.suite.Charm(c.t, "slurmdbd"), AccountingApp, Config{"database": "local"}, machine)
	c.Integrate(ControllerApp, AccountingApp)
	c.WaitAccounting()
}

// WaitAccounting waits until slurmctld is connected to a slurmdbd whose database answers.
func (c *Cluster) WaitAccounting() {
	c.t.Helper()
	c.Eventually("slurmctld to register with slurmdbd", func() error {
		out, err := c.Controller.Try("sacctmgr", "--noheader", "--parsable2", "list", "cluster", "format=ControlHost")
		return Expect(err == nil && strings.TrimSpace(out) != "", "sacctmgr lists %q, %v", out, err)
	})
}
