package cli_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/internal/bundle"
)

func TestExportKeepsOverridesAndSaysWhatChanges(t *testing.T) {
	f := newFake(t, 4)
	f.nodes[0].overrides = "Weight=5"
	f.nodes[2].overrides = "Weight=5"
	f.nodes[3].overrides = "Features=big"
	f.nodes = slices.Delete(f.nodes, 1, 2)
	f.described = bundle.Bundle{
		Applications: map[string]*bundle.Application{
			"ctl":  {Charm: "./dist/slurmctld.charm", Units: 1, To: []string{"0"}, Options: bundle.Options{"health-check-interval": 60}},
			"c":    {Charm: "./dist/slurmd.charm", Units: 3, Options: bundle.Options{"node-config": "Weight=1\n"}},
			"wiki": {Charm: "wiki", Units: 1, To: []string{"9"}},
		},
		Machines:  map[string]bundle.Machine{"0": {Base: "ubuntu@26.04"}, "9": {}},
		Relations: [][2]string{{"c:slurmctld", "ctl:slurmd"}},
	}
	assert.Equal(t, result{stderr: "These nodes come back under other names, so change any option that names them: c-2 as c-1, c-3 as c-2.\n", stdout: `applications:
  c:
    charm: ./dist/slurmd.charm
    num_units: 3
    options:
      node-config: |
        Weight=1
        # From set-node-config
        NodeName=c-[0-1] Weight=5
        NodeName=c-2 Features=big
  ctl:
    charm: ./dist/slurmctld.charm
    num_units: 1
    to: ["0"]
    options:
      health-check-interval: 60
machines:
  "0":
    base: ubuntu@26.04
relations:
  - - c:slurmctld
    - ctl:slurmd
`}, f.run("export"))
}

func TestRollTakesOneRackByItsHostnames(t *testing.T) {
	f := newFake(t, 5)
	for i, n := range f.nodes {
		n.hostname = fmt.Sprintf("r%dn%d", i/2, i%2)
	}
	f.nodes[0].operator = "it is in another rack, so it takes none of the budget"
	f.succeeds("roll R1N[0-1] c/4 --reboot --max-unavailable 1 --no-prompt")
	assert.Equal(t, []int{0, 0, 1, 1, 1}, f.worked())
	assert.Equal(t, 2, f.mostOut)
}

func TestExportLeavesOutPasswordsAndNamesThem(t *testing.T) {
	f := newFake(t, 0)
	secrets := bundle.Options{
		"password": "hunter2", "admin_Passwd": "hunter2", "api-token": "hunter2", "ssl_key": "hunter2", "secret-key": "hunter2",
		"dsn": "mysql://root:hunter2@db/x", "extra": "[domain]\nldap_default_authtok = hunter2\n", "pem": "-----BEGIN PRIVATE KEY-----\nhunter2",
	}
	mail := bundle.Options{"host": "mail.example.org", "password_secret": "secret:d0ek2jmq0nmc7d3aovfg", "password-length": 12, "keyboard": "us"}
	kept := maps.Clone(mail)
	maps.Copy(mail, secrets)
	f.described = bundle.Bundle{
		Applications: map[string]*bundle.Application{
			"mail": {Charm: "smtp-integrator", Options: mail},
			"ctl": {Charm: "./dist/slurmctld.charm", Options: bundle.Options{
				"package-source":        "deb https://me:hunter2/@apt.example.org/slurm ./",
				"slurm-conf-parameters": "KillWait=5 JobCompPass=\"hunter2 hunter2\"\nJobCompLoc=https://me:hunter2@es/jobs\n",
			}},
		},
		Relations: [][2]string{{"ctl:smtp", "mail:smtp"}},
	}
	printed := f.succeeds("export")
	assert.NotContains(t, printed.stdout+printed.stderr, "hunter2")
	assert.Equal(t, kept, mail)
	assert.Equal(t, bundle.Options{
		"package-source": "deb https://apt.example.org/slurm ./", "slurm-conf-parameters": "KillWait=5\nJobCompLoc=https://es/jobs\n",
	}, f.described.Applications["ctl"].Options)
	for option := range secrets {
		assert.Contains(t, printed.stderr, "The option "+option+" of mail may hold a password, and is left out.")
	}
	assert.Contains(t, printed.stderr, "A password in package-source of ctl is left out")
}
